"""One primary: a pipeline of reads, and a pipeline of commits that ends in WAIT."""

from typing import Any

from redis.exceptions import ResponseError

from calibrant.batching import Batcher
from calibrant.errors import CalibrantError, Unavailable
from calibrant.stores.contract import StoreOptions
from calibrant.stores.redis.durability import Quorum, check_server, count_replicas, parse_info
from calibrant.stores.redis.link import Exchange, Interrupted, Link, pack
from calibrant.stores.redis.urls import Address, RedisUrl

# Put before a read whose key has already moved to this node.
ASKING = pack("ASKING")


class Uninspectable(CalibrantError):
    """This Redis user may not run INFO, so nothing shows that a write would be safe."""


class Node:
    """Reads have a connection of their own, so that they never queue behind WAIT."""

    def __init__(self, address: Address, url: RedisUrl, options: StoreOptions, floor: int) -> None:
        self._topology = url.topology
        self._options = options
        timeout = options.timeout_seconds
        self._reading = Link(address, url.connection(address), timeout)
        self._writing = Link(address, url.connection(address), timeout, self._admit)
        self.reads = Batcher(self._read_all)
        self.writes = Batcher(self._write_all)
        self.quorum = Quorum(floor, fixed=options.min_replicas is not None)

    async def connect(self) -> None:
        await self._reading.connect()
        await self._writing.connect()

    async def close(self) -> None:
        await self._reading.close()
        await self._writing.close()

    async def _admit(self, exchange: Exchange) -> None:
        (reply,) = await exchange(pack("INFO"), 1)
        if isinstance(reply, ResponseError):
            raise Uninspectable(f"this process only reads, since Redis refuses it INFO: {reply}")
        info = parse_info(reply)
        check_server(info, self._topology, self._options.allow_volatile)
        self.quorum.observe(count_replicas(info))

    async def _ask(self, link: Link, commands: bytes, n_replies: int) -> list[Any]:
        """For commands that change nothing. An idle connection may have been closed on us."""
        try:
            return await link.exchange(commands, n_replies)
        except Interrupted:
            pass
        try:
            return await link.exchange(commands, n_replies)
        except Interrupted as error:
            raise Unavailable(str(error)) from None

    async def _read_all(self, commands: list[bytes]) -> list[Any]:
        redirected = [row for row, command in enumerate(commands) if command.startswith(ASKING)]
        n_replies = len(commands) + len(redirected)
        replies = await self._ask(self._reading, b"".join(commands), n_replies)
        for row in redirected:
            del replies[row]
        return replies

    async def _write_all(self, commands: list[bytes]) -> list[Any]:
        quorum = self.quorum
        if quorum.due:
            (reply,) = await self._ask(self._writing, pack("INFO", "replication"), 1)
            if isinstance(reply, ResponseError):
                raise reply
            quorum.observe(count_replicas(parse_info(reply)))
        needed = quorum.needed
        if quorum.online < needed:
            raise Unavailable(self._shortfall(quorum.online, needed))
        if not needed:
            return await self._writing.exchange(b"".join(commands), len(commands))

        # WAIT covers only its own connection's writes, and on a timeout they stay applied.
        wait = pack("WAIT", needed, round(500 * self._options.timeout_seconds))
        *replies, acks = await self._writing.exchange(b"".join(commands) + wait, len(commands) + 1)
        if isinstance(acks, int) and acks >= needed:
            return replies
        cause = self._shortfall(acks, needed) if isinstance(acks, int) else f"WAIT failed: {acks}"
        return [Interrupted(cause) if reply == b"applied" else reply for reply in replies]

    def _shortfall(self, found: int, needed: int) -> str:
        return (
            f"Redis at {self._writing.address} has {found} of the {needed} replicas that must "
            "confirm a write; bring one back, or lower --min-replicas"
        )
