"""How `auto` learns a batch and draws its curve."""

from collections.abc import Iterator
from math import frexp, ldexp

import numpy as np
from scipy.special import expit

from calibrant.calibration.auto import blend, checkpoints, evidence
from calibrant.calibration.auto.evidence import Tally
from calibrant.calibration.auto.fitting import LEAST_SLOPE, refit
from calibrant.calibration.auto.layout import (
    DOUBT,
    EDGE,
    NEVER,
    NEWEST,
    SCORED,
    Draft,
    Layout,
    to_logits,
)
from calibrant.calibration.grid import Grid
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import CENTERS, COUNTS, FITTED, Batch, Learned, Method
from calibrant.calibration.parameters import Parameters

# The raw forecast's least share of the answer, which keeps the curve strictly increasing.
RAW_SHARE = 0.001
_MAX_PARTS, _LEAST_PART_ROWS = 64, 100
_DOUBT_HALF_LIFE_LABELS = 200

# The answer is linear between knots, which are 0.05 apart in logits near 0.5 and 0.25 at the ends.
_KNOT_LOGITS = 3 * np.sinh(np.linspace(-1, 1, 255) * np.arcsinh(np.log(1 / EDGE - 1) / 3))
_KNOTS = Grid(np.concatenate(([0], expit(_KNOT_LOGITS), [1])))
_RAW_PART = RAW_SHARE * _KNOTS.points


class Auto(Method):
    def __init__(self, parameters: Parameters) -> None:
        self._layout = layout = Layout(parameters)
        self._prior = blend.prior_weights(layout)
        self.bins, self.knots = layout.bins, _KNOTS
        self.half_lives, self.half_lives_labels = layout.half_lives, layout.half_lives_labels
        self._instant = (self.half_lives[0] or 0) / 64
        self.start = Learned(
            np.zeros((4, layout.n_timed, layout.n_bins)), np.zeros(layout.n_extras)
        )
        draft = Draft(layout, self.start)
        draft.memories[CENTERS] = draft.memories[FITTED] = layout.midpoints
        draft.logits[:] = to_logits(layout.midpoints)
        draft.weights[:] = self._prior
        checkpoints.clear(draft)

    def curve(self, learned: Learned, age: float, unit: float) -> Floats:
        draft = Draft(self._layout, learned)
        logits = blend.idle_logits(self._layout, draft, age, unit) if age else draft.logits
        # Interpolating the move, not the logit itself, gives slope one beyond the end centers.
        x = to_logits(draft.memories[CENTERS, -1])
        moved = np.interp(_KNOT_LOGITS, x, logits - x)
        moved += _KNOT_LOGITS
        curve = np.empty(len(_RAW_PART))
        expit(moved, out=curve[1:-1])
        # Real forecasters say exactly 0 and are wrong, so the ends are free to move.
        curve[0], curve[-1] = max(curve.item(1) - EDGE, 0), min(curve.item(-2) + EDGE, 1)
        np.maximum.accumulate(curve, out=curve)
        curve *= 1 - RAW_SHARE
        curve += _RAW_PART
        return curve

    def round_age(self, age: float) -> float:
        """Down, to one of 16 steps in each doubling."""
        if age < self._instant:
            return 0.0
        fraction, exponent = frexp(age)
        return ldexp(int(fraction * 32), exponent - 5)

    def learn(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        draft = self._draft(learned)
        for part, passed in _parts(draft, batch, elapsed):
            rows = evidence.tally(self._layout, part, unit)
            in_order = self._score(draft, rows, passed, unit)
            evidence.age(self._layout, draft, passed)
            evidence.add(self._layout, draft, rows, in_order)
            self._refit(draft, unit)
        return draft.learned

    def retract(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        draft = self._draft(learned)
        evidence.age(self._layout, draft, elapsed)
        evidence.remove(self._layout, draft, evidence.tally(self._layout, batch, unit))
        # The scores were earned, in part, on the rows that have gone.
        draft.regrets[:] = draft.variances[:] = draft.lines[:] = 0
        draft.scalars[SCORED], draft.scalars[DOUBT] = 0, 1
        checkpoints.clear(draft)
        self._refit(draft, unit)
        return draft.learned

    def shares(self, learned: Learned) -> tuple[Floats, float]:
        weights, identity = Draft(self._layout, learned).weights, self._layout.identity
        shares = weights[:identity].copy()
        shares[: self._layout.n_timed] += weights[identity + 1 :]
        return shares, weights.item(identity)

    def sizes(self, learned: Learned) -> Floats:
        counted = Draft(self._layout, learned).counted[0].sum(axis=1)
        return np.concatenate((super().sizes(learned), counted))

    def is_sound(self, learned: Learned) -> bool:
        draft = Draft(self._layout, learned)
        counts, positives = draft.counted
        never_negative = (draft.variances, draft.weights, draft.spread, draft.scalars[: DOUBT + 1])
        return bool(
            all((values >= 0).all() for values in (*never_negative, positives, counts - positives))
            and abs(draft.weights.sum() - 1) < 1e-9
            and draft.scalars[DOUBT] <= 1
            and blend.is_bounded(draft)
            and (draft.lines[:, 1] >= LEAST_SLOPE - 1e-9).all()
            and not draft.lines[-1].any()
        )

    def _draft(self, learned: Learned) -> Draft:
        return Draft(self._layout, Learned(learned.memories.copy(), learned.extras.copy()))

    def _refit(self, draft: Draft, unit: float) -> None:
        blend.reweigh(self._layout, draft, refit(self._layout, draft, unit), self._prior)

    def _score(self, draft: Draft, rows: Tally, elapsed: float, unit: float) -> bool:
        """Score the experts on rows that they have not seen, if these come in order of time."""
        served, behind, nothing_new = checkpoints.advance(draft, rows, elapsed)
        if not rows.size:
            return True
        if not behind:
            counts, positives = rows.sums[:, -1] / unit
            table = blend.experts(draft, served)
            expected, surplus = blend.errors(draft, table, counts, positives)
            behind = nothing_new and _sorted_by_outcome(rows.size, positives, surplus)
        scored, doubt = draft.scalars.item(SCORED), draft.scalars.item(DOUBT)
        stays = 2 ** (-rows.size / _DOUBT_HALF_LIFE_LABELS)
        if behind:
            # The more that is learned unscored, the less the scores say about the memories.
            kept = (scored / (scored + rows.size)) ** 2
            for faded in (draft.regrets, draft.variances, draft.counted):
                faded *= kept
            draft.scalars[SCORED], draft.scalars[DOUBT] = scored * kept, 1 - (1 - doubt) * stays
        else:
            blend.score(draft, table, expected, surplus)
            draft.scalars[SCORED], draft.scalars[DOUBT] = scored + rows.size, doubt * stays
        return not behind


def _sorted_by_outcome(size: float, positives: Floats, surplus: Floats) -> bool:
    """Whether all the outcomes are alike, where chance would have given many of the other."""
    if size < 20:
        return False
    return not 0 < positives.sum() < size * (1 - 1e-9) and bool(abs(surplus.sum()) > 20)


def _parts(draft: Draft, batch: Batch, elapsed: float) -> Iterator[tuple[Batch, float]]:
    """The rows, each part with the time that passes before it.

    A batch larger than all that was scored is replayed in order, so that the blend learns from it.
    """
    n_parts = min(batch.n_rows // _LEAST_PART_ROWS, _MAX_PARTS)
    newest = draft.scalars.item(NEWEST)
    if n_parts < 2 or batch.n_rows <= draft.scalars[SCORED] or batch.ages.min() > newest + elapsed:
        yield batch, elapsed
        return
    if not draft.memories[COUNTS].any():
        elapsed = min(float(batch.ages.max()), NEVER)
    # Ties are shuffled, since rows of one time may be sorted by outcome.
    order = np.random.default_rng(0).permutation(batch.n_rows)
    order = order[np.argsort(-batch.ages[order], kind="stable")]
    for number, rows in enumerate(np.array_split(order, n_parts), 1):
        part = batch.take(rows)
        ahead = min(elapsed, part.ages.item(-1)) if number < n_parts else 0.0
        yield part._replace(ages=part.ages - ahead), elapsed - ahead
        elapsed = ahead
