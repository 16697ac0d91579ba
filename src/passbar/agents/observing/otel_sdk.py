"""Sees the spans of every provider of the OpenTelemetry SDK, and keeps them from leaving the process."""

from collections.abc import Callable
from copy import copy
from typing import Any

from opentelemetry.sdk.trace import Span, Tracer
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from passbar.agents.observing.otel_spans import open_spans
from passbar.agents.observing.watch import Patches


def install(patches: Patches) -> None:
    patches.set(Tracer, "start_span", _unsampled(Tracer.start_span))
    patches.set(Span, "start", _then(Span.start, open_spans.started))
    patches.set(Span, "end", _then(Span.end, open_spans.ended))
    for processor in (BatchSpanProcessor, SimpleSpanProcessor):
        patches.set(processor, "on_end", _if_local(processor.on_end))


def _unsampled(start_span: Callable[..., Any]) -> Callable[..., Any]:
    """A sampler could drop the span of a forbidden call."""

    def start(tracer: Tracer, *args: Any, **kwargs: Any) -> Any:
        tracer = copy(tracer)
        tracer.sampler = ALWAYS_ON
        return start_span(tracer, *args, **kwargs)

    return start


def _then(method: Callable[..., None], tell: Callable[[Span], None]) -> Callable[..., None]:
    def telling(span: Span, *args: Any, **kwargs: Any) -> None:
        method(span, *args, **kwargs)
        tell(span)

    return telling


def _if_local(export: Callable[..., None]) -> Callable[..., None]:
    def on_end(processor: Any, span: Any) -> None:
        if isinstance(processor.span_exporter, InMemorySpanExporter | ConsoleSpanExporter):
            export(processor, span)

    return on_end
