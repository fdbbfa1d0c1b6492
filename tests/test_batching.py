import asyncio

import pytest

from calibrant.batching import Batcher

pytestmark = pytest.mark.anyio


async def test_latecomers_share_the_next_round_and_outlive_one_who_gives_up():
    rounds, begun, gate = [], asyncio.Event(), asyncio.Event()

    async def run(items):
        rounds.append(items)
        begun.set()
        await gate.wait()
        return [KeyError(item) if item == "bad" else (item, len(rounds)) for item in items]

    batcher = Batcher(run)
    first = batcher.submit("a")
    await begun.wait()
    quitter, same, bad = map(batcher.submit, ("a", "a", "bad"))
    quitter.cancel()
    gate.set()
    assert (await first, await same) == (("a", 1), ("a", 2))
    with pytest.raises(KeyError):
        await bad
    assert rounds == [["a"], ["a", "bad"]]
    assert batcher.idle
