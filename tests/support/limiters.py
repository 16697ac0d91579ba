"""The ways in which servers limit a rate."""

from time import monotonic


class Window:
    def __init__(self, count, seconds):
        self._count, self._seconds = count, seconds
        self._window, self._used = None, 0

    def allows(self):
        window = monotonic() // self._seconds
        self._used = self._used + 1 if window == self._window else 1
        self._window = window
        return self._used <= self._count


class Bucket:
    def __init__(self, rate, capacity):
        self._rate, self._capacity = rate, capacity
        self._tokens, self._filled = capacity, monotonic()

    def allows(self):
        now = monotonic()
        self._tokens = min(self._capacity, self._tokens + (now - self._filled) * self._rate)
        self._filled = now
        allowed = self._tokens >= 1
        self._tokens -= allowed
        return allowed
