"""Reads a conversation logged as OpenAI-style `messages`."""

import re
from collections import defaultdict, deque
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct
from msgspec.structs import replace

from passbar import jsondata
from passbar.errors import UsageError
from passbar.model import Message, ToolCall
from passbar.recorded.documents import Document
from passbar.recorded.recording import Recording
from passbar.replies import read_tool_call, read_usage
from passbar.results import Exchange
from passbar.text import excerpt
from passbar.validation import convert

# The format has no mark for a failed call, but frameworks word a tool's exception like this.
_ERROR_TEXT = re.compile(r"\s*(an )?error\b", re.IGNORECASE)
_MEDIA = ("image_url", "image", "input_image", "input_audio", "file", "input_file", "document")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")


class _Message(Struct, gc=False):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Any = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    function_call: dict[str, Any] | None = None
    tool_call_id: str | int | None = None
    name: str | None = None
    is_error: bool | None = None
    status: Any = None


class _Chat(Struct, gc=False):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    id: Any = None
    context: Any = None
    usage: Any = None
    latency_ms: Annotated[float, Meta(ge=0, le=1e12)] | None = None


def read_chat(file: str, document: Document) -> Recording:
    """Raises UsageError or Trouble, without a place."""
    data = document.data
    chat = convert({"messages": data} if isinstance(data, list) else data, _Chat)
    opening = next((n for n, message in enumerate(chat.messages) if message.role == "user"), 0)
    if any(message.tool_calls or message.function_call for message in chat.messages[:opening]):
        opening = 0
    turns = _Turns()
    for message in chat.messages[opening:]:
        turns.add(message)
    recording = Recording(
        file=file,
        line=document.line,
        key=document.key,
        turns=turns.answered,
        history=tuple(_history([*chat.messages[:opening], *filter(_instructs, chat.messages[opening:])])),
        context=chat.context if isinstance(chat.context, dict) else None,
        conversation_id="" if chat.id is None else str(chat.id),
        usage=read_usage(chat.usage),
        ms=None if chat.latency_ms is None else round(chat.latency_ms),
        flaw=None if turns.answered else "it has no assistant message that answers the user",
    )
    if len(recording.turns) == 1:
        recording.turns[0].usage, recording.turns[0].ms = recording.usage, recording.ms
    return recording


def _instructs(message: _Message) -> bool:
    return message.role in ("system", "developer")


def _history(messages: list[_Message]) -> list[Message]:
    texts = ((message, _text(message.content)) for message in messages)
    return [Message("system" if _instructs(each) else "assistant", text) for each, text in texts if text]


class _Turns:
    """A turn runs from what the user said to just before the user speaks again."""

    def __init__(self) -> None:
        self.answered: list[Exchange] = []
        self._unanswered: list[str] = []
        # Where the calls that await a result are, by id or else by name. Logs reuse ids.
        self._waiting: defaultdict[str, deque[tuple[list[ToolCall], int]]] = defaultdict(deque)

    def add(self, message: _Message) -> None:
        if message.role == "user":
            self._unanswered.append(_text(message.content))
        elif message.role == "assistant":
            self._add_answer(message)
        elif not _instructs(message):
            self._add_result(message)

    def _add_answer(self, message: _Message) -> None:
        if self._unanswered or not self.answered:
            self.answered.append(Exchange("\n".join(self._unanswered), "", None, None, [], []))
            self._unanswered = []
        turn = self.answered[-1]
        turn.reply = "\n".join(filter(None, (turn.reply, _text(message.content), message.refusal)))
        calls = turn.tool_calls = turn.tool_calls or []
        asked = message.tool_calls or ([message.function_call] if message.function_call else [])
        keys = []
        for fields in asked:
            calls.append(read_tool_call(fields | {"unconfirmed": True}))
            keys.append(str(fields.get("id") or calls[-1].name))
            self._waiting.pop(keys[-1], None)
        for position, key in enumerate(keys, len(calls) - len(keys)):
            self._waiting[key].append((calls, position))

    def _add_result(self, message: _Message) -> None:
        waiting = self._waiting[str(message.tool_call_id or message.name)]
        if not waiting:
            # Its call is missing, and `noTool` would overlook it.
            hint = "its tool_call_id must be the id of an entry in an earlier message's tool_calls"
            raise UsageError("a tool message answers no call", hint)
        calls, position = waiting.popleft()
        content = message.content
        is_text = isinstance(content, list) and all(_is_text(part) for part in content)
        result = _text(content) if is_text and content else content
        failed = message.is_error or message.status == "error" or _reads_as_error(result)
        error = (excerpt(str(result or ""), 4000) or "failed") if failed else None
        calls[position] = replace(calls[position], result=result, error=error, unconfirmed=UNSET)


def _reads_as_error(result: Any) -> bool:
    if isinstance(result, str) and result.lstrip().startswith("{") and '"error"' in result:
        try:
            result = jsondata.parse(result)
        except ValueError:
            return False
    if isinstance(result, dict):
        return bool(result.get("error"))
    return isinstance(result, str) and bool(_ERROR_TEXT.match(result))


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and "type" in part and isinstance(part.get("text"), str)


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(filter(None, map(_part_text, content if isinstance(content, list) else [content])))


def _part_text(part: Any) -> str:
    if isinstance(part, str):
        return part
    fields = part if isinstance(part, dict) else {}
    if fields.get("type") in _MEDIA or fields.get("type") in _THOUGHTS:
        return ""
    if isinstance(text := fields.get("text", fields.get("refusal")), str):
        return text
    # It may be a tool call in another vendor's form, which must not go unseen.
    raise UsageError(
        f"a message's content cannot be read: {excerpt(jsondata.dumps(part), 80)}",
        "content is text or text parts; calls go in tool_calls, and results in messages of the role tool",
    )
