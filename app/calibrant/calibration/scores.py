"""Running Brier score and log loss, raw beside calibrated."""

from math import log
from typing import NamedTuple

import numpy as np

from calibrant.calibration.grid import Grid, dot
from calibrant.calibration.labels import Floats, extremes
from calibrant.calibration.memory import Batch

# A forecast of exactly 0 or 1 that is wrong costs −log of this, not infinity.
LEAST_LIKELIHOOD = 1e-15
# A product of this many likelihoods cannot underflow.
_FACTORS = 16


class Losses(NamedTuple):
    """Weighted sums over the rows scored."""

    n_rows: float = 0.0
    weight: float = 0.0
    raw_brier: float = 0.0
    calibrated_brier: float = 0.0
    raw_log_loss: float = 0.0
    calibrated_log_loss: float = 0.0

    def plus(self, other: "Losses", kept: float = 1.0, added: float = 1.0) -> "Losses":
        return Losses(
            self[0] * kept + other[0] * added,
            self[1] * kept + other[1] * added,
            self[2] * kept + other[2] * added,
            self[3] * kept + other[3] * added,
            self[4] * kept + other[4] * added,
            self[5] * kept + other[5] * added,
        )


NO_LOSSES = Losses()


def row_losses(batch: Batch, knots: Grid, curve: Floats | None) -> Floats:
    """Each row's `Losses` from `weight` on, unweighted. No curve is the identity."""
    likelihoods = _likelihoods(batch, knots, curve, batch.n_rows)
    log_losses = -np.log(np.maximum(likelihoods, LEAST_LIKELIHOOD))
    return np.concatenate((np.ones((1, batch.n_rows)), np.square(1 - likelihoods), log_losses))


def score(batch: Batch, knots: Grid, curve: Floats | None) -> Losses:
    if batch.n_rows == 1:
        return _score_one(batch, knots, curve)
    sums = np.zeros(5)
    for some in batch.chunks():
        lightest, heaviest = extremes(some.weights)
        if lightest == heaviest:
            sums += heaviest * _unweighted_sums(some, knots, curve)
        else:
            sums += row_losses(some, knots, curve).dot(some.weights)
    return Losses(float(batch.n_rows), *sums.tolist())


def _likelihoods(batch: Batch, knots: Grid, curve: Floats | None, length: int) -> Floats:
    """The probability that each outcome was given, raw and calibrated, padded with ones."""
    table = np.empty((2, length))
    table[:, batch.n_rows :] = 1
    rows, forecasts, less_one = table[:, : batch.n_rows], batch.probabilities, batch.outcomes - 1
    np.add(forecasts, less_one, out=rows[0])
    np.add(forecasts if curve is None else knots.interpolate(curve, forecasts), less_one, rows[1])
    return np.abs(table, out=table)


def _unweighted_sums(batch: Batch, knots: Grid, curve: Floats | None) -> Floats:
    """Logarithms cost most, so this takes one of each product of likelihoods."""
    likelihoods = _likelihoods(batch, knots, curve, batch.n_rows + -batch.n_rows % _FACTORS)
    briers = [dot(miss, miss) for miss in 1 - likelihoods]
    np.maximum(likelihoods, LEAST_LIKELIHOOD, out=likelihoods)
    products = np.multiply.reduce(likelihoods.reshape(2, _FACTORS, -1), axis=1)
    return np.array((batch.n_rows, *briers, *-np.add.reduce(np.log(products), axis=1)))


def _score_one(batch: Batch, knots: Grid, curve: Floats | None) -> Losses:
    """On one row, plain Python takes a quarter of NumPy's time."""
    forecast, less_one = batch.probabilities.item(), batch.outcomes.item() - 1
    answer = forecast if curve is None else knots.interpolate(curve, batch.probabilities).item()
    raw, calibrated, weight = abs(forecast + less_one), abs(answer + less_one), batch.weights.item()
    return Losses(
        1.0,
        weight,
        weight * (1 - raw) ** 2,
        weight * (1 - calibrated) ** 2,
        weight * -log(max(raw, LEAST_LIKELIHOOD)),
        weight * -log(max(calibrated, LEAST_LIKELIHOOD)),
    )
