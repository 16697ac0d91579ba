"""From a recording to a reply's tool calls and usage, each call once however many means saw it."""

import json
from collections import defaultdict, deque
from collections.abc import Callable
from math import inf
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from passbar.agents.observing.recording import Call, Means, Recording
from passbar.model import Reply, ToolCall, Usage
from passbar.replies import read_tool_call, read_tool_calls

if TYPE_CHECKING:
    from passbar.traces.spans import Span

NOT_RUN = "the model asked for it, but it did not run"
UNFINISHED = "it had not finished when the turn ended"

# The sightings of one call, the best informed first.
Group = list[Call]


def is_blank(recording: Recording) -> bool:
    return not (recording.knows_calls or recording.calls or recording.spans or recording.usages)


def take(recording: Recording, reply: Reply, *, resumes: bool = False) -> Reply:
    """`reply` with what was recorded since the last. With `resumes`, unfinished calls stay for the next."""
    for settle in _drain(recording.settlers):
        settle()
    recorded, usages = _drain(recording.calls), _drain(recording.usages)
    spanned, span_usage = _read_spans([read() for read in _drain(recording.spans)])
    groups = [[_sighting("reply", call)] for call in reply.tool_calls or ()]
    for means in ("framework", "decorator"):
        _join(groups, [call for call in recorded if call.means == means])
    _join(groups, spanned or [])
    if not reply.tool_calls:
        groups.sort(key=lambda group: group[0].seen_ns)
    if resumes:
        recording.calls += (call for call in recorded if call.means == "framework" and call.ended_ns is None)
        groups = [group for group in groups if not _goes_on(group[0])]
    else:
        recording.unfinished.clear()
    known = groups or recording.knows_calls or spanned is not None or reply.tool_calls is not None
    recording.knows_calls = False
    calls = read_tool_calls([_merged(group) for group in groups]) if known else None
    return Reply(reply.text, calls, reply.usage or _usage(usages, span_usage), reply.run_id, reply.status)


def _drain(items: list[Any]) -> list[Any]:
    """Safe while another thread appends."""
    taken = items[:]
    del items[: len(taken)]
    return taken


def _goes_on(call: Call) -> bool:
    return call.means == "framework" and call.ended_ns is None and call.approval != "pending"


def _usage(usages: list[Usage | None], from_spans: Usage | None) -> Usage | None:
    counted = [usage for usage in usages if usage and usage.total_tokens]
    if len(counted) < len(usages):
        return None
    totals = [total for total in (sum(counted, Usage()) if counted else None, from_spans) if total]
    return max(totals, key=lambda total: total.total_tokens, default=None)


def _read_spans(spans: list["Span"]) -> tuple[list[Call] | None, Usage | None]:
    if not spans:
        return None, None
    from passbar.traces import calls, conventions

    if not any(map(conventions.follows_conventions, spans)):
        return None, None
    by_name: defaultdict[str, deque[Span]] = defaultdict(deque)
    for span in sorted(filter(conventions.is_tool, spans), key=lambda span: span.start_ns):
        by_name[conventions.execution(span).call.name].append(span)
    sightings = [_sighting("span", call) for call in calls.tool_calls(spans)]
    for each in sightings:
        each.started = bool(by_name[each.name])
        if each.started:
            span = by_name[each.name].popleft()
            each.seen_ns, each.ended_ns = span.start_ns, span.end_ns
    return sightings, calls.usage(spans)


def _sighting(means: Means, told: ToolCall) -> Call:
    call = Call(means, told.name, told.arguments)
    call.finish(told.result, told.error)
    call.approval, call.started = told.approval, told.ran
    return call


def _agreeing_arguments(old: Call, new: Call) -> bool:
    """A function may see defaults, and values that a framework has converted."""
    ours, theirs = old.arguments, new.arguments
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return True
    return all(
        ours[key] == theirs[key] or str(ours[key]) == str(theirs[key]) for key in ours.keys() & theirs.keys()
    )


def _overlap(old: Call, new: Call) -> bool:
    return old.seen_ns <= (new.ended_ns or inf) and new.seen_ns <= (old.ended_ns or inf)


def _exactly(call: Call) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)


# From the surest to the loosest: what two sightings must share, and what else must hold.
_PAIRINGS: tuple[tuple[Callable[[Call], str], Callable[[Call, Call], bool]], ...] = (
    (_exactly, _agreeing_arguments),
    (attrgetter("name"), _agreeing_arguments),
    (attrgetter("name"), _overlap),
)


def _join(groups: list[Group], sightings: list[Call]) -> None:
    """Adds each sighting of one means to the group of the same call, or as a new group."""
    for call in sightings:
        call.arguments = read_tool_call({"name": call.name, "arguments": call.arguments}).arguments
    for key, test in _PAIRINGS if groups and sightings else ():
        free: defaultdict[str, deque[Group]] = defaultdict(deque)
        for group in groups:
            if sightings and group[-1].means != sightings[0].means:
                free[key(group[0])].append(group)
        unmatched = []
        for new in sightings:
            alike = free[key(new)]
            at = next((at for at, group in enumerate(alike) if _may_be(group[0], new, test)), None)
            if at is None:
                unmatched.append(new)
            else:
                alike[at].append(new)
                del alike[at]
        sightings = unmatched
    groups += ([call] for call in sightings)


def _may_be(old: Call, new: Call, test: Callable[[Call, Call], bool]) -> bool:
    # What ran while it was said to be waiting, or rejected, must show as a call of its own.
    held_back = old.approval in ("pending", "rejected") and not old.started
    return not (held_back and new.started) and test(old, new)


def _merged(group: Group) -> ToolCall:
    first = group[0]
    arguments = next((call.arguments for call in group if call.arguments is not None), None)
    if first.approval == "pending":
        return ToolCall(first.name, arguments, approval="pending")
    ended = [call for call in group if call.ended_ns is not None]
    error = next((call.error for call in ended if call.error), None)
    if not ended and first.approval != "rejected":
        error = UNFINISHED if any(call.started for call in group) else NOT_RUN
    result = next((call.result for call in ended if call.result is not None), None)
    return ToolCall(first.name, arguments, result, error, first.approval)
