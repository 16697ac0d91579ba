"""The two wire formats: OpenAI's chat completions and Anthropic's messages."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from passbar import jsondata
from passbar.llm.providers import Endpoint
from passbar.model import ChatMessage, ToolCall, Usage
from passbar.replies import read_usage

ANTHROPIC_VERSION = "2026-10-21"
# Room for a reasoning model to think before a one-line answer.
ANSWER_TOKENS = 4096

Schema = dict[str, Any]


class Completion(Struct, frozen=True):
    text: str
    usage: Usage | None = None
    # Why the answer ended early, if it did.
    cut_off: str | None = None
    id: str | None = None
    # The assistant's message as the server sent it, to be sent back in later turns.
    message: ChatMessage = {}
    tool_calls: list[Any] = []


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Schema


class Format(NamedTuple):
    url: Callable[[str], str]
    headers: Callable[[str | None], dict[str, str]]
    body: Callable[[Endpoint, list[ChatMessage]], dict[str, Any]]
    # Parameters that help a judge but that a server may not take.
    for_answer: Callable[[Schema | None], dict[str, Any]]
    # Raises LookupError, TypeError or AttributeError on an answer of another shape.
    read: Callable[[Any], Completion]
    # Parameters that help a stream but that a server may not take.
    for_stream: dict[str, Any]
    tool: Callable[[Tool], dict[str, Any]]
    # The messages that record a completion's tool calls and what came of them.
    with_results: Callable[[Completion, list[ToolCall]], list[ChatMessage]]


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return "" + (content or "")


def _openai_for_answer(schema: Schema | None) -> dict[str, Any]:
    params: dict[str, Any] = {"temperature": 0, "max_completion_tokens": ANSWER_TOKENS}
    if schema:
        shape = {"name": "answer", "strict": True, "schema": schema}
        params["response_format"] = {"type": "json_schema", "json_schema": shape}
    return params


def _read_openai(answer: Any) -> Completion:
    choice = answer["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    text = _text(message.get("content") or message.get("refusal"))
    cut_off = finish if finish in ("length", "content_filter", "error") else None
    calls = [{**call} for call in message.get("tool_calls") or ()]
    return Completion(text, read_usage(answer.get("usage")), cut_off, answer.get("id"), message, calls)


def _outcome(call: ToolCall) -> str:
    if call.error:
        return f"Error: {call.error}"
    return call.result if isinstance(call.result, str) else jsondata.dumps(call.result)


def _openai_with_results(completion: Completion, made: list[ToolCall]) -> list[ChatMessage]:
    # Fields that we do not know go back too: Gemini refuses a call without its signature.
    calls = [call | {"id": call.get("id") or f"call_{n}"} for n, call in enumerate(completion.tool_calls)]
    asked = {key: value for key, value in completion.message.items() if value or key == "content"}
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": _outcome(outcome)}
        for call, outcome in zip(calls, made, strict=True)
    ]
    return [asked | {"role": "assistant", "tool_calls": calls}, *results]


def _anthropic_body(endpoint: Endpoint, messages: list[ChatMessage]) -> dict[str, Any]:
    system = "\n\n".join(message["content"] for message in messages if message["role"] == "system")
    others = [message for message in messages if message["role"] != "system"]
    body = {"model": endpoint.model, "max_tokens": ANSWER_TOKENS, "messages": others}
    return body | {"system": system} if system else body


def _read_anthropic(answer: Any) -> Completion:
    counts, stop = answer.get("usage"), answer.get("stop_reason")
    usage = read_usage(counts)
    if usage:
        # Anthropic leaves cached input out of input_tokens.
        cached = sum(counts.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
        usage += Usage(cached)
    cut_off = None if stop in (None, "end_turn", "stop_sequence", "tool_use") else stop
    message = {"role": "assistant", "content": answer["content"]}
    blocks = answer["content"] if isinstance(answer["content"], list) else ()
    calls = [block for block in blocks if block.get("type") == "tool_use"]
    return Completion(_text(answer["content"]), usage, cut_off, answer.get("id"), message, calls)


def _anthropic_with_results(completion: Completion, made: list[ToolCall]) -> list[ChatMessage]:
    results = [
        {"type": "tool_result", "tool_use_id": call.get("id"), "content": _outcome(outcome)}
        | ({"is_error": True} if outcome.error else {})
        for call, outcome in zip(completion.tool_calls, made, strict=True)
    ]
    return [completion.message, {"role": "user", "content": results}]


FORMATS = {
    "openai": Format(
        url=lambda base: base.removesuffix("/chat/completions") + "/chat/completions",
        headers=lambda key: {"Authorization": f"Bearer {key}"} if key else {},
        body=lambda endpoint, messages: {"model": endpoint.model, "messages": messages},
        for_answer=_openai_for_answer,
        read=_read_openai,
        for_stream={"stream_options": {"include_usage": True}},
        tool=lambda tool: {"type": "function", "function": tool._asdict()},
        with_results=_openai_with_results,
    ),
    "anthropic": Format(
        url=lambda base: base.removesuffix("/v1") + "/v1/messages",
        headers=lambda key: {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {}),
        body=_anthropic_body,
        for_answer=lambda schema: (
            {"output_config": {"format": {"type": "json_schema", "schema": schema}}} if schema else {}
        ),
        read=_read_anthropic,
        for_stream={},
        tool=lambda tool: {
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.parameters,
        },
        with_results=_anthropic_with_results,
    ),
}
