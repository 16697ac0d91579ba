"""The pace that a pool finds, in simulated time, so that no result depends on the machine."""

import asyncio
import random

import pytest
from support import limiters
from support.limiters import Bucket, Window

from passbar.llm import throttle

REQUESTS, AT_ONCE = 500, 64


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._now = 1000.37
        super().__init__()
        self._selector.select = self._skip

    def time(self):
        return self._now

    def _skip(self, seconds):
        self._now += (seconds or 0) + 1e-5
        return []


class Stray:
    def __init__(self):
        self._random = random.Random(1)

    def allows(self):
        return self._random.random() > 0.1


async def seconds_and_refusals(limiter, retry_after, latency):
    loop, pool, refusals = asyncio.get_running_loop(), throttle.Throttle(), 0
    began, requests = loop.time(), iter(range(REQUESTS))

    async def is_accepted():
        if not pool.admit_now():
            await pool.admit()
        cycle = pool.cycle
        await asyncio.sleep(0.002)
        accepted = limiter.allows()
        await asyncio.sleep(0.002 + latency * accepted)
        pool.accepted() if accepted else pool.refused(cycle, retry_after)
        return accepted

    async def work():
        nonlocal refusals
        for _ in requests:
            while not await is_accepted():
                refusals += 1

    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    return loop.time() - began, refusals


@pytest.mark.parametrize("latency", [0, 0.2])
@pytest.mark.parametrize("retry_after", [1, None])
@pytest.mark.parametrize(
    "make", [lambda: Window(20, 1), lambda: Bucket(20, 20), lambda: Bucket(20, 5), Stray]
)
def test_twenty_a_second_is_kept_within_a_fifth_of_the_floor(make, retry_after, latency, monkeypatch):
    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        for module in (throttle, limiters):
            monkeypatch.setattr(module, "monotonic", runner.get_loop().time)
        seconds, refusals = runner.run(seconds_and_refusals(make(), retry_after, latency))
    assert seconds <= 1.2 * REQUESTS / 20
    assert refusals < (150 if retry_after else 600)
