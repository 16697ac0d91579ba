"""Tells when two sources speak of the same tool call, so that it counts once."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from math import inf
from typing import NamedTuple

from msgspec import UNSET

from passbar.model import ToolCall
from passbar.traces.spans import Span

NOT_RUN = "the model asked for it, but it did not run"
UNFINISHED = "it had not finished when the turn ended"

_NO_SPAN = Span(trace_id="", span_id="")


class Sighting(NamedTuple):
    """A tool call as one source tells it. With no times, it overlaps no other."""

    call: ToolCall
    started: bool
    start_ns: float = inf
    end_ns: float = -inf
    call_id: str | None = None
    span: Span = _NO_SPAN


def reported(calls: Sequence[ToolCall] | None) -> list[Sighting]:
    """The calls that an agent lists in its answer."""
    return [Sighting(call, call.ran and not call.unconfirmed) for call in calls or ()]


def joined(known: Sequence[Sighting], new: Sequence[Sighting]) -> list[Sighting]:
    """`known`, each filled in by its twin in `new`, and then the rest of `new`."""
    result, twins = list(known), _twins(known, new)
    for number, sighting in enumerate(new):
        if number in twins:
            result[twins[number]] = merged([known[twins[number]], sighting])
        else:
            result.append(sighting)
    return result


def merged(group: Sequence[Sighting]) -> Sighting:
    """The sightings of one call as one. Where they differ, the first is believed."""
    calls = [each.call for each in group]
    # A tool's span may leave them out, or give them as Python prints them.
    arguments = min(
        (call.arguments for call in calls), key=lambda a: (not isinstance(a, dict), a is None, not a)
    )
    approval = next((call.approval for call in calls if call.approval), None)
    ended = [call for call in calls if not call.unconfirmed and call.error != NOT_RUN]
    told = [] if approval == "pending" else ended or [each.call for each in group if each.started] or calls
    call = ToolCall(
        calls[0].name,
        arguments,
        next((call.result for call in told if call.result is not None), None),
        next((call.error for call in told if call.error), None),
        approval,
        told[0].unconfirmed if told else UNSET,
    )
    call_id = next((each.call_id for each in group if each.call_id), None)
    timed = next((each for each in group if each.start_ns < inf), group[0])
    return timed._replace(call=call, started=any(each.started for each in group), call_id=call_id)


def _agree(old: Sighting, new: Sighting) -> bool:
    """A function may see defaults, and values that a framework has converted."""
    ours, theirs = old.call.arguments, new.call.arguments
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return True
    return all(
        ours[key] == theirs[key] or str(ours[key]) == str(theirs[key]) for key in ours.keys() & theirs.keys()
    )


def _overlap(old: Sighting, new: Sighting) -> bool:
    return old.start_ns <= new.end_ns and new.start_ns <= old.end_ns


# From the surest to the loosest: what two sightings must share, and what else must hold.
_ROUNDS: tuple[tuple[Callable[[Sighting], Hashable], Callable[[Sighting, Sighting], bool]], ...] = (
    (lambda each: each.call_id and (each.call.name, each.call_id), lambda *_: True),
    (lambda each: json.dumps([each.call.name, each.call.arguments], sort_keys=True), _agree),
    (lambda each: each.call.name, _agree),
    (lambda each: each.call.name, _overlap),
)


def _twins(known: Sequence[Sighting], new: Sequence[Sighting]) -> dict[int, int]:
    """For each position in `new` that has one, its twin's position in `known`."""
    twins: dict[int, int] = {}
    for key, test in _ROUNDS:
        if len(twins) == min(len(known), len(new)):
            break
        free: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        taken = set(twins.values())
        for position, old in enumerate(known):
            if position not in taken and (shared := key(old)):
                free[shared].append(position)
        for number, sighting in enumerate(new):
            alike = deque() if number in twins else free[key(sighting)]
            fitting = (at for at in alike if test(known[at], sighting) and not _defies(known[at], sighting))
            if (twin := next(fitting, None)) is not None:
                alike.remove(twin)
                twins[number] = twin
    return twins


def _defies(old: Sighting, new: Sighting) -> bool:
    """What ran while it was said to be waiting, or rejected, must show as a call of its own."""
    if old.call.ran or old.started or not new.started or (new.call.error and not new.call.unconfirmed):
        return False
    # A tool that pauses from within leaves a span with no result.
    return not (old.call.approval == "pending" and new.span is not _NO_SPAN and new.call.result is None)
