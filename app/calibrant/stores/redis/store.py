"""The store's contract on Redis: key names, redirections, and resending a commit until settled.

redis-py supplies connections, TLS and login. Its Sentinel and Cluster clients cannot put WAIT on a
commit's own connection, so routing is done here.
"""

import asyncio
import hashlib
import math
import time
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from typing import Any

import structlog
from redis.exceptions import (
    AskError,
    MovedError,
    NoScriptError,
    ReadOnlyError,
    ResponseError,
    TryAgainError,
)

from calibrant.errors import OutcomeUnknown, Unavailable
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
from calibrant.stores.redis import urls
from calibrant.stores.redis.link import Interrupted, pack
from calibrant.stores.redis.node import ASKING, Node, Uninspectable
from calibrant.stores.redis.topology import TAGS, Topology, bucket_of
from calibrant.stores.redis.urls import Address

log = structlog.get_logger()

_SCRIPT = (files(__package__) / "commit.lua").read_bytes()
_BY_SOURCE = ("EVAL", _SCRIPT)
_BY_DIGEST = ("EVALSHA", hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest())
_DAMAGED = Record(b"damaged", b"", b"")
_NAMES_PER_BUCKET = 16
_WATCH_SECONDS = 0.25
_RESEND_SECONDS = 0.02


class RedisStore:
    def __init__(self, url: str, options: StoreOptions) -> None:
        self._url = urls.parse(url)
        self._options = options
        self._topology = Topology(self._url, options.timeout_seconds)
        self._prefixes = [b"%b:{%b}:" % (options.key_prefix.encode(), tag) for tag in TAGS]
        self._owners: list[Address] = []
        self._nodes: dict[Address, Node] = {}
        self._floor = options.min_replicas or 0
        self._recall = lru_cache(maxsize=1024)(self._on_model)
        self._watcher: asyncio.Task[None] | None = None
        self.location = str(self._url)

    async def open(self) -> None:
        self._owners = await self._topology.discover()
        writable = True
        try:
            for address in set(self._owners):
                await self._node(address).connect()
        except Uninspectable as error:
            log.warning("store is read-only", cause=str(error))
            writable = False
        if self._options.min_replicas is None:
            for node in self._nodes.values():
                node.quorum.floor = min(node.quorum.online, 1)
                # A primary that appears later is held to the same standard.
                self._floor = max(self._floor, node.quorum.floor)
        await self._check_format(writable)
        if self._url.topology != "standalone":
            self._watcher = asyncio.create_task(self._watch())

    async def close(self) -> None:
        if self._watcher is not None:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        await self._topology.close()
        for node in list(self._nodes.values()):
            await node.close()

    async def reachable(self) -> float:
        one_of_each = {owner: bucket for bucket, owner in enumerate(self._owners)}.values()
        replies = await asyncio.gather(
            *(self._query(n, pack("EXISTS", self._prefixes[n] + b"models")) for n in one_of_each),
            return_exceptions=True,
        )
        return sum(isinstance(reply, int) for reply in replies) / len(replies)

    async def revision(self, name: str) -> bytes:
        revision: bytes | None = await self._query(*self._recall(name, "HGET", "revision"))
        # Only the whole record tells a model that is absent from one that is damaged.
        return revision or (await self.read(name)).revision

    async def read(self, name: str) -> Record:
        fields = await self._query(*self._on_model(name, "HMGET", "revision", "meta", "blobs"))
        if fields and not any(fields):
            return ABSENT
        return _record(*fields) if fields and fields[0] else _DAMAGED

    async def names(self, after: str) -> list[str]:
        span = (f"({after}", "+", "BYLEX", "LIMIT", 0, _NAMES_PER_BUCKET)
        pages = await asyncio.gather(
            *(
                self._query(bucket, pack("ZRANGE", prefix + b"models", *span))
                for bucket, prefix in enumerate(self._prefixes)
            )
        )
        if None in pages:
            raise Unavailable("an index of model names in Redis is not a sorted set")
        # Past the end of a full page, that bucket may hold names that were not fetched.
        end = min((page[-1] for page in pages if len(page) == _NAMES_PER_BUCKET), default=b"\xff")
        return sorted(name.decode() for page in pages for name in page if name <= end)

    async def commit(self, commit: Commit) -> Rejected | None:
        bucket = bucket_of(commit.name)
        arguments = self._arguments(commit, self._prefixes[bucket])
        script: tuple[str, str | bytes] = _BY_DIGEST
        deadline = time.monotonic() + self._options.commit_seconds
        maybe_applied = False
        while True:
            pause = _RESEND_SECONDS
            try:
                node = self._node(self._owners[bucket])
                reply = await node.writes.submit(pack(*script, *arguments))
            except Interrupted as error:
                maybe_applied, cause = True, str(error)
            except NoScriptError:
                script, cause, pause = _BY_SOURCE, "Redis has lost its scripts", 0
            except MovedError as error:
                self._owners[bucket] = self._redirection(error, bucket)
                cause = "this model has moved to another shard"
            except (AskError, TryAgainError, ReadOnlyError):
                cause = "Redis is moving this model to another node"
            except (Unavailable, ResponseError) as error:
                cause = _explain(error)
                if not maybe_applied:
                    raise Unavailable(f"{cause}. Nothing was stored.") from None
            else:
                if reply == b"applied":
                    return None
                # After a long stall the marker may have expired, and a rejection proves nothing.
                if reply != b"wait" and not (maybe_applied and time.monotonic() > deadline):
                    return _rejection(reply, commit)
                cause, pause = "other writers keep this model busy", PAUSE_SECONDS
            if time.monotonic() > deadline:
                if maybe_applied:
                    raise OutcomeUnknown(cause)
                raise Unavailable(f"{cause}. Nothing was stored.")
            await asyncio.sleep(pause)

    def _on_model(self, name: str, verb: str, *fields: str) -> tuple[int, bytes]:
        bucket = bucket_of(name)
        return bucket, pack(verb, self._prefixes[bucket] + b"model:" + name.encode(), *fields)

    def _arguments(self, commit: Commit, prefix: bytes) -> tuple[bytes | int, ...]:
        name = commit.name.encode()
        return (
            4 + len(commit.receipts),
            b"%bmodel:%b" % (prefix, name),
            b"%bmodels" % prefix,
            b"%bwriter:%b:%b" % (prefix, commit.writer, name),
            b"%bturn:%b" % (prefix, name),
            *[b"%bkey:%b" % (prefix, key) for key in commit.receipts],
            name,
            commit.expected,
            *commit.record,
            commit.writer,
            commit.token,
            commit.n_known_receipts,
            math.ceil(1000 * commit.reserve_seconds),
            math.ceil(1000 * (self._options.commit_seconds + 60)),
            math.ceil(1000 * self._options.receipt_seconds),
            *commit.receipts.values(),
        )

    async def _query(self, bucket: int, command: bytes) -> Any:
        """Run a read where its key is. A key of the wrong type gives None."""
        address, asking = self._owners[bucket], b""
        for _ in range(5):
            try:
                return await self._node(address).reads.submit(asking + command)
            except MovedError as error:
                address = self._owners[bucket] = self._redirection(error, bucket)
                asking = b""
            except AskError as error:
                address, asking = self._redirection(error, bucket), ASKING
            except ResponseError as error:
                if str(error).startswith("WRONGTYPE"):
                    return None
                raise Unavailable(_explain(error)) from None
        raise Unavailable("Redis keeps redirecting this model to another node")

    def _redirection(self, error: AskError, bucket: int) -> Address:
        if self._url.topology != "cluster":
            raise Unavailable("this Redis is a cluster node; use a redis+cluster:// URL")
        return Address(error.host or self._owners[bucket].host, error.port)

    def _node(self, address: Address) -> Node:
        node = self._nodes.get(address)
        if node is None:
            node = self._nodes[address] = Node(address, self._url, self._options, self._floor)
        return node

    async def _check_format(self, writable: bool) -> None:
        key = self._prefixes[0] + b"format"
        found = await self._query(0, pack("GET", key))
        if found is not None:
            refuse_newer(int(found), f"the store at {self.location}")
        elif writable:
            # A Redis that cannot be written now can still serve reads.
            with suppress(Unavailable):
                await self._query(0, pack("SET", key, FORMAT, "NX"))

    async def _watch(self) -> None:
        """A deposed primary goes on answering for a while, so errors alone come too late."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with suppress(Unavailable):
                self._owners = await self._topology.discover()
                for address in self._nodes.keys() - set(self._owners):
                    node = self._nodes[address]
                    if node.reads.idle and node.writes.idle:
                        await self._nodes.pop(address).close()


def _record(revision: bytes, meta: bytes | None, blobs: bytes | None) -> Record:
    return Record(revision, meta or b"", blobs or b"")


def _rejection(reply: list[Any], commit: Commit) -> Rejected:
    revision, fields, known = reply
    keys = list(commit.receipts)
    return Rejected(_record(revision, *fields), {keys[row]: value for row, value in known})


def _explain(error: Exception) -> str:
    return f"Redis refuses: {error}" if isinstance(error, ResponseError) else str(error)
