"""Positions in a source, such as a Kafka partition, which tell a replayed row from a new one."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from calibrant.errors import InvalidInput

MAX_SOURCES = 1024
MAX_OFFSET = 2**63 - 1


def check_offsets(
    source: str | None, offsets: int | list[int] | None, n_rows: int
) -> Sequence[int]:
    """One offset a row, or none without a source."""
    if source is None or offsets is None:
        if source is not None or offsets is not None:
            raise InvalidInput("source and offsets go together; send both or neither")
        return ()
    if isinstance(offsets, int):
        offsets = [offsets]
    rows = range(offsets[0], offsets[0] + n_rows) if len(offsets) == 1 else offsets
    if len(rows) != n_rows:
        problem = f"has length {len(rows)}, but probabilities has length {n_rows}"
        raise InvalidInput(f"{problem}; send one a row, or only the first", "offsets")
    if rows[-1] > MAX_OFFSET:
        raise InvalidInput("must stay below 2^63", "offsets")
    if len(offsets) > 1 and (out_of_order := np.diff(offsets) <= 0).any():
        raise InvalidInput(
            "must be above the one before", "offsets", int(out_of_order.argmax()) + 1
        )
    return rows


def count_duplicates(stored: dict[str, int], source: str, offsets: Sequence[int]) -> int:
    """Offsets increase, so the rows that were seen before come first."""
    if source in stored:
        return bisect_right(offsets, stored[source])
    if len(stored) >= MAX_SOURCES:
        problem = f"this model has {MAX_SOURCES:,} sources already; reuse one for each partition"
        raise InvalidInput(problem, "source")
    return 0
