"""Calibrating forecasts with a state."""

from itertools import count

from calibrant.calibration.labels import Floats
from calibrant.calibration.state import State

# Curves at rounded ages, for callers whose times come in no order. All predictors share one
# bound, about 9 MB. A key does not refer to its state, which is thus freed as usual.
_MAX_CURVES = 4096
_curves: dict[tuple[int, float], Floats] = {}
_numbers = count()


def is_cold(state: State) -> bool:
    """Whether the model has learned nothing to answer with."""
    if state.waiting is not None and state.arrivals.run and not state.arrivals.negatives:
        # Positives learned before maturity was turned on mean nothing until negatives follow.
        return True
    return not state.totals.learned_weight


def as_of(state: State, current_time: float | None) -> float | None:
    """The time that an answer is for: never before the model's clock."""
    clock = state.last_observed_at
    if clock is None or current_time is None:
        return current_time if clock is None else clock
    return max(clock, current_time)


class Predictor:
    """Calibrates with one state, and keeps the last curve for the next call."""

    __slots__ = ("_clock", "_cold", "_last", "_number", "state")

    def __init__(self, state: State) -> None:
        self.state = state
        self._number = next(_numbers)
        self._cold = is_cold(state)
        self._clock = state.last_observed_at
        self._last: tuple[float, Floats] | None = None

    def __call__(self, forecasts: Floats, current_time: float | None = None) -> Floats:
        if self._cold:
            return forecasts
        method, clock, age = self.state.method, self._clock, 0.0
        if current_time is not None and clock is not None and current_time > clock:
            age = method.round_age(current_time - clock)
        # One tuple, read and replaced whole, so that threads need no lock.
        last = self._last
        if last is None or last[0] != age:
            last = self._last = (age, self._curve(age))
        return method.knots.interpolate(last[1], forecasts)

    def _curve(self, age: float) -> Floats:
        state, key = self.state, (self._number, age)
        if self._last is None or not state.method.rounds_ages:
            return state.method.curve(state.learned, age, state.unit)
        if (curve := _curves.get(key)) is None:
            if len(_curves) >= _MAX_CURVES:
                _curves.clear()
            curve = _curves[key] = state.method.curve(state.learned, age, state.unit)
        return curve
