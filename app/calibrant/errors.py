"""Every error that Calibrant raises on purpose. Each message names the cause and the cure."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class CalibrantError(Exception):
    """The base of all the others."""


class InvalidInput(CalibrantError, ValueError):
    """The caller sent something wrong. `row` counts from 0."""

    def __init__(self, problem: str, field: str | None = None, row: int | None = None) -> None:
        place = field if row is None else f"{field}[{row}]"
        super().__init__(problem if field is None else f"{place}: {problem}")
        self.problem = problem
        self.field = field
        self.row = row


class Malformed(InvalidInput):
    """The input could not be parsed at all."""


class TooLarge(InvalidInput):
    """The input is past a stated limit."""


class UnknownModel(CalibrantError):
    """No model has this name."""


class Conflict(CalibrantError):
    """The request is well formed, but does not fit what the model holds."""


class PreconditionFailed(Conflict):
    """The model is not at the revision that the caller asked for."""


class DamagedRecord(Conflict):
    """What is stored for one model cannot be read. A restore overwrites it."""


class NewerFormat(Conflict):
    """A later release wrote this, so this one leaves it alone."""


class UnsafeConfiguration(CalibrantError):
    """Going on could lose labels or expose them."""


class Unavailable(CalibrantError):
    """Nothing was changed, and the same request may succeed later."""


class OutcomeUnknown(Unavailable):
    """A write may or may not be stored. A retry with the same key or offsets settles it."""


class AccessDenied(CalibrantError):
    """The server wants a token, or one with a wider scope."""


def problem_type(kind: type[Exception]) -> str:
    """The name of an error on the wire: urn:calibrant:unknown-model."""
    return "urn:calibrant:" + re.sub("(?<=.)(?=[A-Z])", "-", kind.__name__).lower()


def explain(error: "ValidationError") -> InvalidInput:
    """Reduce pydantic's report to one finding, without the input that it would echo."""
    findings = error.errors(include_url=False, include_input=False)
    # Each member of a union has a finding. One that got as far as a row says the most.
    rivals = [finding for finding in findings if finding["loc"][:1] == findings[0]["loc"][:1]]
    return explain_finding(max(reversed(rivals), key=lambda finding: len(finding["loc"])))


def explain_finding(first: Mapping[str, Any]) -> InvalidInput:
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InvalidInput):
        return cause
    if first["type"] == "json_invalid":
        return Malformed(f"not valid JSON: {cause}")
    field = ".".join(part[:64] for part in first["loc"] if part and isinstance(part, str))
    row = next((part for part in first["loc"] if isinstance(part, int)), None)
    problem = {
        "extra_forbidden": "unknown field; remove it or check its spelling",
        "missing": "is required",
        "value_error": str(cause),
    }.get(first["type"], first["msg"][0].lower() + first["msg"][1:])
    return InvalidInput(problem, field or None, row)
