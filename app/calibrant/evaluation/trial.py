"""One period of a log, on which candidates are measured."""

from dataclasses import dataclass, field

import numpy as np

from calibrant.calibration.labels import Floats
from calibrant.evaluation import scores
from calibrant.evaluation.candidates import Candidate, state_bytes
from calibrant.evaluation.replay import Log, replay, schedule

_CURVE_POINTS = 50


@dataclass(frozen=True)
class Measures:
    """Times are the 95th percentile of one call, and the size is that at the period's end."""

    brier: float
    log_loss: float
    binned_error: float
    auroc: float | None
    predict_ms: float
    update_ms: float
    state_bytes: int
    learning_curve: list[float] = field(repr=False)
    """The Brier score from the period's start up to each of its `curve_rows`."""


class Trial:
    """Replays the log from its first row to the end of `period`, and never sees a later one.

    A label that arrives after `deadline` is not scored.
    """

    def __init__(
        self,
        log: Log,
        period: range,
        batch_size: int,
        restarts: tuple[int, ...] = (),
        deadline: float = np.inf,
    ) -> None:
        self.period = period
        self._log = log.take(slice(period.stop))
        self._batching = batch_size, (*restarts, period.start)
        self.scored = scored = self._log.take(slice(period.start, None))
        self.weights = np.ones(len(scored)) if scored.weights is None else scored.weights
        if scored.observed_times is not None:
            self.weights = self.weights * (scored.observed_times <= deadline)

        steps = list(schedule(self._log, *self._batching))
        before = [len(step.revealed) for step in steps if step.rows.start < period.start]
        self._n_known = sum(before)
        self._first_predict, self._first_update = len(before), np.count_nonzero(before)
        stops = np.ceil(np.linspace(0, len(scored), _CURVE_POINTS + 1)[1:]).astype(np.intp)
        self._curve_weights = self.weights.cumsum()
        self._curve_stops = np.unique(stops[self._curve_weights[stops - 1] > 0])

    @property
    def curve_rows(self) -> list[int]:
        return [self.period.start + int(stop) for stop in self._curve_stops]

    def run(self, candidate: Candidate) -> tuple[Measures, Floats]:
        """The candidate's measures, and its answer for each row of the period."""
        model = candidate.build(self._n_known)
        replayed = replay(model, self._log, *self._batching)
        calibrated = replayed.calibrated[self.period.start :].copy()
        rows = calibrated, self.scored.outcomes, self.weights
        errors = (self.weights * np.square(calibrated - self.scored.outcomes)).cumsum()
        last = self._curve_stops - 1
        measures = Measures(
            **scores.mean_losses(*rows),
            binned_error=scores.binned_error(*rows),
            auroc=scores.auroc(*rows),
            predict_ms=_p95_ms(replayed.predict_seconds[self._first_predict :]),
            update_ms=_p95_ms(replayed.update_seconds[self._first_update :]),
            state_bytes=state_bytes(model),
            learning_curve=(errors[last] / self._curve_weights[last]).tolist(),
        )
        return measures, calibrated


def _p95_ms(seconds: Floats) -> float:
    return 1000 * float(np.quantile(seconds, 0.95)) if len(seconds) else 0.0
