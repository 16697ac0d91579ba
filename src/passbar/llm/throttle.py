"""Backs a whole pool of requests off together when a server says so, and finds the pace that it allows.

After a pause, as many requests go at once as got through in the last burst. Further ones are spaced
by a gap that shrinks with each success, and widens when the server objects again.
"""

import asyncio
from collections.abc import Mapping
from time import monotonic, time

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 30.0
_FAST_GROWTH, _SLOW_GROWTH = 1.2, 1.001
_SLOWDOWN = 1.12
_UNPACED_GAP = 1e-4


class Throttle:
    def __init__(self) -> None:
        # A cycle runs from the end of one pause to the end of the next.
        self.cycle = 0
        self._cycle_began = monotonic()
        self._paused_until: float | None = None
        self._sent = self._refused = 0
        self._burst = self._burst_left = 0
        self._gap = self._refused_gap = self._next_at = 0.0
        self._growth = _FAST_GROWTH
        self._fruitless_cycles = 0
        self._last_accepted = monotonic()
        self._queue = asyncio.Lock()

    def admit_now(self) -> bool:
        """Count a request in, if the server has never objected or has long stopped."""
        if self._paused_until is None and self._gap < _UNPACED_GAP and not self._queue.locked():
            self._sent += 1
            return True
        return False

    async def admit(self) -> None:
        async with self._queue:
            while (wait := self._wait()) > 0:
                await asyncio.sleep(wait)
            self._sent += 1
            self._burst_left = max(0, self._burst_left - 1)
            self._next_at = max(self._next_at, monotonic() - self._gap / 2) + self._gap
            if self._sent <= self._burst:
                self._next_at = monotonic() + self._gap

    def accepted(self) -> None:
        self._last_accepted = monotonic()
        if self._sent > self._burst and self._paused_until is None:
            self._gap /= self._growth

    def refused(self, cycle: int, retry_after: float | None) -> None:
        """`cycle` is the one in which the request was admitted."""
        if cycle != self.cycle:
            return
        self._refused += 1
        backoff = min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2 ** min(self._fruitless_cycles, 10))
        wait = backoff if retry_after is None else max(retry_after, backoff / 10)
        self._paused_until = max(self._paused_until or 0, monotonic() + wait)

    def is_hopeless(self, patience: float) -> bool:
        return self._fruitless_cycles >= 3 and monotonic() - self._last_accepted > patience

    def _wait(self) -> float:
        now = monotonic()
        if self._paused_until is not None:
            if now < self._paused_until:
                return self._paused_until - now
            self._begin_cycle(now)
        return 0 if self._burst_left else self._next_at - now

    def _begin_cycle(self, now: float) -> None:
        accepted = self._sent - self._refused
        self._fruitless_cycles = 0 if accepted else self._fruitless_cycles + 1
        if not self._gap or accepted <= self._burst + 1:
            # The burst used up the allowance, so it is the measure of the rate.
            self._burst = max(1, accepted)
            self._gap = (now - self._cycle_began) / self._burst if accepted else self._gap
        elif self._refused_gap and self._gap > self._refused_gap * _SLOWDOWN**0.5:
            # Refused at a slower pace than last time: the pace is not the cause.
            self._gap, self._refused_gap, self._growth = self._refused_gap / 2, 0.0, _FAST_GROWTH
        else:
            self._refused_gap, self._gap, self._growth = self._gap, self._gap * _SLOWDOWN, _SLOW_GROWTH
        self.cycle += 1
        self._cycle_began, self._paused_until = now, None
        self._sent = self._refused = 0
        self._burst_left = self._burst


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks us to wait."""
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if value.replace(".", "", 1).isdecimal():
            return float(value) * unit
        if date := parsedate_tz(value):
            # Against the server's own clock where it gives one, since ours may differ.
            sent = parsedate_tz(headers.get("date", ""))
            return max(0.0, mktime_tz(date) - (mktime_tz(sent) if sent else time()))
    return None
