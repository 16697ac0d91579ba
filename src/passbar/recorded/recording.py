"""A conversation that has already happened."""

from typing import Any

from msgspec import Struct

from passbar.model import Message, ToolCall, Usage
from passbar.results import Exchange


class Recording(Struct, kw_only=True):
    file: str
    line: int
    # What tells it from the others in its file: a line number, a place in an array, or a trace id.
    key: str
    turns: list[Exchange]
    # What came before the user first spoke.
    history: tuple[Message, ...] = ()
    context: dict[str, Any] | None = None
    # The recorder's own name for it.
    conversation_id: str = ""
    # Of the whole conversation.
    usage: Usage | None = None
    ms: int | None = None
    # A trace may leave out what was said.
    has_reply: bool = True
    # Why no check can be trusted on it.
    flaw: str | None = None

    @property
    def name(self) -> str:
        return f"{self.file}:{self.key}"

    @property
    def calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.tool_calls or ()]
