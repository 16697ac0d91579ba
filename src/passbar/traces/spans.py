"""A finished span, whether it came over OTLP, from a file or from an SDK in this process."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec import Struct


class Span(Struct, frozen=True, kw_only=True):
    """Ids are lower-case hex, and times are nanoseconds since the epoch."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    attributes: Mapping[str, Any] = {}
    # The status message of a span that failed, which may be empty; None if it did not fail.
    error: str | None = None
    # The library that made it. Two libraries may each record the same call.
    scope: str = ""


def missing_parents(spans: Collection[Span]) -> set[str]:
    """The ids that spans of one trace name as their parent, and that none of them has."""
    return {span.parent_id for span in spans if span.parent_id} - {span.span_id for span in spans}
