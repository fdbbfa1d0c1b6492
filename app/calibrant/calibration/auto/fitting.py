"""Each memory's two curves: a sigmoid, and an isotonic curve with that sigmoid as its prior."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from calibrant.calibration.auto.layout import BACKFILL_SHARE, DOUBT, EDGE, PIVOT, Draft, Layout
from calibrant.calibration.grid import total
from calibrant.calibration.isotonic import fit_isotonic
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import CENTERS, COUNTS, FITTED, POSITIVES

# The prior's precisions for a sigmoid's level and slope, around its parent's.
ROOT_PRIOR = (1.0, 3.0)
CHILD_PRIOR = (2.0, 20.0)
ISOTONIC_PRIOR_WEIGHT = 4.0
# When recent forecasts run high, outcomes tend to as well. So a memory's prior takes its parent's
# correction from this much of the way back to the parent's mean forecast.
CARRY = 0.9
# The share of its parent's correction that a timed memory starts from. An empty one thus leans
# towards the identity, which gives the blend more to choose from, while it has scores.
INHERITED = 0.92
# Slopes are less the identity's 1, so a sigmoid always rises.
LEAST_SLOPE = -0.98
# In logits. Newton's error after a step is about the square of that step.
_LONGEST_STEP, _LAST_STEP, _MAX_STEPS = 1.5, 0.25, 16
_IDENTITY = np.array([0.0, 1.0])


class Fit(NamedTuple):
    """What the blend needs of a refit."""

    # Each sigmoid at the centers, then the identity.
    sigmoids: Floats
    # For each memory, its loss's curvature in the level, in both, and in the slope.
    information: Floats


def refit(layout: Layout, draft: Draft, unit: float) -> Fit:
    memories, n_timed = draft.memories, layout.n_timed
    sums = np.concatenate((memories[COUNTS:FITTED], draft.counted), axis=1)
    sums /= unit
    counts, positives = sums[0], sums[1]
    information = _fit_lines(layout, draft, counts, positives, unit)
    sigmoids = expit(line_logits(draft.lines, draft.x))

    # Lifting each memory above the last lets one call fit them all.
    lift = np.arange(0.0, 2 * n_timed, 2)[:, None]
    counts = counts[:n_timed]
    lifted = positives[:n_timed] + counts * lift
    prior = sigmoids[:n_timed] + lift
    fitted = fit_isotonic(counts.ravel(), lifted.ravel(), ISOTONIC_PRIOR_WEIGHT, prior.ravel())
    fitted = fitted.reshape(n_timed, -1) - lift
    np.minimum(np.maximum(fitted, 0), 1, out=memories[FITTED])
    return Fit(sigmoids, np.array(information))


def line_logits(lines: Floats, x: Floats) -> Floats:
    table = np.empty((2, len(x)))
    table[0], table[1] = 1, x
    logits: Floats = (lines + _IDENTITY).dot(table)
    return logits


def _fit_lines(
    layout: Layout, draft: Draft, counts: Floats, positives: Floats, unit: float
) -> list[list[float]]:
    """Damped Newton steps from the last fit. Solving 2 × 2 systems is quickest in plain Python."""
    root, x = layout.root, draft.x
    # The level is measured where the labels say most, which keeps it apart from the slope.
    blend = expit(draft.logits)
    said = counts[root] * (blend * (1 - blend) + 1e-9)
    draft.scalars[PIVOT] = pivot = float(said.dot(x)) / (total(said) or 1.0)
    powers = np.empty((3, len(x)))
    powers[0] = 1
    np.subtract(x, pivot, out=powers[1])
    np.square(powers[1], out=powers[2])
    sizes = [*counts.dot(powers.T).tolist(), [0.0]]
    observed = positives.dot(powers.T).tolist()
    variances, covariance = _within_bins(layout, draft, unit)
    lines = [[a + b * pivot, b] for a, b in draft.lines.tolist()]

    scored = draft.scalars.item(DOUBT) <= BACKFILL_SHARE
    plan, middles = [], [0.0] * len(lines)
    for k, parent in layout.chain:
        size, moment, squares = sizes[k]
        middles[k] = middle = (moment + middles[parent]) / (size + 1)
        if k == root:
            prior = (*ROOT_PRIOR, 0.0, 0.0, 0.0)
        else:
            # A memory that holds most of its parent's labels has little to add to them.
            own = 1 - size / (sizes[parent][0] + 1e-9)
            own = own if own > 0.03 else 0.03
            anchor = middle + CARRY * (middles[parent] - middle)
            inherited = INHERITED if k < root and scored else 1.0
            prior = (CHILD_PRIOR[0] / own, CHILD_PRIOR[1] / own, middle, anchor, inherited)
        plan.append((k, lines[k], lines[parent], prior, (squares / (size + 1e-9)) ** 0.5))

    for _ in range(_MAX_STEPS):
        q = expit(np.array(lines[:-1]).dot(powers[:2]) + x)
        expected = counts * q
        curvature = expected * (1 - q)
        means: list[list[float]] = expected.dot(powers.T).tolist()
        information: list[list[float]] = curvature.dot(powers.T).tolist()
        within = float(curvature[root].dot(variances))
        information[root][2] += within
        means[root][1] += within * (1 + lines[root][1]) - covariance
        longest = 0.0
        for k, line, parents, prior, reach in plan:
            level_prior, slope_prior, middle, anchor, inherited = prior
            level, slope = line
            usual_level, usual_slope = inherited * parents[0], inherited * parents[1]
            pull = level_prior * (level + slope * middle - usual_level - usual_slope * anchor)
            g0 = observed[k][0] - means[k][0] - pull
            g1 = observed[k][1] - means[k][1] - pull * middle - slope_prior * (slope - usual_slope)
            h0, h1, h2 = information[k]
            h0 += level_prior
            h1 += level_prior * middle
            h2 += level_prior * middle * middle
            turn = (g1 - h1 * g0 / h0) / (abs(h2 - h1 * h1 / h0) + slope_prior)
            if slope + turn < LEAST_SLOPE:
                turn = LEAST_SLOPE - slope
            rise = (g0 - h1 * turn) / h0
            step = abs(rise) + abs(turn) * reach
            if step > longest:
                longest = step
            share = 1.0 if step < _LONGEST_STEP else _LONGEST_STEP / step
            line[0] = level + share * rise
            line[1] = slope + share * turn
        if longest < _LAST_STEP:
            break
    draft.lines[:] = [(level - slope * pivot, slope) for level, slope in lines]
    return information


def _within_bins(layout: Layout, draft: Draft, unit: float) -> tuple[Floats, float]:
    """The logits' variance in each of the root's bins, and their summed covariance with outcomes.

    They show the slope even when all the forecasts lie in one bin.
    """
    root = draft.memories[:, -1]
    centers = root[CENTERS]
    place = (centers - layout.lows) / layout.widths
    # Logits per unit of place. Near 0 and 1 the logit is too curved for that to mean much.
    scale = layout.widths / (centers * (1 - centers) + EDGE)
    scale[0] = scale[-1] = 0
    variances = np.maximum(draft.spread[0] / (root[COUNTS] + 1e-300) - place * place, 0)
    covariance = float((draft.spread[1] - place * root[POSITIVES]).dot(scale))
    return variances * scale * scale, covariance / unit
