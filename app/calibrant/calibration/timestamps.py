"""The caller's timestamps, as seconds since 1970."""

from datetime import datetime
from typing import Any

import numpy as np

from calibrant.errors import InvalidInput

Timestamp = float | str | datetime | np.datetime64

# 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
MAX_SECONDS = 1e11
NOT_SECONDS = "must be finite and below 1e11 seconds; divide milliseconds by 1000"
NOT_A_TIME = "must be seconds, or an RFC 3339 time with an offset, such as 2026-01-01T00:00:00Z"


def since_1970(times: Any) -> Any:
    """Seconds, from one NumPy time or an array of them. These have no offset, and mean UTC."""
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def to_seconds(time: Timestamp, field: str, row: int | None = None) -> float:
    if isinstance(time, str):
        try:
            time = datetime.fromisoformat(time.upper())
        except ValueError:
            raise InvalidInput(NOT_A_TIME, field, row) from None
    if isinstance(time, datetime):
        if time.tzinfo is None:
            raise InvalidInput(NOT_A_TIME, field, row)
        time = time.timestamp()
    elif isinstance(time, np.datetime64):
        time = float(since_1970(time))
    try:
        seconds = float(time)
    except (TypeError, OverflowError):
        raise InvalidInput(NOT_A_TIME, field, row) from None
    if not abs(seconds) < MAX_SECONDS:
        raise InvalidInput(NOT_SECONDS, field, row)
    return seconds
