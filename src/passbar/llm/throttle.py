"""Backs a whole pool of requests off together when a server says so, and finds the pace that it allows.

After a pause, as many requests go at once as got through in the first burst. Further ones are spaced
ever closer until the server objects again, which measures its rate; the pool then stays just under it.
When a refusal contradicts what was learnt, that is forgotten, so stray refusals don't slow the pool.
"""

import asyncio
from collections import deque
from collections.abc import Mapping
from time import monotonic, time

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.05, 30.0
# Of the time for which the server has been refusing.
_BACKOFF_SHARE = 0.15
# While it keeps refusing, one request goes ahead of the burst by this much.
_PROBE_LEAD = 0.02
_SEARCHING, _CREEPING = 1.2, 1.0003
_MARGIN = 1.04
_ENOUGH_TO_MEASURE = 20


class Throttle:
    def __init__(self) -> None:
        # A cycle runs from the end of one pause to the end of the next.
        self.cycle = 0
        self._began = self._refused_at = self._last_accepted = monotonic()
        self._paused_until: float | None = None
        self._sent = self._refused = self._burst = 0
        # Seconds between requests: now, and at the measured rate. Zero when not known.
        self._gap = self._measured_gap = 0.0
        self._next_at = 0.0
        self._spaced_at: deque[float] = deque(maxlen=64)
        self._fruitless_cycles = 0
        # How long the server has been refusing, and how long it did last time.
        self._shut_since = self._shut_for = 0.0
        self._queue = asyncio.Lock()

    def admit_now(self) -> bool:
        """Count a request in, if nothing holds requests back."""
        if self._paused_until is None and not self._gap and not self._queue.locked():
            self._sent += 1
            return True
        return False

    async def admit(self) -> None:
        async with self._queue:
            while (wait := self._wait()) > 0:
                await asyncio.sleep(wait)
            self._sent += 1
            now = monotonic()
            if self._sent > self._burst:
                self._spaced_at.append(now)
                self._gap /= _SEARCHING if not self._measured_gap else _CREEPING ** (1 + self._sent / 100)
                # A late wake-up is made up for, so that timers' slack does not lower the rate.
                now = max(self._next_at, now - self._gap)
            self._next_at = now + self._gap

    def accepted(self) -> None:
        self._last_accepted = monotonic()

    def refused(self, cycle: int, retry_after: float | None) -> None:
        """`cycle` is the one in which the request was admitted."""
        if cycle != self.cycle:
            return
        now = monotonic()
        if not self._refused:
            self._refused_at = now
        self._refused += 1
        shut = now - self._shut_since if self._fruitless_cycles else 0
        backoff = min(_LONGEST_BACKOFF, max(_FIRST_BACKOFF, shut * _BACKOFF_SHARE))
        wait = backoff if self._fruitless_cycles else max(backoff, 0.8 * self._shut_for)
        wait = wait if retry_after is None else max(retry_after, backoff / 4)
        self._paused_until = max(self._paused_until or 0, now + wait)

    def is_hopeless(self, patience: float) -> bool:
        return self._fruitless_cycles >= 3 and monotonic() - self._last_accepted > patience

    def _wait(self) -> float:
        now = monotonic()
        if self._paused_until is not None:
            if now < self._paused_until:
                return self._paused_until - now
            self._end_cycle(now)
        if self._fruitless_cycles and self._sent == 1 and now < self._began + _PROBE_LEAD:
            return self._began + _PROBE_LEAD - now
        return 0 if self._sent < self._burst else self._next_at - now

    def _end_cycle(self, now: float) -> None:
        if accepted := self._sent - self._refused:
            self._shut_for = min(_LONGEST_BACKOFF, self._began - self._shut_since) if self.cycle else 0
            self._shut_since, self._fruitless_cycles = self._refused_at, 0
            self._learn(accepted, now)
        else:
            self._shut_since = self._shut_since or self._refused_at
            self._fruitless_cycles += 1
        self.cycle += 1
        self._began, self._paused_until = now, None
        self._sent = self._refused = 0
        self._spaced_at.clear()

    def _learn(self, accepted: int, now: float) -> None:
        spaced, achieved_gap = accepted - self._burst, (now - self._began) / accepted
        if not self._gap:
            self._burst, self._gap = accepted, achieved_gap
        elif spaced < 0 or (self._measured_gap and self._gap > self._measured_gap):
            self._burst, self._gap, self._measured_gap = 0, 0.0, 0.0
        elif spaced > max(1, min(self._burst / 2, _ENOUGH_TO_MEASURE)):
            # Each stretch before the refusal shows a rate that the server allows, less one saved-up burst.
            times = list(self._spaced_at)[: -self._refused]
            stretches = enumerate(reversed(times), 1 - self._burst)
            gaps = [(self._refused_at - since) / count for count, since in stretches if count > 0]
            self._measured_gap = min([achieved_gap, (self._refused_at - self._began) / spaced, *gaps])
            self._gap = self._measured_gap * _MARGIN
            if self._burst * self._measured_gap >= 0.8 * (now - self._refused_at):
                # The burst makes up for the pause, so being refused costs less than going too slowly.
                self._gap, self._measured_gap = achieved_gap, 0.0
        else:
            self._gap = achieved_gap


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
