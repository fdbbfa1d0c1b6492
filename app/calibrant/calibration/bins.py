"""Where the bins' edges lie."""

from functools import lru_cache

import numpy as np
from scipy.special import expit

from calibrant.calibration.grid import Grid


@lru_cache(maxsize=32)
def make_bins(n_bins: int, spacing: str) -> Grid:
    if spacing == "uniform":
        return Grid(np.linspace(0, 1, n_bins + 1))
    # Logits from −12 to 12, closest together around 0, where most forecasts lie.
    steps = np.arange(2 - n_bins, n_bins - 1, 2) / max(n_bins - 2, 1)
    return Grid(np.concatenate(([0], expit(3 * np.sinh(steps * np.arcsinh(4))), [1])))
