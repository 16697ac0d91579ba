"""Reads what an agent answered, in any of the shapes that users send, as a `Reply`."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, structs

from passbar import jsondata, limits
from passbar.errors import AgentError, Trouble
from passbar.model import Reply, ToolCall, Usage
from passbar.text import encodable, excerpt

_INPUT_TOKENS = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens")
_OUTPUT_TOKENS = ("output_tokens", "completion_tokens", "outputTokens", "completionTokens")
_TOTAL_TOKENS = ("total_tokens", "totalTokens")


def check_size(size: int) -> None:
    if size > limits.REPLY_BYTES:
        raise Trouble("agent", f"the reply is over the limit of {limits.REPLY_BYTES // limits.MEGABYTE} MB")


def read_reply(answer: Any) -> Reply:
    """A string, a `Reply` or a dict like the HTTP answer, made safe to store. Raises Trouble."""
    if isinstance(answer, str):
        check_size(len(answer))
        return Reply(encodable(str.__str__(answer)))
    fields = structs.asdict(answer) if isinstance(answer, Reply) else answer
    if not isinstance(fields, Mapping):
        raise _bad(f"{type(answer).__name__}; it must be text, a passbar.Reply or a dict with text")
    text, status, run_id = fields.get("text"), fields.get("status"), fields.get("run_id")
    calls = read_tool_calls(fields.get("tool_calls"))
    if fields.get("error") or status in ("error", "failed"):
        raise AgentError(excerpt(encodable(str(fields.get("error") or text or status)), 4000), calls)
    paused = status == "awaiting_approval"
    if paused and calls and not any(call.approval == "pending" for call in calls):
        calls = [_pending(call) if call.result is None and not call.error else call for call in calls]
    if not isinstance(text, str) and not (paused and text is None):
        raise _bad(f"without text; its keys are {excerpt(', '.join(map(str, fields)))}")
    return Reply(
        read_reply(text or "").text,
        calls,
        read_usage(fields.get("usage")),
        None if run_id is None else encodable(str(run_id)),
        "awaiting_approval" if paused else "done",
    )


def read_tool_calls(calls: Any) -> list[ToolCall] | None:
    if calls is None:
        return None
    if not isinstance(calls, list | tuple):
        raise _bad(f"tool_calls that are {type(calls).__name__}, not a list")
    read = [read_tool_call(call) for call in calls]
    check_size(len(jsondata.dumps(read)))
    return read


def read_tool_call(call: Any) -> ToolCall:
    """A name, a `ToolCall`, or a dict in our shape, OpenAI's, Anthropic's or LangChain's."""
    if isinstance(call, str):
        call = {"name": call}
    try:
        fields = jsondata.plain(call)
    except jsondata.TooDeep as too_deep:
        raise _bad(f"a tool call {too_deep}") from None
    if isinstance(fields, dict) and isinstance(fields.get("function"), dict):
        fields |= fields["function"]
    if not isinstance(fields, dict) or not isinstance(fields.get("name"), str):
        raise _bad(f"a tool call without a name: {excerpt(jsondata.dumps(fields))}")
    arguments = _first(fields, ("arguments", "args", "input"))
    error, approval = fields.get("error"), fields.get("approval")
    return ToolCall(
        fields["name"],
        _parsed(arguments) if isinstance(arguments, str) else arguments,
        fields.get("result"),
        (error if isinstance(error, str) else jsondata.dumps(error)) if error else None,
        approval if approval in ("pending", "approved", "rejected") else None,
        True if fields.get("unconfirmed") is True else UNSET,
    )


def read_usage(usage: Any) -> Usage | None:
    if usage is None:
        return None
    usage = structs.asdict(usage) if isinstance(usage, Usage) else usage
    if not isinstance(usage, Mapping):
        raise _bad(f"usage that is {type(usage).__name__}, not an object")
    sent, made, total = (_first(usage, keys) for keys in (_INPUT_TOKENS, _OUTPUT_TOKENS, _TOTAL_TOKENS))
    counts = [count for count in (sent, made, total) if count is not None]
    if not all(isinstance(count, int | float) and 0 <= count < 2**53 for count in counts):
        raise _bad(f"usage that is not token counts: {excerpt(str(usage))}")
    if not counts:
        return None
    return Usage(int(sent or 0), int(max(made or 0, (total or 0) - (sent or 0))))


def _first(fields: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _parsed(arguments: str) -> Any:
    try:
        return jsondata.parse(arguments.strip() or "{}")
    except ValueError:
        return arguments


def _pending(call: ToolCall) -> ToolCall:
    return structs.replace(call, approval="pending")


def _bad(what: str) -> Trouble:
    return Trouble("agent", encodable(f"the agent answered {what}"))
