"""Earlier sigmoids, kept so that a late label is scored against what its forecast was served.

Scoring it against today's would favour short memories, which by now have seen its neighbours.
"""

from calibrant.calibration.auto.evidence import Tally
from calibrant.calibration.auto.layout import DELAY, N_CHECKPOINTS, NEVER, NEWEST, Draft
from calibrant.calibration.labels import Floats

# Ages that differ by less than this many seconds are one time, but for rounding.
TICK = 1e-5
# Half-lives, in labels. The delay rises sooner than it falls, so that it covers most labels.
_RISING, _FALLING = 10, 150
# The checkpoints span this many delays. One that is younger than a label may stand in for what
# was served, up to this ratio of their ages.
_SPAN, _NEAR = 1.4, 8


def clear(draft: Draft) -> None:
    """A negative age marks a checkpoint as unused."""
    draft.checkpoints[:] = 0
    draft.checkpoints[:, 0] = -NEVER


def is_behind(draft: Draft, age: float) -> bool:
    """Whether forecasts of this age precede both the newest label and every checkpoint."""
    return age > max(draft.scalars.item(NEWEST) + TICK, *draft.checkpoints[:, 0].tolist())


def advance(draft: Draft, rows: Tally, elapsed: float) -> tuple[Floats, bool]:
    """Move the clock on. Returns the sigmoids that the rows were served, or else the current
    ones, and whether they are, on average, no newer than the newest so far."""
    scalars, checkpoints = draft.scalars, draft.checkpoints
    newest, delay = scalars.item(NEWEST), scalars.item(DELAY)
    empty = newest >= NEVER
    # Forecasts made at the very time of a label were not served with that label's help.
    since = elapsed - TICK if newest < TICK else elapsed
    newest = min(newest + elapsed, NEVER)
    checkpoints[:, 0] += elapsed
    ages = checkpoints[:, 0].tolist()

    served = draft.lines
    if rows.size:
        found = [i for i, age in enumerate(ages) if since < rows.mean_age <= age]
        if not found and rows.mean_age > since:
            # In a model's first days, the oldest is nearer to what was served than the current.
            found = [i for i, age in enumerate(ages) if age > rows.mean_age / _NEAR][-1:]
        if found:
            served = checkpoints[found[0], 1:].reshape(-1, 2).copy()
        half_life = _RISING if rows.mean_age > delay else _FALLING
        stays = 0.0 if empty else 2 ** (-rows.size / half_life)
        scalars[DELAY] = delay = delay * stays + rows.mean_age * (1 - stays)
    scalars[NEWEST] = min(newest, rows.youngest) if rows.size else newest

    if since > 0 and not empty and not 0 <= ages[0] < since + _SPAN * delay / (N_CHECKPOINTS - 1):
        checkpoints[1:] = checkpoints[:-1].copy()
        checkpoints[0, 0] = since
        checkpoints[0, 1:] = draft.lines.ravel()
    return served, rows.mean_age > newest - TICK
