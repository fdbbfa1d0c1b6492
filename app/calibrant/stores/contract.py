"""What every store does: keep opaque records, and replace one only if it has not changed."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from calibrant.errors import NewerFormat

# The layout of keys and tables. A record's own bytes carry another version.
FORMAT = 1
# How soon to ask again while another writer holds the turn or the lock.
PAUSE_SECONDS = 0.001


class Record(NamedTuple):
    revision: bytes
    meta: bytes
    blobs: bytes


ABSENT = Record(b"", b"", b"")


@dataclass(slots=True, eq=False)
class Commit:
    """Replace the record at revision `expected`, and store receipts, all or nothing."""

    name: str
    expected: bytes
    # ABSENT deletes. A record whose revision is `expected` leaves the stored one as it is.
    record: Record
    # A writer has one commit in flight for a model, and `token` tells a resent one from the next.
    # With no token, the commit is only checked.
    writer: bytes
    token: bytes
    # The receipts to look up. Each that has a value here is stored, and expires.
    receipts: dict[bytes, bytes] = field(default_factory=dict)
    # The commit is rejected unless exactly this many of them are there already.
    n_known_receipts: int = 0
    # If it is rejected, other writers wait up to this long for this one's next try.
    reserve_seconds: float = 0


class Rejected(NamedTuple):
    """What the store held instead of what a commit expected."""

    record: Record
    receipts: dict[bytes, bytes]


@dataclass(frozen=True)
class StoreOptions:
    key_prefix: str = "calibrant"
    receipt_seconds: float = 86_400
    timeout_seconds: float = 2
    min_replicas: int | None = None
    allow_volatile: bool = False

    @property
    def commit_seconds(self) -> float:
        """Long enough to resend a commit twice after a timeout."""
        return 2.5 * self.timeout_seconds


class Store(Protocol):
    """Every method raises Unavailable when the store cannot be used."""

    # Safe to show: it holds no password.
    location: str

    async def open(self) -> None:
        """Connect, and refuse a store that is unsafe or of a newer format."""

    async def close(self) -> None: ...

    async def reachable(self) -> float:
        """The share of the store that can be read now, from 0 to 1. This one does not raise."""

    async def revision(self, name: str) -> bytes:
        """The record's revision, as of no earlier than this call."""

    async def read(self, name: str) -> Record:
        """The record, as of no earlier than this call."""

    async def names(self, after: str) -> list[str]:
        """Some of the next names, in order and with no gap; none at the end."""

    async def commit(self, commit: Commit) -> Rejected | None:
        """None means applied once and durable. OutcomeUnknown means applied at most once."""


def refuse_newer(found: int, location: str) -> None:
    if found > FORMAT:
        raise NewerFormat(
            f"{location} has format {found}, and this release reads up to {FORMAT}; "
            "upgrade Calibrant. Nothing was changed."
        )
