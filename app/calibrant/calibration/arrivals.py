"""How labels have been arriving: the few sums behind the warnings."""

from typing import NamedTuple

from calibrant.calibration.grid import dot, total
from calibrant.calibration.labels import Floats
from calibrant.calibration.memory import Batch

# Half-lives, in labels. The two outcomes' delays are compared over the same stretch of time,
# which the rarer outcome sets.
_RARER_HALF_LIFE = 200
_LATEST_HALF_LIFE = 20


class Arrivals(NamedTuple):
    """Counts and summed delays that fade as further labels come."""

    positives: float = 0.0
    negatives: float = 0.0
    positive_delay: float = 0.0
    negative_delay: float = 0.0
    # Positives since the last negative, and the negatives that their forecasts expected.
    run: float = 0.0
    run_doubt: float = 0.0
    latest: float = 0.0
    latest_delay: float = 0.0
    # How much of its weight each request's newest label still had.
    latest_kept: float = 0.0


def record_arrivals(before: Arrivals, batch: Batch, delays: Floats, kept: float) -> Arrivals:
    n_rows = batch.n_rows
    positives, delay = dot(batch.outcomes, batch.outcomes), total(delays)
    positive_delay = dot(delays, batch.outcomes)
    negatives = n_rows - positives
    rarer = positives if before.positives < before.negatives else negatives
    fade = 2 ** (-rarer / _RARER_HALF_LIFE)
    stays = 2 ** (-n_rows / _LATEST_HALF_LIFE)
    return Arrivals(
        before.positives * fade + positives,
        before.negatives * fade + negatives,
        before.positive_delay * fade + positive_delay,
        before.negative_delay * fade + max(delay - positive_delay, 0.0),
        0.0 if negatives else before.run + n_rows,
        0.0 if negatives else before.run_doubt + (n_rows - total(batch.probabilities)),
        before.latest * stays + (1 - stays),
        before.latest_delay * stays + (1 - stays) * delay / n_rows,
        before.latest_kept * stays + (1 - stays) * kept,
    )
