"""Records spans where no tracer provider is set. Setting one can never be undone, so this sets none."""

from collections.abc import Mapping
from secrets import randbits
from time import time_ns
from types import SimpleNamespace
from typing import Any

from opentelemetry.trace import (
    NonRecordingSpan,
    NoOpTracer,
    ProxyTracer,
    SpanContext,
    Status,
    StatusCode,
    TraceFlags,
    get_current_span,
)

from passbar.agents.observing.otel_spans import open_spans
from passbar.agents.observing.watch import Patches


def install(patches: Patches) -> None:
    original = vars(ProxyTracer)["_tracer"].fget

    def tracer(proxy: Any) -> Any:
        real = original(proxy)
        return _Tracer(proxy._instrumenting_module_name) if isinstance(real, NoOpTracer) else real

    patches.set(ProxyTracer, "_tracer", property(tracer))


class _Tracer(NoOpTracer):
    def __init__(self, scope: str) -> None:
        self._scope = scope

    def start_span(
        self, name: str, context: Any = None, kind: Any = None, attributes: Any = None, *_: Any, **__: Any
    ) -> "_Span":
        parent = get_current_span(context).get_span_context()
        span = _Span(name, self._scope, parent if parent.is_valid else None)
        span.set_attributes(attributes or {})
        open_spans.started(span)
        return span


class _Span(NonRecordingSpan):
    """Reads as the SDK's span does."""

    def __init__(self, name: str, scope: str, parent: SpanContext | None) -> None:
        trace_id = parent.trace_id if parent else randbits(128)
        self.context = SpanContext(trace_id, randbits(64), False, TraceFlags(TraceFlags.SAMPLED))
        super().__init__(self.context)
        self.name = name
        self.parent = parent
        self.instrumentation_scope = SimpleNamespace(name=scope)
        self.attributes: dict[str, Any] = {}
        self.status = Status()
        self.start_time = time_ns()
        self.end_time: int | None = None

    def is_recording(self) -> bool:
        return self.end_time is None

    def set_attribute(self, key: str, value: Any) -> None:
        self.attributes[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self.attributes.update(attributes)

    def update_name(self, name: str) -> None:
        self.name = name

    def set_status(self, status: Status | StatusCode, description: str | None = None) -> None:
        self.status = status if isinstance(status, Status) else Status(status, description)

    def end(self, end_time: int | None = None) -> None:
        self.end_time = time_ns()
        open_spans.ended(self)
