"""The experts' weights: how they are earned, and how they pass on when labels stop."""

import numpy as np
from scipy.special import expit

from calibrant.calibration.auto.fitting import Fit, line_logits
from calibrant.calibration.auto.layout import DOUBT, PIVOT, Draft, Layout, to_logits
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import CENTERS, COUNTS, FITTED

IDENTITY_PRIOR = 0.7
LEARNING_RATE = 2.0
# In nats: a curve that fits a memory's counts worse than its own by more than this is wrong.
TOLERANCE = 5.0
# The most that an expert's score can add to or take from the log of its weight.
_LEAD = 30.0
# The blend is held this far from 0 and 1.
_EDGE = 1e-12
# An idle memory hands its weight on this many times more slowly than it forgets: that no label
# came is no sign that the last ones were wrong. With this many labels left, half has gone.
_PATIENCE, _FEW_LABELS = 4.0, 10.0


def experts(draft: Draft, served: Floats | None = None) -> Floats:
    """Every expert at the centers: as it is, or as it was when the sigmoids were `served`."""
    x = to_logits(draft.memories[CENTERS, -1])
    logits, fitted = line_logits(draft.lines, x), draft.memories[FITTED]
    if served is not None:
        # Old isotonic curves are not kept. They are taken to have moved as their sigmoids did.
        then = line_logits(served, x)
        fitted = expit(to_logits(fitted, _EDGE) + (then - logits)[: len(fitted)])
        logits = then
    return np.concatenate((expit(logits), fitted))


def errors(draft: Draft, table: Floats, counts: Floats, positives: Floats) -> tuple[Floats, Floats]:
    """The blend of a table of experts, and how many more positives came than it expected."""
    blend = np.minimum(np.maximum(draft.weights.dot(table), _EDGE), 1 - _EDGE)
    return blend, positives - counts * blend


def score(draft: Draft, table: Floats, blend: Floats, surplus: Floats) -> None:
    """Credit each expert with Σ (its likelihood / the blend's − 1)."""
    gains = (table - blend).dot(surplus / (blend * (1 - blend)))
    squares = gains * gains
    draft.variances += squares
    scale = np.sqrt(draft.variances + 1) / LEARNING_RATE
    regrets = draft.regrets + gains - squares / (2 * scale)
    scale *= _LEAD
    np.minimum(np.maximum(regrets, -scale), scale, out=draft.regrets)


def is_bounded(draft: Draft) -> bool:
    limits = np.sqrt(draft.variances + 1) * (_LEAD / LEARNING_RATE)
    return bool((np.abs(draft.regrets) <= limits * (1 + 1e-9)).all())


def prior_weights(layout: Layout) -> Floats:
    weights = np.full(layout.n_experts, (1 - IDENTITY_PRIOR) / (layout.n_experts - 1))
    weights[layout.identity] = IDENTITY_PRIOR
    return weights


def reweigh(layout: Layout, draft: Draft, fit: Fit, prior: Floats) -> None:
    logs = draft.regrets * LEARNING_RATE / np.sqrt(draft.variances + 1)
    pivot, doubt = draft.scalars.item(PIVOT), draft.scalars.item(DOUBT)
    intercept, slope = draft.lines[layout.root].tolist()
    misfit = _misfit(*fit.information[layout.root], intercept + slope * pivot, slope)
    logs[layout.identity] -= min(max(misfit - TOLERANCE, 0), 3 * _LEAD)
    if doubt > 0.05:
        logs -= doubt * doubt * _contradictions(layout, draft, fit)
    weights = np.exp(logs)
    weights *= prior
    np.divide(weights, weights.sum(), out=draft.weights)
    split = layout.identity + 1
    blend = draft.weights[:split].dot(fit.sigmoids)
    blend += draft.weights[split:].dot(draft.memories[FITTED])
    draft.logits[:] = to_logits(blend, _EDGE)


def idle_logits(layout: Layout, draft: Draft, age: float, unit: float) -> Floats:
    """The blend after `age` seconds without labels: weight passes from memories to parents."""
    timed = draft.memories[COUNTS].sum(axis=1)
    counted = draft.counted[0].sum(axis=1)
    # A counted memory fades as a timed one of its size does.
    rates = np.concatenate((layout.rates[:, 0], np.interp(counted, timed, layout.rates[:, 0])))
    left = np.exp2(rates * (age / _PATIENCE if len(counted) else age))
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
    return to_logits(np.dot(weights, experts(draft)), _EDGE)


def _misfit(h0: float, h1: float, h2: float, level: float, slope: float) -> float:
    """The log-likelihood that a memory loses if its sigmoid is moved by this much."""
    return (h0 * level * level + h2 * slope * slope) / 2 + h1 * level * slope


def _contradictions(layout: Layout, draft: Draft, fit: Fit) -> Floats:
    """How badly each expert fits the timed memories shorter than its own.

    After a backfill or a retraction, this stands in for scores, which were earned on other data.
    """
    n_timed = layout.n_timed
    slopes = draft.lines[:, 1:]
    levels = draft.lines[:, :1] + slopes * draft.scalars[PIVOT]
    h0, h1, h2 = np.array(fit.information[:n_timed]).T
    moves = levels - levels[:n_timed, 0], slopes - slopes[:n_timed, 0]
    misfits = np.tril(_misfit(h0, h1, h2, *moves))  # type: ignore[arg-type]
    worst = (misfits.max(axis=1) - TOLERANCE).clip(0, 12)
    return np.concatenate((worst, worst[:n_timed]))
