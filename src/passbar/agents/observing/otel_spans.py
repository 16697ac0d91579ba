"""Gives each OpenTelemetry span, the SDK's or our own, to the conversation that started it."""

from functools import partial
from time import time_ns
from typing import Any

from opentelemetry.trace import StatusCode

from passbar.agents.observing.recording import Recording, attribute, owner, report_late
from passbar.traces import conventions
from passbar.traces.pairing import UNFINISHED
from passbar.traces.spans import Span


class OpenSpans:
    def __init__(self) -> None:
        # By span id. A thread that was handed a span as its parent works for that span's conversation.
        self._owners: dict[int, Recording | None] = {}

    def started(self, span: Any) -> None:
        known = owner()
        if known is None and span.parent:
            known = self._owners.get(span.parent.span_id)
        if known is not False:
            self._owners[span.context.span_id] = recording = known or _guess(span)
            if recording:
                recording.spans.append(partial(_neutral, span))

    def ended(self, span: Any) -> None:
        if span.context.span_id not in self._owners:
            return
        recording = self._owners.pop(span.context.span_id)
        # Its attributes may have come only since it started.
        if recording is None and (recording := _guess(span)):
            recording.spans.append(partial(_neutral, span))
        if recording and recording.ended and conventions.is_tool(late := _neutral(span)):
            report_late(conventions.tool_name(late))


def _guess(span: Any) -> Recording | None:
    return attribute(f"the span {span.name}") if conventions.follows_conventions(_neutral(span)) else None


def _neutral(span: Any) -> Span:
    failed = span.status.status_code is StatusCode.ERROR
    return Span(
        trace_id=f"{span.context.trace_id:032x}",
        span_id=f"{span.context.span_id:016x}",
        parent_id=f"{span.parent.span_id:016x}" if span.parent else None,
        name=span.name,
        start_ns=span.start_time,
        end_ns=span.end_time or time_ns(),
        attributes=dict(span.attributes),
        error=(span.status.description or "") if failed else None if span.end_time else UNFINISHED,
        scope=span.instrumentation_scope.name if span.instrumentation_scope else "",
    )


open_spans = OpenSpans()
