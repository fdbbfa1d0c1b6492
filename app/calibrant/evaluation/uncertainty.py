"""Whether one candidate's lower loss could be chance."""

from dataclasses import dataclass

import numpy as np
from arch.bootstrap import CircularBlockBootstrap

from calibrant.calibration.labels import Floats

REPLICATES = 2000
SEED = 2026
# Rows are summed in runs, this many to a block, so that a replicate costs the same on any log.
_RUNS_PER_BLOCK = 16


@dataclass(frozen=True)
class Interval:
    """A mean difference in loss with its 95% interval. Below zero is better."""

    difference: float
    low: float
    high: float


class Bootstrap:
    """Resamples blocks of neighbouring rows, since errors come in streaks under drift."""

    def __init__(self, weights: Floats, block_size: int) -> None:
        run = max(block_size // _RUNS_PER_BLOCK, 1)
        self._weights = weights
        self._starts = np.arange(0, len(weights), run)
        runs = np.arange(len(self._starts))
        blocks = CircularBlockBootstrap(block_size // run, runs, seed=SEED)
        self._draws = blocks.apply(lambda each: np.bincount(each, minlength=len(runs)), REPLICATES)
        self._totals = self._resample(weights)

    def interval(self, differences: Floats) -> Interval:
        """Of the weighted mean of one difference a row."""
        low, high = np.quantile(
            self._resample(differences * self._weights) / self._totals, (0.025, 0.975)
        )
        return Interval(
            float(np.average(differences, weights=self._weights)), float(low), float(high)
        )

    def _resample(self, values: Floats) -> Floats:
        return np.asarray(self._draws @ np.add.reduceat(values, self._starts))
