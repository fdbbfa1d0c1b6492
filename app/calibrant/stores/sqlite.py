"""The default store: one SQLite file, shared by the workers of one machine.

Statements take microseconds and run inline. Only COMMIT, which waits for the disk, runs on a
thread; a thread would otherwise queue for the GIL after every statement.
"""

import asyncio
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Literal

import orjson

from calibrant.batching import Batcher
from calibrant.errors import InvalidInput, OutcomeUnknown, Unavailable
from calibrant.stores.contract import (
    ABSENT,
    FORMAT,
    PAUSE_SECONDS,
    Commit,
    Record,
    Rejected,
    StoreOptions,
    refuse_newer,
)

_APPLICATION_ID = int.from_bytes(b"Clbr")
_SCHEMA = (
    "CREATE TABLE models (name TEXT PRIMARY KEY, revision BLOB, meta BLOB, blobs BLOB)",
    "CREATE TABLE receipts (key BLOB PRIMARY KEY, value BLOB, expires_at REAL) WITHOUT ROWID",
    "CREATE INDEX receipts_by_expiry ON receipts (expires_at)",
    "CREATE TABLE turns (name TEXT PRIMARY KEY, writer BLOB, expires_at REAL) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
# The casts make a row that someone has edited a damaged record, not a crash.
_REVISION = "coalesce(nullif(CAST(revision AS BLOB), x''), CAST('damaged' AS BLOB))"
_SELECT_REVISION = f"SELECT {_REVISION} FROM models WHERE name = ?"
_SELECT_REVISIONS = (
    f"SELECT name, {_REVISION} FROM json_each(?) CROSS JOIN models ON models.name = value"
)
_SELECT_RECORD = (
    f"SELECT {_REVISION}, coalesce(CAST(meta AS BLOB), x''), coalesce(CAST(blobs AS BLOB), x'') "
    "FROM models WHERE name = ?"
)
_UPSERT = (
    "INSERT INTO models VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
    "SET revision = excluded.revision, meta = excluded.meta, blobs = excluded.blobs"
)
_PURGE = (
    "DELETE FROM receipts WHERE key IN (SELECT key FROM receipts WHERE expires_at <= ? LIMIT ?)"
)

_Verdict = Rejected | Literal["wait"] | None


class SqliteStore:
    def __init__(self, url: str, options: StoreOptions) -> None:
        path = url.removeprefix("sqlite:///")
        if path in (url, "", ":memory:"):
            problem = "name a file: sqlite:///relative.db or sqlite:////absolute.db"
            raise InvalidInput(problem, "store")
        self._path = Path(path).expanduser().resolve()
        self._options = options
        self._resources = ExitStack()
        self.location = str(self._path)

    async def open(self) -> None:
        self._revisions = Batcher(self._read_revisions)
        self._commits = Batcher(self._commit_all)
        if self._path.exists() and not os.access(self._path, os.W_OK):
            raise Unavailable(f"cannot write {self.location}; check its owner and permissions")
        try:
            self._reader = self._connect(timeout_seconds=self._options.timeout_seconds)
            self._writer = self._connect(timeout_seconds=0)
            await self._prepare()
        except sqlite3.Error as error:
            cure = "check that its folder exists and is writable"
            raise Unavailable(f"cannot open {self.location}: {error}; {cure}") from None
        self._inodes = self._find_inodes()
        self._disk = self._resources.enter_context(ThreadPoolExecutor(1))

    async def close(self) -> None:
        await self._commits.drain()
        self._resources.close()

    async def reachable(self) -> float:
        try:
            self._check_in_place()
            self._select("SELECT 1 FROM models LIMIT 1")
        except Unavailable:
            return 0
        return 1

    async def revision(self, name: str) -> bytes:
        return await self._revisions.submit(name)

    async def read(self, name: str) -> Record:
        rows = self._select(_SELECT_RECORD, name)
        return Record(*rows[0]) if rows else ABSENT

    async def names(self, after: str) -> list[str]:
        query = "SELECT name FROM models WHERE name > ? ORDER BY name LIMIT 1000"
        return [name for (name,) in self._select(query, after)]

    async def commit(self, commit: Commit) -> Rejected | None:
        deadline = time.monotonic() + self._options.commit_seconds
        while (verdict := await self._commits.submit(commit)) == "wait":
            if time.monotonic() > deadline:
                raise Unavailable("other writers keep this model busy; retry")
            await asyncio.sleep(PAUSE_SECONDS)
        return verdict

    def _find_inodes(self) -> list[int]:
        with suppress(OSError):
            return [Path(self.location + end).stat().st_ino for end in ("", "-wal")]
        return []

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a removed file, which vanishes with this process."""
        if self._find_inodes() != self._inodes:
            raise Unavailable(
                f"{self.location} or its -wal file was removed or replaced; run `calibrant backup` "
                "while this server still has it open, then restart. Nothing was stored."
            )

    def _connect(self, timeout_seconds: float) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=timeout_seconds, isolation_level=None, check_same_thread=False
        )
        return self._resources.enter_context(closing(connection))

    async def _prepare(self) -> None:
        # Looked at before anything is written, so that a file that is refused stays as it was.
        self._is_ours(self._reader)
        await self._when_unlocked("PRAGMA journal_mode = WAL")
        await self._when_unlocked("PRAGMA synchronous = FULL")
        await self._when_unlocked("PRAGMA fullfsync = ON")
        await self._when_unlocked("BEGIN IMMEDIATE")
        with self._writer:
            # Another worker may have won the race to create the tables.
            if not self._is_ours(self._writer):
                for statement in _SCHEMA:
                    self._writer.execute(statement)

    def _is_ours(self, connection: sqlite3.Connection) -> bool:
        application, version, n_tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if n_tables and application != _APPLICATION_ID:
            problem = f"{self.location} is another program's database; name a new file"
            raise InvalidInput(problem, "store")
        refuse_newer(version, self.location)
        return bool(n_tables)

    async def _when_unlocked(self, statement: str) -> None:
        """SQLite's own busy handler would block the event loop, and back off for too long."""
        deadline = time.monotonic() + self._options.commit_seconds
        while True:
            try:
                self._writer.execute(statement).close()
                return
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not busy or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(PAUSE_SECONDS)

    def _select(self, query: str, *values: object) -> list[Any]:
        try:
            return self._reader.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise Unavailable(f"SQLite cannot read: {error}") from None

    async def _read_revisions(self, names: list[str]) -> list[bytes]:
        # One statement, since each takes and drops a file lock.
        found = dict(self._select(_SELECT_REVISIONS, orjson.dumps(names).decode()))
        return [found.get(name, ABSENT.revision) for name in names]

    async def _commit_all(self, commits: list[Commit]) -> list[_Verdict]:
        self._check_in_place()
        try:
            await self._when_unlocked("BEGIN IMMEDIATE")
            now = time.time()
            verdicts = [self._apply(commit, now) for commit in commits]
            # More than were added, so that a backlog shrinks without one long pause.
            n_added = sum(len(commit.receipts) for commit in commits)
            self._writer.execute(_PURGE, (now, n_added + 16))
            await asyncio.get_running_loop().run_in_executor(self._disk, self._writer.commit)
        except sqlite3.Error as error:
            if "FSYNC" in error.sqlite_errorname:
                raise OutcomeUnknown(f"SQLite could not sync its file: {error}") from None
            raise Unavailable(f"SQLite cannot write: {error}. Nothing was stored.") from None
        finally:
            self._writer.rollback()
        return verdicts

    def _apply(self, commit: Commit, now: float) -> _Verdict:
        execute = self._writer.execute
        name, record = commit.name, commit.record
        turn = execute("SELECT writer, expires_at FROM turns WHERE name = ?", (name,)).fetchone()
        if turn and turn[0] != commit.writer and turn[1] > now:
            return "wait"

        (revision,) = execute(_SELECT_REVISION, (name,)).fetchone() or (ABSENT.revision,)
        lookup = "SELECT key, value FROM receipts WHERE key = ? AND expires_at > ?"
        known = dict(row for key in commit.receipts for row in execute(lookup, (key, now)))
        if revision != commit.expected or len(known) != commit.n_known_receipts:
            if commit.reserve_seconds:
                until = now + commit.reserve_seconds
                execute("REPLACE INTO turns VALUES (?, ?, ?)", (name, commit.writer, until))
            row = execute(_SELECT_RECORD, (name,)).fetchone()
            return Rejected(Record(*row) if row else ABSENT, known)

        if turn:
            execute("DELETE FROM turns WHERE name = ?", (name,))
        if not commit.token:
            return None
        if not record.revision:
            execute("DELETE FROM models WHERE name = ?", (name,))
        elif record.revision != revision:
            execute(_UPSERT, (name, *record))
        until = now + self._options.receipt_seconds
        self._writer.executemany(
            "REPLACE INTO receipts VALUES (?, ?, ?)",
            [(key, value, until) for key, value in commit.receipts.items() if value],
        )
        return None
