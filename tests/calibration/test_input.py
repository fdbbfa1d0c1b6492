"""Bad labels and parameters are refused with the field, the row and the cause."""

import doctest
from datetime import UTC, datetime

import numpy as np
import pytest

from calibrant import Calibrator
from calibrant.calibration import calibrator
from calibrant.errors import InvalidInput

GOOD = {"probabilities": [0.1, 0.9], "outcomes": [0, True], "prediction_times": [1, 2]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probabilities": [0.1, np.nan]}, r"probabilities\[1\]: must be a number from 0 to 1"),
        ({"probabilities": [-0.1, 2]}, r"probabilities\[0\]"),
        ({"probabilities": []}, "is empty"),
        ({"probabilities": [[0.1, 0.9], [0.2, 0.8]]}, "flat list"),
        ({"outcomes": [0, 0.5]}, r"outcomes\[1\]: must be 0, 1"),
        ({"outcomes": [np.nan, 1]}, r"outcomes\[0\]"),
        ({"outcomes": [0]}, "has length 1, but probabilities has length 2"),
        ({"weights": [1, -1]}, r"weights\[1\]"),
        ({"weights": [np.inf, 1]}, r"weights\[0\]"),
        ({"prediction_times": None}, "prediction_times: is required"),
        ({"prediction_times": [1, 1.7e12]}, r"prediction_times\[1\].*milliseconds"),
        ({"prediction_times": "2026-01-01T00:00:00"}, "with an offset"),
        ({"prediction_times": np.array([0, "NaT"], "M8[s]")}, r"prediction_times\[1\]"),
        ({"observed_at": 1.5}, r"prediction_times\[1\]: is after observed_at"),
    ],
)
def test_bad_labels(change, message):
    model = Calibrator()
    with pytest.raises(InvalidInput, match=message):
        model.update(**GOOD | change)
    assert model.snapshot() == Calibrator().snapshot()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"decay": 0.5}, 'decay needs "method": "isotonic"'),
        ({"prior_weight": 1}, "prior_weight needs"),
        ({"spacing": "logit"}, "spacing needs"),
        ({"method": "isotonic"}, "exactly one of"),
        ({"method": "isotonic", "decay": 1, "half_life_seconds": 1}, "exactly one of"),
        ({"method": "isotonic", "decay": 1, "maturity_seconds": 1}, "decay ignores time"),
        ({"n_bins": 0}, "n_bins"),
        ({"n_bins": None}, "n_bins"),
        ({"method": None}, "method"),
        ({"half_life": 1}, "unknown field"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(InvalidInput, match=message):
        Calibrator(**parameters)


def test_a_decay_model_refuses_a_retraction():
    with pytest.raises(InvalidInput, match="use half_life_seconds"):
        Calibrator(method="isotonic", decay=1).update(**GOOD).update(**GOOD, retract=True)


@pytest.mark.parametrize(
    "time",
    [
        -60,
        "1969-12-31T23:59:00Z",
        ["1970-01-01t00:59:00+01:00", -60],
        datetime(1969, 12, 31, 23, 59, tzinfo=UTC),
        np.array(["1969-12-31T23:59"] * 2, "M8[ns]"),
        np.datetime64("1969-12-31T23:59", "ns"),
        [np.datetime64("1969-12-31T23:59", "ns")] * 2,
    ],
)
def test_every_spelling_of_a_time_is_the_same(time):
    assert Calibrator().update(**GOOD | {"prediction_times": time}).last_observed_at == -60


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_a_numpy_time_may_be_the_clock(unit):
    day = np.datetime64("1970-01-02", unit)
    model = Calibrator().update(**GOOD, observed_at=day)
    assert model.last_observed_at == 86_400
    assert model.calibrate([0.5], day) == model.calibrate([0.5])


def test_the_example_in_the_docstring():
    assert tuple(doctest.testmod(calibrator)) == (0, 3)
