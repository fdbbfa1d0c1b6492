"""Forecasts and labels, checked once and held as arrays. Every interface comes through here."""

import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.calibration.timestamps import (
    MAX_SECONDS,
    NOT_SECONDS,
    Timestamp,
    since_1970,
    to_seconds,
)
from calibrant.errors import InvalidInput

Floats = NDArray[np.float64]

# Bounded, so that no number of finite weights can sum to infinity.
MAX_WEIGHT = 1e12
_ONE_TIME = (float, int, str, datetime)
_LATEST = float(np.nextafter(MAX_SECONDS, 0))


@dataclass(slots=True)
class Labels:
    """The rows of one request. One array holds all four columns, so that joining many is quick.

    Without prediction times, which only a `decay` model accepts, that column is 0.
    """

    columns: Floats
    observed_at: float | None
    timed: bool = True
    retract: bool = False

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    @property
    def probabilities(self) -> Floats:
        return self.columns[0, :]

    @property
    def outcomes(self) -> Floats:
        return self.columns[1, :]

    @property
    def prediction_times(self) -> Floats:
        return self.columns[2, :]

    @property
    def weights(self) -> Floats:
        return self.columns[3, :]

    def take(self, rows: slice | NDArray[Any]) -> "Labels":
        return replace(self, columns=self.columns[:, rows])


def extremes(values: Floats) -> tuple[float, float]:
    """The least and the largest value. argmin and argmax find a NaN too, and start up fastest."""
    if len(values) == 1:
        return (value := values.item()), value
    return values.item(values.argmin()), values.item(values.argmax())


def check_forecasts(probabilities: Any) -> Floats:
    values = _column(probabilities, "probabilities")
    if not len(values):
        raise InvalidInput("is empty; send at least one forecast", "probabilities")
    _check_range(values, 0, 1, "must be a number from 0 to 1", "probabilities")
    return values


def check_labels(
    probabilities: Any,
    outcomes: Any,
    prediction_times: Any = None,
    observed_at: Timestamp | None = None,
    weights: Any = None,
    retract: bool = False,
) -> Labels:
    forecasts = check_forecasts(probabilities)
    n_rows = len(forecasts)
    columns = np.empty((4, n_rows))
    columns[0] = forecasts

    columns[1] = happened = _column(outcomes, "outcomes", n_rows)
    if not _is_binary(happened):
        row = int(((happened != 0) & (happened != 1)).argmax())
        raise InvalidInput("must be 0, 1, false or true", "outcomes", row)

    if weights is None:
        columns[3] = 1
    else:
        columns[3] = _column(weights, "weights", n_rows)
        _check_range(columns[3], 0, MAX_WEIGHT, "must be a number from 0 to 1e12", "weights")

    observed = None if observed_at is None else to_seconds(observed_at, "observed_at")
    if prediction_times is None:
        columns[2] = 0
        return Labels(columns, observed, False, retract)
    columns[2] = _seconds(prediction_times, n_rows)
    times = columns[2]
    latest = _check_range(times, -_LATEST, _LATEST, NOT_SECONDS, "prediction_times")
    if observed is None:
        observed = latest
    elif latest > observed:
        problem = "is after observed_at; an outcome cannot be known before its forecast"
        raise InvalidInput(problem, "prediction_times", int((times > observed).argmax()))
    return Labels(columns, observed, True, retract)


def _is_binary(values: Floats) -> bool:
    if len(values) == 1:
        return values.item() in (0, 1)
    return bool(np.count_nonzero(values == 0) + np.count_nonzero(values == 1) == len(values))


def _array(values: Any) -> NDArray[Any]:
    if type(values) is list and values and type(values[0]) in (float, int, bool):
        # Three times as quick as NumPy for a list of numbers, which is what JSON gives.
        try:
            if type(values[0]) is not float:
                with suppress(TypeError, ValueError):
                    return np.frombuffer(bytearray(values), np.uint8)
            return np.frombuffer(struct.pack(f"{len(values)}d", *values))
        except struct.error:
            pass
    return np.asarray(values)


def _column(values: Any, field: str, n_rows: int | None = None) -> Floats:
    try:
        column = _array(values).astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InvalidInput("must be a list of numbers", field) from None
    if column.ndim != 1:
        raise InvalidInput("must be a flat list, with one value a row", field)
    if n_rows is not None and len(column) != n_rows:
        problem = f"has length {len(column)}, but probabilities has length {n_rows}"
        raise InvalidInput(f"{problem}; send one value a row", field)
    return column


def _seconds(times: Any, n_rows: int) -> Floats | float:
    field = "prediction_times"
    if isinstance(times, _ONE_TIME):
        return to_seconds(times, field)
    try:
        array = _array(times)
    except ValueError:
        raise InvalidInput("must be a flat list, with one value a row", field) from None
    if array.dtype.kind == "M":
        array = np.asarray(since_1970(array))
    if array.ndim == 0:
        return to_seconds(array.item(), field)
    if array.dtype.kind not in "fiu":
        array = np.array([to_seconds(time, field, row) for row, time in enumerate(times)])
    return _column(array, field, n_rows)


def _check_range(values: Floats, low: float, high: float, problem: str, field: str) -> float:
    """Return the largest value."""
    least, largest = extremes(values)
    if not (low <= least and largest <= high):
        raise InvalidInput(problem, field, int(((values >= low) & (values <= high)).argmin()))
    return largest
