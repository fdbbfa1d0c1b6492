"""The experts' weights: how they are earned, and how they pass on when labels stop."""

from bisect import bisect
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from calibrant.calibration.auto.evidence import Tally
from calibrant.calibration.auto.fitting import Fit, line_logits
from calibrant.calibration.auto.layout import (
    BACKFILL_SHARE,
    DISPERSION,
    MISFIT,
    PIVOT,
    SCORED,
    Draft,
    Layout,
    to_logits,
)
from calibrant.calibration.grid import total
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import COUNTS, FITTED

IDENTITY_PRIOR = 0.7
# Prior weights beside a sigmoid's: an isotonic curve's, and the root's two, for a steady world.
ISOTONIC_PRIOR, ROOT_PRIORS = 2.5, (2.0, 10.0)
LEARNING_RATE = 1.75
# Erratic experts get less weight: it falls with this power of their scores' variance.
CAUTION = 0.45
# The most that an expert's score can take from, or add to, the log of its weight.
_LAG, _LEAD = 4.0, 30.0
# In nats: a curve that fits a memory's counts worse than its own by more than this is wrong.
TOLERANCE = 5.0
_DISPERSION_RATE = 0.05
# The blend is held this far from 0 and 1.
_EDGE = 1e-12
# With this many labels left, an idle memory has handed on half its weight.
_FEW_LABELS = 10.0
# A misfit this many times the usual one is a great shift. The half-life is in labels.
_GREAT, _MISFIT_HALF_LIFE = 20.0, 3000


class Score(NamedTuple):
    """Of one batch, in labels."""

    # For each expert, Σ (its likelihood / the blend's − 1).
    gains: Floats
    # The positives beyond what the blend expected, and the variance that chance gives that.
    surplus: float
    variance: float
    root_surplus: float


def score(layout: Layout, draft: Draft, rows: Tally, served: Floats, unit: float) -> Score:
    """A bin's negatives count as one row at their mean forecast, and so do its positives."""
    counts, positives = rows.sums[:, layout.root]
    weights = np.concatenate((counts - positives, positives))
    places = np.concatenate((rows.places[0] - rows.places[2], rows.places[2]))
    (cells,) = weights.nonzero()
    weights = weights.take(cells)
    outcomes, found = np.divmod(cells, layout.n_bins)
    forecasts = places.take(cells) / weights * layout.widths.take(found) + layout.lows.take(found)
    at = to_logits(forecasts)

    # Old isotonic curves are not kept. They are taken to have moved as their sigmoids did.
    x, n_timed = draft.x, layout.n_timed
    shapes = to_logits(draft.memories[FITTED], _EDGE) - line_logits(draft.lines[:n_timed], x)
    shares, lefts = np.modf(np.interp(at, x, layout.bin_numbers))
    left = lefts.astype(np.intp)
    shape = shapes.take(left, axis=1)
    shape += (shapes.take(left + 1, axis=1, mode="clip") - shape) * shares
    logits = line_logits(served, at)
    table = expit(np.concatenate((logits, logits[:n_timed] + shape)))

    blend = np.minimum(np.maximum(draft.weights.dot(table), _EDGE), 1 - _EDGE)
    weights /= unit
    surplus, variances = (outcomes - blend) * weights, blend * (1 - blend)
    gains = (table - blend).dot(surplus / variances)
    root_surplus = float((outcomes - table[layout.root]).dot(weights))
    return Score(gains, total(surplus), float(variances.dot(weights)), root_surplus)


def credit(draft: Draft, earned: Score) -> None:
    squares = earned.gains * earned.gains
    draft.variances += squares
    scale = np.sqrt(draft.variances + 1) / LEARNING_RATE
    regrets = draft.regrets + earned.gains - squares / (2 * scale)
    np.minimum(np.maximum(regrets, scale * -_LAG), scale * _LEAD, out=draft.regrets)
    # Capped, so that one lasting shift is not taken for a stream that always jumps about.
    usual = draft.scalars.item(DISPERSION)
    seen = min(earned.surplus**2 / (earned.variance + 1), 4 * max(usual, 1))
    draft.scalars[DISPERSION] = usual + (seen - usual) * _DISPERSION_RATE


def is_bounded(draft: Draft) -> bool:
    limits = np.sqrt(draft.variances + 1) * (_LEAD / LEARNING_RATE)
    return bool((np.abs(draft.regrets) <= limits * (1 + 1e-9)).all())


def prior_weights(layout: Layout) -> Floats:
    weights = np.ones(layout.n_experts)
    weights[layout.identity :] = ISOTONIC_PRIOR
    weights[[layout.root, -1]] = ROOT_PRIORS
    weights[layout.identity] = 0
    weights *= (1 - IDENTITY_PRIOR) / weights.sum()
    weights[layout.identity] = IDENTITY_PRIOR
    return weights


def reweigh(layout: Layout, draft: Draft, fit: Fit, prior: Floats, size: float) -> None:
    variances = draft.variances + 1
    logs = draft.regrets * LEARNING_RATE / np.sqrt(variances)
    misfits = _misfits(draft, fit)
    logs += _plausibility(layout, draft, fit, misfits).take(layout.memory_of_expert)
    if layout.lookout:
        logs -= _shocks(draft, misfits[:, layout.lookout], layout.root, size).take(
            layout.memory_of_expert
        )
    weights = np.exp(logs) * variances**-CAUTION * prior
    np.divide(weights, total(weights), out=draft.weights)
    draft.logits[:] = _blend(draft.weights, fit.sigmoids, draft)


def _misfits(draft: Draft, fit: Fit) -> Floats:
    """The log-likelihood that each memory's counts (columns) would lose under each sigmoid."""
    slopes = draft.lines[:, 1:]
    levels = draft.lines[:, :1] + slopes * draft.scalars.item(PIVOT)
    rises, turns = levels - levels[:-1, 0], slopes - slopes[:-1, 0]
    h0, h1, h2 = fit.information.T / 2
    misfits: Floats = (h0 * rises + 2 * h1 * turns) * rises + h2 * turns * turns
    return misfits


def _shocks(draft: Draft, misfits: Floats, root: int, size: float) -> Floats:
    """What a great shift takes from the log weights of curves that misfit the latest labels.

    When labels are late, scores need a second delay to show even the greatest shift.
    """
    usual, now = max(draft.scalars.item(MISFIT), 1), misfits.item(root)
    # Capped, or the shift itself would become usual before the scores show it.
    seen = min(now, 8 * usual)
    rate = max(1 - 2 ** (-size / _MISFIT_HALF_LIFE), size / (draft.scalars.item(SCORED) + size + 1))
    draft.scalars[MISFIT] = max(usual + (seen - usual) * rate, 1)
    shocks: Floats = np.minimum(misfits, 2 * _LAG) * min(max(now / usual / _GREAT - 1, 0), 1)
    return shocks


def _plausibility(layout: Layout, draft: Draft, fit: Fit, misfits: Floats) -> Floats:
    """Log weights for the memories and the identity, from the counts alone.

    Scores take many batches to show a sudden shift, and say nothing of a backfill.
    """
    _, delay, _, doubt, dispersion, *_ = draft.scalars.tolist()
    n_timed = layout.n_timed
    misfits = misfits[:, :n_timed] * layout.is_longer
    # A shift that is over before its labels come is of no use, nor is one of many.
    worst = np.maximum.reduce(misfits[:, bisect(layout.below_root_seconds, 2 * delay) :], axis=1)
    worst[n_timed:-1] = 0
    logs: Floats = np.maximum(np.minimum(TOLERANCE - worst / max(dispersion, 1) ** 2, 0), -_LAG)
    logs[-1] -= min(max(misfits.item(-1) - TOLERANCE, 0), 3 * _LEAD)
    if doubt > BACKFILL_SHARE:
        # Trust the longest memories that no shorter one contradicts. The counted hold no backfill.
        trust = -(3 * misfits.max(axis=1) - 2).clip(0, 20)
        trust[:n_timed] += 0.6 * np.log1p(fit.information[:n_timed, 0])
        logs += trust * (doubt - BACKFILL_SHARE) / (1 - BACKFILL_SHARE)
    return logs


def idle_logits(layout: Layout, draft: Draft, age: float, unit: float) -> Floats:
    """The blend after `age` seconds without labels: weight passes from memories to parents."""
    timed = draft.memories[COUNTS].sum(axis=1)
    counted = draft.counted[0].sum(axis=1)
    # A counted memory fades as a timed one of its size does.
    rates = np.concatenate((layout.idle_rates, np.interp(counted, timed, layout.idle_rates)))
    left = np.exp2(rates * age)
    sizes = np.concatenate((timed, counted)) / unit
    kept = ((sizes + _FEW_LABELS) * left / (sizes * left + _FEW_LABELS)).tolist()
    weights, split = draft.weights.tolist(), layout.identity + 1
    for k, parent in reversed(layout.chain):
        weights[parent] += weights[k] * (1 - kept[k])
        weights[k] *= kept[k]
        if k < layout.n_timed:
            heir = parent if k == layout.root else split + parent
            weights[heir] += weights[split + k] * (1 - kept[k])
            weights[split + k] *= kept[k]
    sigmoids = expit(line_logits(draft.lines, draft.x))
    return _blend(np.array(weights), sigmoids, draft)


def _blend(weights: Floats, sigmoids: Floats, draft: Draft) -> Floats:
    return to_logits(weights.dot(np.concatenate((sigmoids, draft.memories[FITTED]))), _EDGE)
