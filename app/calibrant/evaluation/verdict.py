"""The findings in plain sentences, for the terminal and the page alike."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from calibrant.evaluation.durations import write_duration
from calibrant.evaluation.findings import Findings
from calibrant.evaluation.scores import is_rare
from calibrant.evaluation.selection import OBJECTIVES, Result
from calibrant.evaluation.uncertainty import Interval

Kind = Literal["helps", "harms", "unclear", "none_fits", "cannot_judge"]

_NOTABLE_AUROC = 0.01
_COSTS = {
    "predict_ms": "{:.3g} ms to predict",
    "update_ms": "{:.3g} ms to update",
    "state_bytes": "{:,} bytes",
}
_HEADLINES: dict[Kind, str] = {
    "helps": "Calibrant would have helped: {score} {change:.1%} lower.",
    "harms": "Calibrant would have done harm: {score} {change:.1%} higher.",
    "unclear": "This log shows no clear gain from Calibrant.",
}


@dataclass(frozen=True)
class Verdict:
    """`kind` is about the best candidate that Calibrant can serve, against the raw forecasts."""

    kind: Kind
    headline: str
    details: list[str]


def judge(findings: Findings) -> Verdict:
    raw = findings.raw
    overall = (
        f"Over all {findings.n_rows:,} rows, the raw forecasts have Brier score "
        f"{raw['brier']:.6f} and log loss {raw['log_loss']:.6f}."
    )
    selected, servable = findings.selected, findings.best_servable
    if selected is None:
        least = _costs(findings, findings["raw"], list(findings.criteria.budgets))
        details = [f"Passing the raw forecasts through takes {least}."] if least else []
        if findings.criteria.brier_margin is not None:
            details.append("A candidate must also be within the Brier margin of the best of all.")
        return Verdict("none_fits", "No candidate fits the budgets.", [*details, overall])
    if findings.obstacle:
        headline = f"This log cannot be judged: {findings.obstacle}."
        return Verdict("cannot_judge", headline, [overall])
    details = [*_winner(findings, selected, servable), *_asides(findings, selected, servable)]
    if servable is None:
        headline = "None of Calibrant's methods fits the budgets."
        return Verdict("none_fits", headline, [*details, overall])

    score = proper_score(findings)
    interval = findings.interval(servable.name, score=score)
    before = getattr(findings["raw"].final, score)
    kind: Kind = "helps" if interval.high < 0 else "harms" if interval.low > 0 else "unclear"
    change = abs(interval.difference) / max(before, 1e-15)
    evidence = (
        f"In the final period, {_name(servable)} took the {OBJECTIVES[score]} from {before:.5f} to "
        f"{getattr(servable.final, score):.5f}; the change has a {_spread(interval)}."
    )
    if kind == "unclear":
        evidence += " An interval that holds zero does not show that the two are equal."
    headline = _HEADLINES[kind].format(score=OBJECTIVES[score], change=change)
    return Verdict(kind, headline, [evidence, *_blind_spots(findings, servable), *details, overall])


def proper_score(findings: Findings) -> str:
    """Binned error rewards vague forecasts, so it never decides whether something helped."""
    return "log_loss" if findings.criteria.objective == "log_loss" else "brier"


def cadence(findings: Findings) -> str | None:
    """What a user of the best servable candidate must know, if it forgets by the request."""
    servable = findings.best_servable
    if not (findings.comparison and servable and (servable.parameters or {}).get("decay", 1) < 1):
        return None
    size = findings.comparison.plan.batch_size
    return f"A decay model forgets once a request, so send its labels about {size:,} at a time."


def _winner(findings: Findings, selected: Result, servable: Result | None) -> list[str]:
    lowest = f"the lowest validation {OBJECTIVES[findings.criteria.objective]}"
    if findings.criteria.budgets:
        lowest += " within the budgets"
    if selected is servable:
        return [f"It is the selection: of {len(findings.candidates)} candidates, it had {lowest}."]
    if selected.family == "raw":
        return [f"The raw forecasts won the selection, with {lowest}."]
    rival = servable or findings["raw"]
    return [
        f"A reference won the selection: {_name(selected)} had {lowest}, and Calibrant cannot "
        f"serve it. In the final period it {_versus(findings, selected, rival)}."
    ]


def _asides(findings: Findings, selected: Result, servable: Result | None) -> list[str]:
    asides = []
    for result in dict.fromkeys(filter(None, (selected, servable))):
        if result.final and (broken := findings.criteria.exceeded(result.final)):
            costs = _costs(findings, result, broken)
            asides.append(f"In the final period, {_name(result)} broke its budget with {costs}.")
    assert findings.comparison
    maturity = findings.comparison.plan.maturity_seconds
    default = findings["auto"]
    if maturity:
        asides.append(
            "One outcome is reported much sooner than the other, so each of Calibrant's candidates "
            f"holds labels back for {write_duration(maturity)} (maturity_seconds)."
        )
    if servable and servable is not default and not findings.criteria.exceeded(default.validation):
        # A setting can win a short validation period by luck, so the default gets its own hearing.
        versus = (_versus(findings, default, other) for other in (findings["raw"], servable))
        asides.append(f"With no tuning, {_name(default)} {' and '.join(versus)}.")
    return asides


def _blind_spots(findings: Findings, servable: Result) -> list[str]:
    """What the Brier score alone would hide."""
    before, after = findings["raw"].final, servable.final
    if not (before and after and findings.comparison):
        return []
    sentences = []
    if before.auroc and after.auroc and after.auroc < before.auroc - _NOTABLE_AUROC:
        sentences.append(
            f"It ranks cases less well: AUROC fell from {before.auroc:.3f} to {after.auroc:.3f}."
        )
    if proper_score(findings) == "brier" and is_rare(findings.comparison.final.scored.outcomes):
        sentences.append(
            "One outcome is rare, so the objective log_loss suits this log better. "
            f"By log loss, it {_versus(findings, servable, findings['raw'], 'log_loss')}."
        )
    return sentences


def _versus(findings: Findings, result: Result, other: Result, score: str | None = None) -> str:
    interval = findings.interval(result.name, other.name, score or proper_score(findings))
    if interval.low <= 0 <= interval.high:
        relation = "could not be told from"
    else:
        relation = "did better than" if interval.high < 0 else "did worse than"
    method = other.family.split()[0]
    rival = {"raw": "the raw forecasts", "isotonic": "the chosen isotonic"}.get(method, method)
    return f"{relation} {rival} ({_spread(interval)})"


def _costs(findings: Findings, result: Result, costs: list[str]) -> str:
    measures, budgets = result.final or result.validation, findings.criteria.budgets
    return " and ".join(
        f"{_COSTS[cost].format(getattr(measures, cost))} (budget {budgets[cost]:,})"
        for cost in costs
    )


def _spread(interval: Interval) -> str:
    low, high = (
        np.format_float_positional(end, 2, fractional=False, sign=True, trim="-")
        for end in (interval.low, interval.high)
    )
    return f"95% interval of {low} to {high}"


def _name(result: Result) -> str:
    family, _, settings = result.name.partition(", ")
    return f"{family} ({settings})" if settings else family
