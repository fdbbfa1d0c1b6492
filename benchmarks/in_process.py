"""`Calibrator` beside streamcal, in one process. Needs Python 3.12 and streamcal.

python -m benchmarks.in_process
"""

from itertools import count
from statistics import median
from timeit import timeit

import numpy as np
from streamcal import StreamingIsotonicCalibrator

from calibrant import Calibrator

START = 1_767_225_600.0
SETTINGS = {"n_bins": 100, "half_life_seconds": 86_400}
MODELS = {
    "streamcal": lambda: StreamingIsotonicCalibrator(**SETTINGS),
    "isotonic": lambda: Calibrator(method="isotonic", **SETTINGS),
    "auto": Calibrator,
}
CALLS_BY_ROWS = {1: 100, 1000: 50, 1_000_000: 1}


def draw(n_rows, seed):
    random = np.random.default_rng(seed)
    forecasts = random.random(n_rows)
    outcomes = (random.random(n_rows) < 0.2 + 0.5 * forecasts).astype(float)
    return forecasts, outcomes, START - random.random(n_rows) * 3600


def caller(model, action, n_rows):
    """Every call is a second later than the last, on a model that has labels already."""
    forecasts, outcomes, times = draw(5000, seed=0)
    model.update(forecasts, outcomes, prediction_times=times, observed_at=START)
    forecasts, outcomes, times = draw(n_rows, seed=1)
    clock = count(START + 1)
    if action == "predict":
        return lambda: model.calibrate(forecasts, current_time=next(clock))
    return lambda: model.update(
        forecasts, outcomes, prediction_times=times, observed_at=next(clock)
    )


def measure(rounds=7):
    """Median microseconds a call, with the three models taking turns."""
    rows = []
    for action in ("predict", "update"):
        for n_rows, n_calls in CALLS_BY_ROWS.items():
            calls = [caller(make(), action, n_rows) for make in MODELS.values()]
            turns = [[timeit(call, number=n_calls) for call in calls] for _ in range(rounds)]
            peer, *ours = (1e6 * median(each) / n_calls for each in zip(*turns, strict=True))
            row = {"call": action, "rows": n_rows, "streamcal, µs": round(peer)}
            for name, micros in zip(list(MODELS)[1:], ours, strict=True):
                row |= {f"{name}, µs": round(micros, 1), f"{name}, ×": round(peer / micros, 1)}
            rows.append(row)
    return rows


if __name__ == "__main__":
    for row in measure():
        print("  ".join(f"{name}: {value}" for name, value in row.items()))
