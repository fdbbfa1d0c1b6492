"""Which column holds what: the user's choices first, then the usual names."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from calibrant.errors import InvalidInput

# For each role, groups of names from the surest down. Two matches in one group are ambiguous.
USUAL_NAMES = {
    "probability": (
        "probability probabilities raw_probability predicted_probability",
        "prob proba p forecast y_prob y_proba y_score pred_proba predict_proba",
        "score prediction pred predicted y_pred",
    ),
    "outcome": (
        "outcome outcomes",
        "label y y_true actual target ground_truth",
        "result observed truth",
    ),
    "time": (
        "prediction_time prediction_times predicted_at forecast_time forecast_date scored_at",
        "timestamp datetime ts",
        "time date created_at event_time",
    ),
    "observed_at": (
        "observed_at observed_time observation_time label_time labeled_at labelled_at",
    ),
    "weight": ("weight weights sample_weight",),
}
REQUIRED = ("probability", "outcome")
_MOST_LISTED = 60


@dataclass(frozen=True)
class Reading:
    """How to read a file. A column left as None is found by name, and "" means that it has none."""

    probability: str | None = None
    outcome: str | None = None
    time: str | None = None
    observed_at: str | None = None
    weight: str | None = None
    percent: bool = False
    date_format: str | None = None
    skip_invalid: bool = False


def flag(role: str) -> str:
    return "--" + role.replace("_", "-")


def quote(text: str) -> str:
    """A file's text for a message: short, and with no control code for the terminal to obey."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def list_names(header: Sequence[str]) -> str:
    names = [quote(name.strip()) for name in header if name.strip()]
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def count_required(header: Sequence[str], reading: Reading) -> int:
    """How many of the forecast and the outcome this row names, which marks it as the header."""
    return sum(bool(_matches(header, role, getattr(reading, role))) for role in REQUIRED)


def find_columns(header: Sequence[str], reading: Reading) -> dict[str, int]:
    """The position of each role that the file has."""
    found: dict[str, int] = {}
    # Chosen columns go first, so that a usual name cannot claim one of them for another role.
    for role in sorted(USUAL_NAMES, key=lambda role: getattr(reading, role) is None):
        chosen = getattr(reading, role)
        matches = _matches(header, role, chosen)
        if chosen is None:
            matches = [position for position in matches if position not in found.values()]
        if len(matches) > 1:
            names = [header[position].strip() for position in matches]
            cure = f"choose with {flag(role)}" if len(set(names)) > 1 else "rename one of them"
            raise InvalidInput(
                f"{' and '.join(map(quote, names))} could each be the {role}; {cure}"
            )
        if matches and matches[0] in found.values():
            raise InvalidInput(f"{quote(chosen)} is named twice; give {flag(role)} another column")
        if matches:
            found[role] = matches[0]
        elif chosen or role in REQUIRED:
            raise _not_found(header, role, chosen)
    if "observed_at" in found and "time" not in found:
        raise _not_found(header, "time", None)
    return {role: found[role] for role in USUAL_NAMES if role in found}


def _matches(header: Sequence[str], role: str, chosen: str | None) -> list[int]:
    if chosen == "":
        return []
    exact = [position for position, name in enumerate(header) if name.strip() == chosen]
    if exact:
        return exact
    keys = [_key(name) for name in header]
    for names in [[chosen]] if chosen else map(str.split, USUAL_NAMES[role]):
        wanted = set(map(_key, names))
        if matches := [position for position, key in enumerate(keys) if key in wanted]:
            return matches
    return []


def _key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", name).casefold())


def _not_found(header: Sequence[str], role: str, chosen: str | None) -> InvalidInput:
    problem = f"no column is named {quote(chosen)}" if chosen else f"found no {role} column"
    cure = f"name it with {flag(role)}"
    if any("\ufffd" in name for name in header):
        cure += ", or save as CSV UTF-8"
    elif any(re.fullmatch(r"\s*\d*[.,]\d+\s*", name) for name in header):
        cure = "add a first row that names the columns"
    return InvalidInput(f"{problem}; {cure}. The file's columns are {list_names(header)}")
