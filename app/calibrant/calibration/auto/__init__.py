"""The `auto` method: many memories, two curves for each, and a blend that follows their scores."""

from calibrant.calibration.auto.method import Auto

__all__ = ["Auto"]
