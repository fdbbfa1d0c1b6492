"""Running Brier score and log loss, raw beside calibrated."""

from typing import NamedTuple

import numpy as np

from calibrant.calibration.grid import Grid
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import Batch

# A forecast of exactly 0 or 1 that is wrong costs −log of this, not infinity.
LEAST_LIKELIHOOD = 1e-15


class Losses(NamedTuple):
    """Weighted sums over the rows scored."""

    n_rows: float = 0.0
    weight: float = 0.0
    raw_brier: float = 0.0
    calibrated_brier: float = 0.0
    raw_log_loss: float = 0.0
    calibrated_log_loss: float = 0.0

    def plus(self, other: "Losses", kept: float = 1.0, added: float = 1.0) -> "Losses":
        return self._make([a * kept + b * added for a, b in zip(self, other, strict=True)])


NO_LOSSES = Losses()


def row_losses(batch: Batch, knots: Grid, curve: Floats | None) -> Floats:
    """Each row's `Losses` from `weight` on, unweighted. No curve is the identity."""
    losses = np.empty((5, batch.n_rows))
    losses[0] = 1
    likelihoods = losses[3:]
    forecasts = likelihoods[0] = batch.probabilities
    likelihoods[1] = forecasts if curve is None else knots.interpolate(curve, forecasts)
    likelihoods += batch.outcomes - 1.0
    np.abs(likelihoods, out=likelihoods)
    np.square(1.0 - likelihoods, out=losses[1:3])
    np.maximum(likelihoods, LEAST_LIKELIHOOD, out=likelihoods)
    np.log(likelihoods, out=likelihoods)
    np.negative(likelihoods, out=likelihoods)
    return losses


def score(batch: Batch, knots: Grid, curve: Floats | None) -> Losses:
    parts = [row_losses(some, knots, curve).dot(some.weights) for some in batch.chunks()]
    return Losses(float(batch.n_rows), *sum(parts[1:], parts[0]).tolist())
