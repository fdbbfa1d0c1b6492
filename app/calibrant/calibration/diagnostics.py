"""What a person wants to know about a model: counters, scores, warnings and the curve."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import expit

from calibrant.calibration.memory import COUNTS
from calibrant.calibration.parameters import Parameters
from calibrant.calibration.prediction import Predictor
from calibrant.calibration.scores import Losses
from calibrant.calibration.state import State

_PLOTTED = np.unique(np.append(np.linspace(0, 1, 101), expit(np.linspace(-13.8, 13.8, 92))))


class Score(BaseModel):
    brier: float = Field(description="Mean squared error.")
    log_loss: float = Field(description="Mean negative log-likelihood.")


class Scores(BaseModel):
    """Each label is scored before it is learned, with its weight."""

    n_scored: int = Field(description="Labels behind these scores.")
    raw: Score
    calibrated: Score


class ModelWarning(BaseModel):
    code: str = Field(description="`uneven_labels`, `labels_too_late` or `clock_ahead`.")
    message: str = Field(description="What is probably wrong, and the cure.")


class Summary(BaseModel):
    parameters: Parameters
    n_updates: int = Field(description="Requests learned.")
    n_observations: int = Field(description="Labels received, less those retracted.")
    effective_observations: float = Field(
        description="The labels' weight after forgetting; for `auto`, in its leading memory."
    )
    waiting_observations: int = Field(description="Labels held back by `maturity_seconds`.")
    occupied_bins: int = Field(description="Bins that hold any weight.")
    state_bytes: int = Field(description="The size of the memories: 40 × n_bins + 8 each.")
    last_observed_at: float | None = Field(description="The model's clock.")
    label_delay_seconds: float | None = Field(
        description="The mean time from forecast to outcome, over the latest labels."
    )
    scores: Scores | None = Field(description="Over the model's life.")
    recent_scores: Scores | None = Field(description="With a half-life of 5,000 labels.")
    warnings: list[ModelWarning]


class Curve(BaseModel):
    """The answer at the model's clock, at points that suit a linear and a logarithmic axis."""

    probabilities: list[float]
    calibrated: list[float]


class Bins(BaseModel):
    """One memory; for `auto`, the one that carries the most weight."""

    edges: list[float]
    centers: list[float]
    counts: list[float]
    positives: list[float]
    fitted: list[float]


class Memory(BaseModel):
    half_life_seconds: float | None = Field(description="Null if it does not forget with time.")
    half_life_labels: float | None = Field(
        description="Set for the memories of `auto` that forget as further labels come."
    )
    weight: float = Field(description="Its share of the answer.")
    effective_observations: float = Field(description="The labels' weight after forgetting.")


class Description(Summary):
    curve: Curve
    bins: Bins
    memories: list[Memory]
    identity_weight: float | None = Field(
        description="The raw forecast's share of the answer; null for `isotonic`."
    )
    offsets: dict[str, int] = Field(description="The last offset learned from each source.")


def warnings(state: State) -> list[dict[str, str]]:
    found = []
    arrivals, parameters = state.arrivals, state.parameters
    if parameters.maturity_seconds is None and (sign := _unevenness(state)):
        cure = "set maturity_seconds to the longest delay"
        if parameters.decay is not None:
            cure = f"use a model with half_life_seconds, and {cure}"
        message = f"{sign}. Learning one outcome sooner than the other biases the model: {cure}."
        found.append({"code": "uneven_labels", "message": message})
    if arrivals.latest_kept < 0.02 * arrivals.latest:
        message = (
            "Labels have lost over 98% of their weight by the time they are learned. Use a "
            "half-life longer than their delay, or check prediction_times and observed_at."
        )
        found.append({"code": "labels_too_late", "message": message})
    return found


def summarize(state: State) -> Summary:
    return Summary(**_summary_fields(state))


def describe(state: State) -> Description:
    memories, method = state.learned.memories, state.method
    weights, identity_weight = method.shares(state.learned)
    arrays = (method.bins.points, *memories[:, _leading(state)])
    half_lives = [(seconds, None) for seconds in method.half_lives]
    counted = [(None, labels) for labels in method.half_lives_labels]
    rows = zip([*half_lives, *counted], weights, method.sizes(state.learned), strict=True)
    return Description(
        **_summary_fields(state),
        curve=Curve(
            probabilities=_PLOTTED.tolist(), calibrated=Predictor(state)(_PLOTTED).tolist()
        ),
        bins=Bins(**{name: a.tolist() for name, a in zip(Bins.model_fields, arrays, strict=True)}),
        memories=[
            Memory(
                half_life_seconds=seconds,
                half_life_labels=labels,
                weight=weight,
                effective_observations=size,
            )
            for (seconds, labels), weight, size in rows
        ],
        identity_weight=identity_weight,
        offsets=state.offsets,
    )


def _unevenness(state: State) -> str | None:
    seen = state.arrivals
    # A long run is no surprise if the forecasts were near 1, and real outcomes come in streaks.
    least_run, least_doubt = (200, 100) if seen.negatives else (20, 5)
    if seen.run >= least_run and seen.run_doubt >= least_doubt:
        return f"The last {seen.run:,.0f} labels were all positive"
    shortest = state.method.half_lives[0]
    if shortest and min(seen.positives, seen.negatives) >= 20:
        positive = seen.positive_delay / seen.positives
        negative = seen.negative_delay / seen.negatives
        if max(positive, negative) > 4 * min(positive, negative) + shortest / 8:
            return f"Positives arrive after {positive:,.0f} s and negatives after {negative:,.0f} s"
    return None


def _leading(state: State) -> int:
    """The memory with the most weight in the answer, passing over those that are nearly empty."""
    sizes = state.learned.memories[COUNTS].sum(axis=1)
    weights, _ = state.method.shares(state.learned)
    enough = min(100 * state.unit, 0.9 * sizes[-1])
    return int(np.where(sizes >= enough, weights[: len(sizes)], -1).argmax())


def _summary_fields(state: State) -> dict[str, Any]:
    _, n_memories, n_bins = state.learned.memories.shape
    counts = state.learned.memories[COUNTS, _leading(state)]
    arrivals = state.arrivals
    timed = state.parameters.decay is None and arrivals.latest
    return {
        "parameters": state.parameters,
        "n_updates": state.n_updates,
        "n_observations": state.n_observations,
        "effective_observations": float(counts.sum()),
        "waiting_observations": state.waiting.n_rows if state.waiting else 0,
        "occupied_bins": int(np.count_nonzero(counts)),
        "state_bytes": n_memories * (40 * n_bins + 8),
        "last_observed_at": state.last_observed_at,
        "label_delay_seconds": arrivals.latest_delay / arrivals.latest if timed else None,
        "scores": _scores(state.losses),
        "recent_scores": _scores(state.recent_losses),
        "warnings": warnings(state),
    }


def _scores(losses: Losses) -> Scores | None:
    if not (weight := losses.weight):
        return None
    return Scores(
        n_scored=round(losses.n_rows),
        raw=Score(brier=losses.raw_brier / weight, log_loss=losses.raw_log_loss / weight),
        calibrated=Score(
            brier=losses.calibrated_brier / weight, log_loss=losses.calibrated_log_loss / weight
        ),
    )
