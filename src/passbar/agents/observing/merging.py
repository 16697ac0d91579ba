"""From a recording to a reply's tool calls and usage, each call once however many means saw it."""

from math import inf
from typing import Any

from passbar.agents.observing.recording import Call, Recording
from passbar.model import Reply, Usage
from passbar.replies import read_tool_call, read_tool_calls
from passbar.traces.pairing import NOT_RUN, UNFINISHED, Sighting, joined, reported
from passbar.traces.spans import Span


def is_blank(recording: Recording) -> bool:
    return not (recording.knows_calls or recording.calls or recording.spans or recording.usages)


def take(recording: Recording, reply: Reply, *, resumes: bool = False) -> Reply:
    """`reply` with what was recorded since the last. With `resumes`, unfinished calls stay for the next."""
    for settle in _drain(recording.settlers):
        settle()
    recorded, usages = _drain(recording.calls), _drain(recording.usages)
    spanned, span_usage = _read_spans([read() for read in _drain(recording.spans)])
    by_framework = [call for call in recorded if call.means == "framework"]
    by_decorator = [call for call in recorded if call.means == "decorator"]
    seen = reported(reply.tool_calls)
    for sightings in (map(_sighting, by_framework), map(_sighting, by_decorator), spanned or ()):
        seen = joined(seen, list(sightings))
    if resumes:
        # Only a framework resumes, and its reply lists no calls, so its own come first.
        unfinished = {at: call for at, call in enumerate(by_framework) if call.ended_ns is None}
        recording.calls += unfinished.values()
        seen = [
            each for at, each in enumerate(seen) if at not in unfinished or each.call.approval == "pending"
        ]
    else:
        recording.unfinished.clear()
    if not reply.tool_calls:
        seen.sort(key=lambda each: each.start_ns)
    known = seen or recording.knows_calls or spanned is not None or reply.tool_calls is not None
    recording.knows_calls = False
    calls = read_tool_calls([each.call for each in seen]) if known else None
    return Reply(reply.text, calls, reply.usage or _usage(usages, span_usage), reply.run_id, reply.status)


def _drain(items: list[Any]) -> list[Any]:
    """Safe while another thread appends."""
    taken = items[:]
    del items[: len(taken)]
    return taken


def _usage(usages: list[Usage | None], from_spans: Usage | None) -> Usage | None:
    counted = [usage for usage in usages if usage and usage.total_tokens]
    if len(counted) < len(usages):
        return None
    totals = [total for total in (sum(counted, Usage()) if counted else None, from_spans) if total]
    return max(totals, key=lambda total: total.total_tokens, default=None)


def _read_spans(spans: list[Span]) -> tuple[list[Sighting] | None, Usage | None]:
    if not spans:
        return None, None
    from passbar.traces import calls, conventions

    if not any(map(conventions.follows_conventions, spans)):
        return None, None
    return calls.sightings(spans), calls.usage(spans)


def _sighting(call: Call) -> Sighting:
    fields = {key: getattr(call, key) for key in ("name", "arguments", "result", "error", "approval")}
    if call.ended_ns is None and call.approval in (None, "approved"):
        if call.started:
            fields |= {"error": UNFINISHED, "unconfirmed": True}
        else:
            fields |= {"unconfirmed": True} if call.may_run_unseen else {"error": NOT_RUN}
    return Sighting(read_tool_call(fields), call.started, call.seen_ns, call.ended_ns or inf)
