"""Errors as RFC 9457 problem documents."""

import time
from http import HTTPStatus
from typing import Any

import orjson
import structlog
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from calibrant import errors

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
_STATUS: dict[type, int] = {
    errors.Malformed: 400,
    errors.UnknownModel: 404,
    errors.Conflict: 409,
    errors.PreconditionFailed: 412,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.Unavailable: 503,
}
_HEADERS = {503: {"Retry-After": "1"}}
# RFC 9110's names, which Python has only from 3.13 on.
_PHRASES = {413: "Content Too Large", 422: "Unprocessable Content"}
_last_logged = -float("inf")


def phrase(status: int) -> str:
    return _PHRASES.get(status) or HTTPStatus(status).phrase


def problem(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # The first part of a location is only "query", "path" or "header".
        finding = error.errors()[0]
        error = errors.explain_finding(finding | {"loc": finding["loc"][1:]})
    elif isinstance(error, ClientDisconnect):
        error = errors.Malformed("the connection closed before the body ended")

    document: dict[str, Any] = {"type": "about:blank", "detail": str(error)}
    status = next((_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS), 500)
    headers: Any = _HEADERS.get(status)
    if isinstance(error, HTTPException):
        status, headers, document["detail"] = error.status_code, error.headers, error.detail
    elif status == 500:
        log.error("request failed", exc_info=error)
        document["detail"] = "Calibrant failed; its log has the cause."
    else:
        document["type"] = errors.problem_type(type(error))
    if isinstance(error, errors.InvalidInput):
        place = {"field": error.field, "row": error.row}
        document |= {name: value for name, value in place.items() if value is not None}
    if status == 503:
        _log_refusal(error)
    document |= {"title": phrase(status), "status": status}
    return Response(orjson.dumps(document), status, headers, MEDIA_TYPE)


def _log_refusal(error: Exception) -> None:
    """At most one a second, since an outage refuses every request."""
    global _last_logged
    if time.monotonic() - _last_logged > 1:
        _last_logged = time.monotonic()
        log.warning("request refused", cause=str(error))
