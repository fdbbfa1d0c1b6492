"""Which primary holds which bucket of models.

A model's name picks one of 256 buckets, and all keys of a bucket have one hash tag. Each bucket has
its own index of names, so one script changes a model and the index together even on a Cluster, and
listing never scans the keyspace.
"""

import asyncio
import itertools
import zlib
from typing import Any

from redis.crc import key_slot
from redis.exceptions import ResponseError

from calibrant.errors import Unavailable
from calibrant.stores.redis.link import Link, pack
from calibrant.stores.redis.urls import Address, RedisUrl

N_BUCKETS = 256


def _spread_tags() -> list[bytes]:
    """The first number to hash into each run of 64 slots, so that shards get equal shares."""
    by_run: dict[int, bytes] = {}
    numbers = itertools.count()
    while len(by_run) < N_BUCKETS:
        tag = b"%d" % next(numbers)
        by_run.setdefault(key_slot(tag) // 64, tag)
    return list(by_run.values())


TAGS = _spread_tags()


def bucket_of(name: str) -> int:
    return zlib.crc32(name.encode()) % N_BUCKETS


class Topology:
    def __init__(self, url: RedisUrl, timeout_seconds: float) -> None:
        self._url = url
        self._timeout_seconds = timeout_seconds
        self._links: dict[Address, Link] = {}
        self._members: list[Address] = []
        self._slots = [key_slot(tag) for tag in TAGS]

    async def discover(self) -> list[Address]:
        """The owner of each bucket."""
        if self._url.topology == "sentinel":
            return [await self._ask_sentinels()] * N_BUCKETS
        if self._url.topology == "cluster":
            return await self._ask_cluster()
        return self._url.seeds * N_BUCKETS

    async def close(self) -> None:
        while self._links:
            await self._links.popitem()[1].close()

    async def _ask(self, address: Address, *commands: bytes) -> list[Any]:
        if address not in self._links:
            connection = self._url.connection(address, sentinel=self._url.topology == "sentinel")
            self._links[address] = Link(address, connection, self._timeout_seconds)
        replies = await self._links[address].exchange(b"".join(commands), len(commands))
        for reply in replies:
            if isinstance(reply, ResponseError):
                raise Unavailable(f"{address} does not answer as a {self._url.topology}: {reply}")
        return replies

    async def _ask_sentinels(self) -> Address:
        """Sentinels hear of a failover at different moments; the highest epoch is the latest."""
        answers = await asyncio.gather(
            *map(self._ask_sentinel, dict.fromkeys(self._url.seeds)), return_exceptions=True
        )
        views = [answer for answer in answers if not isinstance(answer, BaseException)]
        if not views:
            raise Unavailable(f"no Sentinel names the primary: {answers[0]}")
        return max(views)[1]

    async def _ask_sentinel(self, address: Address) -> tuple[int, Address]:
        service = self._url.sentinel_service
        # The first reply keeps the old address until a failover has ended; the second does not.
        details, (host, port) = await self._ask(
            address,
            pack("SENTINEL", "MASTER", service),
            pack("SENTINEL", "GET-MASTER-ADDR-BY-NAME", service),
        )
        epoch = int(details[details.index(b"config-epoch") + 1])
        return epoch, Address(host.decode(), int(port))

    async def _ask_cluster(self) -> list[Address]:
        failures = []
        for asked in dict.fromkeys(self._url.seeds + self._members):
            try:
                (ranges,) = await self._ask(asked, pack("CLUSTER", "SLOTS"))
                return await self._read_ranges(asked, ranges)
            except Unavailable as error:
                failures.append(error)
        raise failures[0]

    async def _read_ranges(self, asked: Address, ranges: list[Any]) -> list[Address]:
        owners: dict[int, Address] = {}
        members = []
        for first, last, *nodes in ranges:
            # An empty host means the one that was asked.
            shard = [
                Address((host or b"").decode() or asked.host, port) for host, port, *_ in nodes
            ]
            members += shard
            owners |= {slot: shard[0] for slot in self._slots if first <= slot <= last}
        if not owners.keys() >= set(self._slots):
            raise Unavailable(f"the cluster at {asked} does not cover every slot")
        self._members = members
        for gone in self._links.keys() - {*members, *self._url.seeds}:
            await self._links.pop(gone).close()
        return [owners[slot] for slot in self._slots]
