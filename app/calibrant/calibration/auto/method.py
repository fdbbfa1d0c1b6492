"""How `auto` learns a batch and draws its curve."""

from collections.abc import Iterator
from math import frexp, ldexp

import numpy as np
from scipy.special import expit

from calibrant.calibration.auto import blend, checkpoints, evidence
from calibrant.calibration.auto.evidence import Tally
from calibrant.calibration.auto.fitting import LEAST_SLOPE, refit
from calibrant.calibration.auto.layout import (
    BACKFILL_SHARE,
    DISPERSION,
    DOUBT,
    EDGE,
    NEVER,
    NEWEST,
    PIVOT,
    RUN,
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
_SURPRISE_LABELS = 20

# The answer is linear between knots, which are 0.05 apart in logits near 0.5 and 0.25 at the ends.
_KNOT_LOGITS = 3 * np.sinh(np.linspace(-1, 1, 255) * np.arcsinh(np.log(1 / EDGE - 1) / 3))
_KNOTS = Grid(np.concatenate(([0], expit(_KNOT_LOGITS), [1])))
_RAW_PART = RAW_SHARE * _KNOTS.points


class Auto(Method):
    rounds_ages = True

    def __init__(self, parameters: Parameters) -> None:
        self._layout = layout = Layout(parameters)
        self._prior = blend.prior_weights(layout)
        self.bins, self.knots = layout.bins, _KNOTS
        self.half_lives, self.half_lives_labels = layout.half_lives, layout.half_lives_labels
        pinned = parameters.half_life_seconds
        # How long a model may be without labels before it counts as idle.
        self._grace = pinned / 16 if pinned else 3600.0
        # The one memory of a pinned model is its whole answer, so its age is rounded finely.
        self._age_bits = 6 if pinned else 3
        self.start = Learned(
            np.zeros((4, layout.n_timed, layout.n_bins)), np.zeros(layout.n_extras)
        )
        draft = Draft(layout, self.start)
        draft.memories[CENTERS] = draft.memories[FITTED] = layout.midpoints
        draft.x[:] = draft.logits[:] = to_logits(layout.midpoints)
        draft.weights[:] = self._prior
        draft.scalars[NEWEST] = NEVER
        checkpoints.clear(draft)

    def curve(self, learned: Learned, age: float, unit: float) -> Floats:
        draft = Draft(self._layout, learned)
        idle = age - self._grace
        logits = blend.idle_logits(self._layout, draft, idle, unit) if idle > 0 else draft.logits
        # Interpolating the move, not the logit itself, gives slope one beyond the end centers.
        moved = np.interp(_KNOT_LOGITS, draft.x, logits - draft.x)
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
        """Down, to a few significant bits."""
        if age < self._grace:
            return 0.0
        fraction, exponent = frexp(age)
        return ldexp(int(ldexp(fraction, self._age_bits)), exponent - self._age_bits)

    def learn(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        draft = self._draft(learned)
        for part, passed in _parts(draft, batch, elapsed):
            rows = evidence.tally(self._layout, part, unit)
            in_order = self._score(draft, rows, passed, unit)
            evidence.age(self._layout, draft, passed)
            evidence.add(self._layout, draft, rows, in_order)
            self._refit(draft, unit, rows.size)
        return draft.learned

    def retract(self, learned: Learned, batch: Batch, elapsed: float, unit: float) -> Learned:
        draft = self._draft(learned)
        evidence.age(self._layout, draft, elapsed)
        evidence.remove(self._layout, draft, evidence.tally(self._layout, batch, unit))
        # The scores were earned, in part, on the rows that have gone.
        _distrust(draft, 0, 1)
        draft.lines[:], draft.scalars[NEWEST] = 0, NEVER
        checkpoints.clear(draft)
        self._refit(draft, unit, 0.0)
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
        never_negative = (draft.variances, draft.weights, draft.spread, draft.scalars[:PIVOT])
        return bool(
            all((values >= 0).all() for values in (*never_negative, positives, counts - positives))
            and abs(draft.weights.sum() - 1) < 1e-9
            and draft.scalars[DOUBT] <= 1
            and np.allclose(draft.x, to_logits(draft.memories[CENTERS, -1]))
            and blend.is_bounded(draft)
            and (draft.lines[:, 1] >= LEAST_SLOPE - 1e-9).all()
            and not draft.lines[-1].any()
        )

    def _draft(self, learned: Learned) -> Draft:
        return Draft(self._layout, Learned(learned.memories.copy(), learned.extras.copy()))

    def _refit(self, draft: Draft, unit: float, size: float) -> None:
        blend.reweigh(self._layout, draft, refit(self._layout, draft, unit), self._prior, size)

    def _score(self, draft: Draft, rows: Tally, elapsed: float, unit: float) -> bool:
        """Score the experts on rows that they have not seen, if these come in order of time."""
        behind = checkpoints.is_behind(draft, rows.mean_age - elapsed)
        served, nothing_new = checkpoints.advance(draft, rows, elapsed)
        if not rows.size:
            return True
        scalars, root = draft.scalars, self._layout.root
        scored = scalars.item(SCORED)
        share = _positive_share(draft.memories[COUNTS:FITTED, root] + rows.sums[:, root])
        # A label of a rare event says less, so more of them must pass.
        stays = 2 ** (-rows.size * max(4 * share * (1 - share), 0.01) / _DOUBT_HALF_LIFE_LABELS)
        scalars[DOUBT] = doubt = scalars.item(DOUBT) * stays + behind * (1 - stays)
        # Stragglers are scored like the rest, as they may be mostly of one outcome.
        if behind and doubt > BACKFILL_SHARE:
            # The more that is learned unscored, the less the scores say about the memories.
            _distrust(draft, (scored / (scored + rows.size)) ** 3, doubt)
            return False
        if share in (0, 1):
            # With one outcome only, the most extreme expert would win, which says nothing.
            return True

        earned, run = blend.score(self._layout, draft, rows, served, unit), 0.0
        if nothing_new and _positive_share(rows.sums[:, root]) in (0, 1):
            run = scalars.item(RUN)
            run = earned.root_surplus + (run if run * earned.root_surplus > 0 else 0.0)
        scalars[RUN] = run
        if abs(run) > _SURPRISE_LABELS:
            # The labels are sorted by outcome, so the scores so far are of the other outcome.
            _distrust(draft, 0, 1)
            return False
        blend.credit(draft, earned)
        scalars[SCORED] = scored + rows.size
        return True


def _positive_share(masses: Floats) -> float:
    counts, positives = np.add.reduce(masses, axis=1).tolist()
    return float(positives / counts) if counts else 0.0


def _distrust(draft: Draft, kept: float, doubt: float) -> None:
    """Keep only this share of what depends on the labels' order."""
    for faded in (draft.regrets, draft.variances, draft.counted):
        faded *= kept
    draft.scalars[SCORED] *= kept
    draft.scalars[DISPERSION] *= kept
    draft.scalars[DOUBT] = doubt


def _parts(draft: Draft, batch: Batch, elapsed: float) -> Iterator[tuple[Batch, float]]:
    """The rows, each part with the time that passes before it.

    A batch larger than all that was scored is replayed in order, so that the blend learns from it.
    """
    newer = None
    if batch.n_rows > max(draft.scalars.item(SCORED), _LEAST_PART_ROWS):
        if not draft.memories[COUNTS].any():
            elapsed = min(float(batch.ages.max()), NEVER)
        # What is no newer than the model's newest label cannot be replayed.
        newer = batch.ages < draft.scalars[NEWEST] + elapsed - checkpoints.TICK
    if newer is None or (n_parts := int(newer.sum()) // _LEAST_PART_ROWS) < 2:
        yield batch, elapsed
        return
    # Ties are shuffled, since rows of one time may be sorted by outcome.
    order = np.random.default_rng(0).permutation(np.flatnonzero(newer))
    order = order[np.argsort(-batch.ages[order], kind="stable")]
    times = -batch.ages[order]
    n_parts = min(n_parts, _MAX_PARTS)
    cuts = np.arange(1, n_parts) * len(order) // n_parts
    # A few rows of one time stay together, since they may be the summed outcomes of a slice.
    firsts = times.searchsorted(times[cuts])
    parts = np.split(order, np.where(cuts - firsts < _LEAST_PART_ROWS, firsts, cuts))
    if not newer.all():
        parts.insert(0, np.flatnonzero(~newer))
    for rows in parts:
        part = batch.take(rows)
        ahead = 0.0 if rows is parts[-1] else min(elapsed, float(part.ages.min()))
        yield part._replace(ages=part.ages - ahead), elapsed - ahead
        elapsed = ahead
    # No forecast was served the curves that the replay passed through.
    checkpoints.clear(draft)
