"""What one span says, under OpenTelemetry's GenAI conventions or OpenInference's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import Any

from passbar import jsondata
from passbar.model import Usage
from passbar.replies import read_tool_call, read_usage
from passbar.traces.pairing import UNFINISHED, Sighting
from passbar.traces.spans import Span

# What OpenInference writes in place of content that it was told to hide.
HIDDEN = "__REDACTED__"
_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
_KIND = "openinference.span.kind"
_OPERATION = "gen_ai.operation.name"
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion",
)  # fmt: skip
_REQUEST_KEY = re.compile(
    r"llm\.output_messages\.(\d{1,9})\.message\.tool_calls\.(\d{1,9})\.tool_call\.(?:function\.)?(\w+)"
)


def first(span: Span, *keys: str) -> Any:
    return next((span.attributes[key] for key in keys if span.attributes.get(key) is not None), None)


def follows_conventions(span: Span) -> bool:
    """Whether the span comes from something that would also record a tool call."""
    return _KIND in span.attributes or any(key.startswith("gen_ai.") for key in span.attributes)


def is_tool(span: Span) -> bool:
    operation = span.attributes.get(_OPERATION)
    if operation is None and _KIND not in span.attributes:
        return "gen_ai.tool.name" in span.attributes
    return operation == "execute_tool" or span.attributes.get(_KIND) == "TOOL"


def is_model(span: Span) -> bool:
    return span.attributes.get(_OPERATION) in _MODEL_OPERATIONS or span.attributes.get(_KIND) == "LLM"


def tool_name(span: Span) -> str:
    return str(first(span, "gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool "))


def execution(span: Span) -> Sighting:
    """The call that a tool span ran."""
    kind = span.attributes.get("error.type")
    fields = {
        "name": tool_name(span),
        "arguments": first(span, "gen_ai.tool.call.arguments", "input.value"),
        "result": first(span, "gen_ai.tool.call.result", "output.value"),
        "error": span.error or kind or (None if span.error is None else "failed"),
    }
    call_id = _id(first(span, "gen_ai.tool.call.id", "tool.id"))
    call = read_tool_call(fields | {"unconfirmed": span.error == UNFINISHED})
    return Sighting(call, True, span.start_ns, span.end_ns, call_id, span)


def requests(span: Span) -> list[Sighting]:
    """The calls that a model asked for in this span."""
    flattened: defaultdict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
    for key, value in span.attributes.items():
        if found := _REQUEST_KEY.fullmatch(key):
            flattened[int(found[1]), int(found[2])][found[3]] = value
    asked = [flattened[place] for place in sorted(flattened)] or [
        part
        for message in listed_messages(span, "gen_ai.output.messages")
        for part in objects(message.get("parts"))
        if part.get("type") == "tool_call"
    ]
    return [
        Sighting(
            read_tool_call(each | {"unconfirmed": True}), False, span.end_ns, inf, _id(each.get("id")), span
        )
        for each in asked
        if isinstance(each.get("name"), str)
    ]


def usage(span: Span) -> Usage | None:
    counts = {"input_tokens": first(span, *_INPUT_TOKENS), "output_tokens": first(span, *_OUTPUT_TOKENS)}
    counts["total_tokens"] = span.attributes.get("llm.token_count.total")
    return read_usage(counts)


def listed_messages(span: Span, key: str) -> Iterator[dict[str, Any]]:
    """GenAI messages are structured values or JSON text, which an SDK's length limit may have cut."""
    messages = span.attributes.get(key)
    try:
        return objects(jsondata.parse(messages) if isinstance(messages, str) else messages)
    except ValueError:
        return iter(())


def objects(items: Any) -> Iterator[dict[str, Any]]:
    return (item for item in (items if isinstance(items, list | tuple) else ()) if isinstance(item, dict))


def _id(written: Any) -> str | None:
    return str(written) if written else None
