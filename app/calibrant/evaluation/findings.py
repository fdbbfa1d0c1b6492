"""The outcome of an evaluation, which can be asked for other choices."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from calibrant.calibration.labels import Floats
from calibrant.errors import InvalidInput
from calibrant.evaluation import scores
from calibrant.evaluation.candidates import Candidate
from calibrant.evaluation.plan import Plan
from calibrant.evaluation.selection import COSTS, Criteria, Result, pareto_frontier
from calibrant.evaluation.trial import Trial
from calibrant.evaluation.uncertainty import Bootstrap, Interval


@dataclass(frozen=True)
class Source:
    """Where the rows came from, and how they were read."""

    name: str
    sha256: str
    timed: bool
    notes: list[str]


@dataclass(frozen=True)
class Comparison:
    """The two periods of a log that is long enough to judge."""

    plan: Plan
    validation: Trial
    final: Trial
    block_size: int
    candidates: dict[str, Candidate]
    _calibrated: dict[str, Floats] = field(default_factory=dict)

    def finish(self, result: Result) -> Floats:
        """Score a candidate on the final period, once, and return its answers there."""
        if result.name not in self._calibrated:
            result.final, self._calibrated[result.name] = self.final.run(
                self.candidates[result.name]
            )
        return self._calibrated[result.name]

    def intervals(self, result: Result, other: Result) -> dict[str, Interval]:
        """The first one's Brier score and log loss minus the other's, in the final period."""
        outcomes = self.final.scored.outcomes
        ours, theirs = (scores.row_losses(self.finish(r), outcomes) for r in (result, other))
        return {name: self._bootstrap.interval(ours[name] - theirs[name]) for name in ours}

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.final.weights, self.block_size)


@dataclass(frozen=True, repr=False)
class Findings:
    """If the log cannot be judged, `obstacle` says why, and raw is the only candidate."""

    source: Source
    n_rows: int
    raw: dict[str, float]
    """The raw forecasts' `brier` and `log_loss` over all the rows."""
    candidates: list[Result]
    criteria: Criteria
    comparison: Comparison | None = None
    obstacle: str | None = None

    def __getitem__(self, name: str) -> Result:
        for result in self.candidates:
            if result.name == name:
                return result
        raise KeyError(name)

    @property
    def selected(self) -> Result | None:
        return self.select()

    @property
    def best_servable(self) -> Result | None:
        return self.select(servable=True)

    def select(self, *, servable: bool = False, **criteria: Any) -> Result | None:
        """The lowest validation error within the budgets, or None if nothing fits.

        It takes `objective`, `max_predict_ms`, `max_update_ms`, `max_state_bytes` and
        `brier_margin`; one left out stays as it was given to `evaluate`. With `servable`, only
        Calibrant's own methods compete.
        """
        fitting = replace(self.criteria, **criteria).fitting(self.candidates)
        best = next((result for result in fitting if result.parameters or not servable), None)
        if best and self.comparison:
            self.comparison.finish(best)
        return best

    def pareto_frontier(self, objective: str | None = None) -> list[Result]:
        """The candidates that no other beats on error, both times and size at once."""
        criteria = Criteria(objective or self.criteria.objective)
        return criteria.rank(pareto_frontier(self.candidates, (criteria.objective, *COSTS)))

    def finalists(self) -> list[Result]:
        """Each family's best, from within the budgets if it has one there; in order of error."""
        best: dict[str, Result] = {}
        for result in self._preferred():
            best.setdefault(result.family, result)
        return self.criteria.rank(list(best.values()))

    def highlights(self) -> list[Result]:
        """Raw, Calibrant's best, `auto` and the best reference, which include the selection."""
        if self.comparison is None:
            return self.candidates
        reference = next(r for r in self._preferred() if not r.parameters and r.family != "raw")
        wanted = (self["raw"], self.best_servable, self["auto"], reference)
        return list(dict.fromkeys(filter(None, wanted)))

    def interval(self, name: str, against: str = "raw", score: str = "brier") -> Interval:
        """The paired difference in `brier` or `log_loss` over the final period."""
        return self._judged().intervals(self[name], self[against])[score]

    def calibrated(self, name: str) -> Floats:
        """A candidate's answer for each row of the final period."""
        return self._judged().finish(self[name])

    def describe(self, result: Result) -> dict[str, Any]:
        document = asdict(result) | {"against_raw": None, "over_budget_in_final": None}
        if result.final and self.comparison:
            intervals = self.comparison.intervals(result, self["raw"])
            document["against_raw"] = {name: asdict(each) for name, each in intervals.items()}
            document["over_budget_in_final"] = self.criteria.exceeded(result.final)
        return document

    def _preferred(self) -> list[Result]:
        """Those that fit, best first, and after them all."""
        return self.criteria.fitting(self.candidates) + self.criteria.rank(self.candidates)

    def _judged(self) -> Comparison:
        if self.comparison is None:
            raise InvalidInput(f"this log cannot be judged: {self.obstacle}")
        return self.comparison
