"""Decodes an OTLP export, in protobuf or JSON. Both raise ValueError for one that is malformed."""

from base64 import b64decode
from typing import Any

import msgspec

from passbar import limits
from passbar.traces.spans import Span

EXPORT_BYTES = 64 * limits.MEGABYTE
_STATUS_ERROR = 2
_TRACE_ID_BYTES, _SPAN_ID_BYTES = 16, 8


class _Message(msgspec.Struct, rename="camel", gc=False):
    """Protobuf's JSON form lets any field be null, and writes 64-bit numbers as text."""


class _Value(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | str | None = None
    double_value: float | str | None = None
    bytes_value: str | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Object | None" = None


class _Pair(_Message):
    key: str = ""
    value: _Value | None = None


class _Array(_Message):
    values: list[_Value] | None = None


class _Object(_Message):
    values: list[_Pair] | None = None


class _Status(_Message):
    code: int | str | None = None
    message: str | None = None


class _Span(_Message):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: int | float | str | None = None
    end_time_unix_nano: int | float | str | None = None
    attributes: list[_Pair] | None = None
    status: _Status | None = None


class _Scope(_Message):
    name: str | None = None


class _ScopeSpans(_Message):
    scope: _Scope | None = None
    spans: list[_Span] | None = None


class _ResourceSpans(_Message):
    scope_spans: list[_ScopeSpans] | None = None


class _Export(_Message):
    resource_spans: list[_ResourceSpans] | None = None


def from_json(data: Any) -> list[Span]:
    """`data` is the parsed document."""
    try:
        export = msgspec.convert(data, _Export)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    return [
        _json_span(span, (scoped.scope.name or "") if scoped.scope else "")
        for resource in export.resource_spans or ()
        for scoped in resource.scope_spans or ()
        for span in scoped.spans or ()
    ]


def _json_span(span: _Span, scope: str) -> Span:
    status = span.status or _Status()
    return Span(
        trace_id=_hex(span.trace_id, _TRACE_ID_BYTES),
        span_id=_hex(span.span_id, _SPAN_ID_BYTES),
        parent_id=_parent(_hex(span.parent_span_id, _SPAN_ID_BYTES)) if span.parent_span_id else None,
        name=span.name or "",
        start_ns=_nanoseconds(span.start_time_unix_nano),
        end_ns=_nanoseconds(span.end_time_unix_nano),
        attributes=_json_object(span.attributes),
        error=(status.message or "") if status.code in (_STATUS_ERROR, "2", "STATUS_CODE_ERROR") else None,
        scope=scope,
    )


def _nanoseconds(written: float | str | None) -> int:
    count = int(written) if isinstance(written, str) else written or 0
    if not 0 <= count < 2**64:
        raise ValueError("a span's time is out of range")
    return int(count)


def _hex(written: str, size: int) -> str:
    """OTLP asks for hex, but protobuf's own JSON printer writes base64. Their lengths differ."""
    try:
        raw = bytes.fromhex(written) if len(written) == 2 * size else b64decode(written, b"-_")
    except ValueError:
        raw = b""
    if len(raw) != size:
        raise ValueError(f"the id {written[:40]!r} is not {size} bytes in hex or base64")
    return raw.hex()


def _parent(span_id: str) -> str | None:
    return span_id if span_id.strip("0") else None


def _json_object(pairs: list[_Pair] | None) -> dict[str, Any]:
    return {pair.key: _json_value(pair.value) for pair in pairs or ()}


def _json_value(value: _Value | None) -> Any:
    if value is None:
        return None
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return int(value.int_value)
    if value.double_value is not None:
        return float(value.double_value)
    if value.array_value:
        return [_json_value(item) for item in value.array_value.values or ()]
    if value.kvlist_value:
        return _json_object(value.kvlist_value.values)
    return value.bytes_value or value.bool_value


def from_protobuf(body: bytes) -> list[Span]:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        # The same bytes as an ExportTraceServiceRequest.
        export = TracesData.FromString(body)
    except DecodeError as error:
        raise ValueError(str(error)) from None
    return [
        Span(
            trace_id=span.trace_id.hex(),
            span_id=span.span_id.hex(),
            parent_id=_parent(span.parent_span_id.hex()),
            name=span.name,
            start_ns=span.start_time_unix_nano,
            end_ns=span.end_time_unix_nano,
            attributes=_protobuf_object(span.attributes),
            error=span.status.message if span.status.code == _STATUS_ERROR else None,
            scope=scoped.scope.name,
        )
        for resource in export.resource_spans
        for scoped in resource.scope_spans
        for span in scoped.spans
    ]


def _protobuf_object(pairs: Any) -> dict[str, Any]:
    return {pair.key: _protobuf_value(pair.value) for pair in pairs}


def _protobuf_value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_protobuf_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _protobuf_object(value.kvlist_value.values)
    return getattr(value, kind) if kind else None
