"""Times one call, and ends it at the timeout. Waiting that is not the callee's doing never counts."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from types import TracebackType

from passbar.errors import Trouble
from passbar.model import Source

_SWEEP_SECONDS = 0.05


class Clock:
    """`with timers.clock("agent") as clock:` raises Trouble from that source when time is up."""

    __slots__ = (
        "_expired", "_paused_at", "_pauses", "_source", "_started", "_task", "_timers",
        "delay", "excuse", "measured",
    )  # fmt: skip

    def __init__(self, timers: "Timers", source: Source) -> None:
        self._timers = timers
        self._source: Source = source
        self._pauses = 0
        self._paused_at = 0.0
        self._expired = False
        # Seconds as read closer to the callee, where it runs in this process.
        self.measured: float | None = None
        # Seconds for which other conversations held the event loop; `excuse` reads them so far.
        self.delay = 0.0
        self.excuse: Callable[[], float] | None = None

    def __enter__(self) -> "Clock":
        self._task = asyncio.current_task(self._timers.loop)
        self._timers.running.add(self)
        self._started = perf_counter()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._timers.running.discard(self)
        if self.measured is None:
            self.measured = perf_counter() - self._started
        if self._expired and self._task and self._task.uncancel() == 0:
            raise Trouble(
                self._source, f"the {self._source} timed out after {self._timers.limit:g}s"
            ) from None

    @property
    def ms(self) -> int:
        return round((self.measured or 0) * 1000)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out a wait, such as back-off, from both the latency and the timeout."""
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = perf_counter()
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._started += perf_counter() - self._paused_at

    def elapsed(self) -> float:
        return perf_counter() - self._started

    def rewind(self, elapsed: float) -> None:
        """Forget the time since it read `elapsed`, as after a request that was turned away."""
        self._started = perf_counter() - elapsed

    def expire_if_late(self, now: float) -> None:
        late_by = now - self._started - self._timers.limit
        if late_by < 0 or self._pauses or self._expired or (self.excuse and self.excuse() > late_by):
            return
        self._expired = True
        if self._task:
            self._task.cancel()


class Timers:
    """All running clocks. One periodic sweep costs far less than a timer for each call."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.running: set[Clock] = set()
        self.loop: asyncio.AbstractEventLoop | None = None

    def clock(self, source: Source) -> Clock:
        if self.loop is None:
            self.loop = asyncio.get_running_loop()
            self._sweep(self.loop)
        return Clock(self, source)

    def cancel_all(self) -> None:
        """End every running call, and each later one as it begins."""
        self.limit = 0

    def _sweep(self, loop: asyncio.AbstractEventLoop) -> None:
        now = perf_counter()
        for clock in list(self.running):
            clock.expire_if_late(now)
        loop.call_later(_SWEEP_SECONDS, self._sweep, loop)
