"""How a log is divided: a warm-up, a validation period to choose on, a final one to score on."""

from dataclasses import dataclass

import numpy as np

from calibrant.errors import InvalidInput
from calibrant.evaluation.durations import round_up, write_duration
from calibrant.evaluation.replay import Log

LEAST_ROWS = 200
_LEAST_PERIOD_ROWS = 30
_LEAST_OF_EACH_OUTCOME = 5


class CannotJudge(Exception):
    """The log is sound, but a comparison on it would mean nothing. The message says why."""


@dataclass(frozen=True)
class Plan:
    """Periods are ranges of rows. The rows between the two wait out the labels' delay."""

    batch_size: int
    validation: range
    final: range
    maturity_seconds: float | None
    """Set if one outcome is reported sooner than the other."""


def default_batch_size(n_rows: int) -> int:
    return max(5, n_rows // 200)


def make_plan(log: Log, batch_size: int, splits: tuple[int, int] | None = None) -> Plan:
    """No outcome after the validation period has any say in the plan."""
    n_rows, times = len(log), log.times
    if splits is not None and not 0 < splits[0] < splits[1] < n_rows:
        raise InvalidInput(f"must be two rising row numbers from 1 to {n_rows - 1:,}", "splits")
    if n_rows > 1 and times[0] == times[-1]:
        raise CannotJudge("all rows share one time, so there are no earlier labels to learn from")
    if n_rows < LEAST_ROWS:
        raise CannotJudge(f"a comparison needs {LEAST_ROWS} rows, and it has {n_rows}")

    middle = splits[1] if splits else _middle(log)
    early = log.take(slice(middle))
    _require_both_outcomes(early)
    delay = longest_delay(early)
    informed = _first_to_know(log, 0, delay)
    validation = range(splits[0] if splits else informed + (middle - informed) * 2 // 5, middle)
    # When the log was saved, its last forecasts had only their quicker outcomes: a biased sample.
    end = n_rows
    if log.observed_times is not None:
        end = int((times + delay).searchsorted(log.observed_times.max() + 1e-3, "right"))
    final = range(_first_to_know(log, middle - 1, delay), end)
    if not final or (not splits and min(len(validation), len(final)) < _LEAST_PERIOD_ROWS):
        if not delay:
            raise CannotJudge("too few rows have an earlier time with labels to learn from")
        raise CannotJudge(
            f"it spans {write_duration(times[-1] - times[0])} and labels take up to "
            f"{write_duration(delay)}, so too few arrive in time to choose and then to score"
        )
    return Plan(batch_size, validation, final, needed_maturity(early))


def longest_delay(log: Log) -> float:
    """The delay within which 99% of each outcome arrive. A few stragglers must not set it."""
    if log.observed_times is None:
        return 0.0
    delays = log.observed_times - log.times
    groups = (delays[log.outcomes == outcome] for outcome in (0, 1))
    return max(float(np.quantile(each, 0.99, method="higher")) for each in groups if len(each))


def needed_maturity(log: Log) -> float | None:
    """How long to hold labels back, if one outcome takes over twice as long as the other."""
    if log.observed_times is None or not 20 <= log.outcomes.sum() <= len(log) - 20:
        return None
    delays = log.observed_times - log.times
    quicker, slower = sorted(delays[log.outcomes == outcome].mean() for outcome in (0, 1))
    return round_up(longest_delay(log)) if slower > 2 * quicker + 60 else None


def _middle(log: Log) -> int:
    """The change of time that is nearest to the middle row."""
    half = len(log) // 2
    changes = np.flatnonzero(np.diff(log.times)) + 1
    return int(changes[np.abs(changes - half).argmin()])


def _first_to_know(log: Log, row: int, delay: float) -> int:
    """The first row that is forecast once the label of `row` is known."""
    time = log.times[row]
    return int(max(log.times.searchsorted(time, "right"), log.times.searchsorted(time + delay)))


def _require_both_outcomes(early: Log) -> None:
    n_positive = int(early.outcomes.sum())
    fewest, kind = min((n_positive, "positive"), (len(early) - n_positive, "negative"))
    if fewest < _LEAST_OF_EACH_OUTCOME:
        raise CannotJudge(
            f"choosing needs {_LEAST_OF_EACH_OUTCOME} {kind} outcomes in the first "
            f"{len(early):,} rows, and they hold {fewest or 'none'}"
        )
