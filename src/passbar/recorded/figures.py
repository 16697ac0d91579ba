"""Running totals over recorded traffic. Their size does not grow with the number of conversations."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from math import ceil

from msgspec import Struct

from passbar.recorded.recording import Recording


class Spread(Struct):
    """Over the `count` conversations that recorded it."""

    count: int
    total: int
    mean: float
    p50: int
    p95: int
    max: int


class ToolFigures(Struct, rename="camel"):
    calls: int
    failed: int
    # Asked for, with no outcome recorded. They are left out of the rate.
    unconfirmed: int
    success_rate: float | None


class Figures(Struct, rename="camel"):
    # Before sampling.
    found: int
    conversations: int
    turns: int
    tool_calls: ToolFigures
    tools: dict[str, ToolFigures]
    # Tool calls and replies.
    steps: Spread | None
    latency_ms: Spread | None
    tokens: Spread | None


class Tally:
    def __init__(self) -> None:
        self._turns = 0
        self._calls: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()
        self._unconfirmed: Counter[str] = Counter()
        # How many conversations had each value.
        self._steps: Counter[int] = Counter()
        self._ms: Counter[int] = Counter()
        self._tokens: Counter[int] = Counter()

    def add(self, recording: Recording) -> None:
        calls = recording.calls
        self._turns += len(recording.turns)
        self._calls.update(call.name for call in calls)
        self._failures.update(call.name for call in calls if call.error and not call.unconfirmed)
        self._unconfirmed.update(call.name for call in calls if call.unconfirmed)
        self._steps[len(calls) + len(recording.turns)] += 1
        if recording.ms is not None:
            self._ms[recording.ms] += 1
        if recording.usage:
            self._tokens[recording.usage.total_tokens] += 1

    def figures(self, found: int) -> Figures:
        return Figures(
            found,
            self._steps.total(),
            self._turns,
            _tool_figures(self._calls.total(), self._failures.total(), self._unconfirmed.total()),
            {
                name: _tool_figures(calls, self._failures[name], self._unconfirmed[name])
                for name, calls in self._calls.most_common()
            },
            *map(_spread, (self._steps, self._ms, self._tokens)),
        )


def _tool_figures(calls: int, failed: int, unconfirmed: int) -> ToolFigures:
    ended = calls - unconfirmed
    return ToolFigures(calls, failed, unconfirmed, 1 - failed / ended if ended else None)


def _spread(counts: Counter[int]) -> Spread | None:
    if not counts:
        return None
    values, count, total = sorted(counts), counts.total(), sum(value * n for value, n in counts.items())
    ranks = list(accumulate(counts[value] for value in values))
    p50, p95 = (values[bisect_left(ranks, ceil(count * percent / 100))] for percent in (50, 95))
    return Spread(count, total, total / count, p50, p95, values[-1])
