"""The `isotonic` method: one memory, fitted by isotonic regression with the identity as prior."""

import numpy as np
from scipy.optimize import isotonic_regression

from calibrant.calibration.bins import make_bins
from calibrant.calibration.grid import Grid
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import (
    COUNTS,
    FITTED,
    POSITIVES,
    Batch,
    Learned,
    Method,
    check_held,
    subtract,
)
from calibrant.calibration.parameters import Parameters

# Below this, a count has lost too many digits to underflow to give a rate.
_LEAST_WEIGHT = 1e-300


def fit_isotonic(counts: Floats, positives: Floats, prior_weight: float, prior: Floats) -> Floats:
    """Minimise Σ wᵢ(yᵢ − z)² + prior_weight · Σ (z − prior)² over non-decreasing z."""
    weights = counts + prior_weight
    rates = prior * prior_weight
    rates += positives
    rates /= weights
    return isotonic_regression(rates, weights=weights).x


class Isotonic(Method):
    """For a `decay` model, ages and elapsed time are counted in requests."""

    def __init__(self, parameters: Parameters) -> None:
        self.bins = make_bins(parameters.n_bins, parameters.spacing or "uniform")
        self.half_lives = (parameters.half_life_seconds,)
        self._decay = parameters.decay or 0.0
        self._prior_weight = parameters.prior_weight or 0.0
        self._centers = centers = (self.bins.points[:-1] + self.bins.points[1:]) / 2
        self.knots = Grid(np.concatenate(([0], centers, [1])))
        # The curve is flat beyond the end centers.
        self._bin_of_knot = np.arange(-1, len(centers) + 1).clip(0, len(centers) - 1)
        empty = np.zeros_like(centers)
        self.start = Learned(np.array([[centers], [empty], [empty], [centers]]), np.empty(0))

    def curve(self, learned: Learned, age: float, unit: float) -> Floats:
        memory = learned.memories[:, 0]
        if age and self.half_lives[0]:
            aged = memory[COUNTS:FITTED] * self._kept(age)
            return self._fit(aged[0], aged[1]).take(self._bin_of_knot)
        return memory[FITTED, :].take(self._bin_of_knot)

    def learn(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        memories = self._aged(learned, elapsed)
        counts, positives = memories[COUNTS, 0], memories[POSITIVES, 0]
        self._add(batch, counts, positives)
        memories[FITTED, 0] = self._fit(counts, positives)
        return Learned(memories, learned.extras)

    def retract(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        memories = self._aged(learned, elapsed)
        held = memories[COUNTS:FITTED, 0]
        taken = np.zeros_like(held)
        self._add(batch, *taken)
        check_held(held, taken)
        held[:] = subtract(held, taken)
        memories[FITTED, 0] = self._fit(*held)
        return Learned(memories, learned.extras)

    def shares(self, learned: Learned) -> tuple[Floats, None]:
        return np.ones(1), None

    def _aged(self, learned: Learned, elapsed: float) -> Floats:
        memories = learned.memories.copy()
        if elapsed:
            masses = memories[COUNTS:FITTED]
            masses *= self._kept(elapsed)
        return memories

    def _add(self, batch: Batch, counts: Floats, positives: Floats) -> None:
        if batch.n_rows == 1:
            # On one row, plain Python takes a quarter of NumPy's time.
            weight = batch.weights.item() * self._kept(batch.ages.item())
            found = self.bins.locate(batch.probabilities).item()
            counts[found] += weight
            positives[found] += weight * batch.outcomes.item()
            return
        half_life = self.half_lives[0]
        for forecasts, outcomes, weights, ages in batch.chunks():
            kept = np.exp2(ages * (-1 / half_life)) if half_life else self._decay**ages
            kept *= weights
            cells = self.bins.locate(forecasts)
            counts += np.bincount(cells, kept, len(counts))
            kept *= outcomes
            positives += np.bincount(cells, kept, len(counts))

    def _kept(self, age: float) -> float:
        half_life = self.half_lives[0]
        kept: float = 2 ** (-age / half_life) if half_life else self._decay**age
        return kept

    def _fit(self, counts: Floats, positives: Floats) -> Floats:
        centers, prior_weight = self._centers, self._prior_weight
        if prior_weight >= _LEAST_WEIGHT:
            fitted = fit_isotonic(counts, positives, prior_weight, centers)
        elif (used := counts >= _LEAST_WEIGHT).any():
            fitted = fit_isotonic(counts[used], positives[used], 0, centers[used])
            fitted = np.maximum.accumulate(np.interp(centers, centers[used], fitted))
        else:
            return centers
        # A pooled mean of ones can round to just above 1.
        return fitted if fitted[-1] <= 1 else np.minimum(fitted, 1)
