"""What a scorer is given: the turn to score, and the engine's services."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from msgspec import Struct

from passbar.errors import UnknownEvidence
from passbar.model import ChatMessage, Score, ToolCall, Usage
from passbar.replies import read_tool_calls
from passbar.runtime import Runtime

PASSED = Score(1)
NEEDS_TRACES = Score(None, "needs traces", "traces")


class AgentRunOutput:
    """One reply, or a whole conversation for an `overall` check.

    `messages` is the conversation so far as role and content dicts, ending with this reply.
    """

    __slots__ = (
        "context", "delay_ms", "duration_ms", "earlier_calls", "error", "known_calls", "messages",
        "run_id", "text", "usage", "whole",
    )  # fmt: skip

    def __init__(
        self,
        text: str,
        tool_calls: Sequence[str | ToolCall | dict[str, Any]] | None = None,
        ok: bool = True,
        error: str | None = None,
        run_id: str | None = None,
        duration_ms: int | None = None,
        usage: Usage | None = None,
        messages: Sequence[ChatMessage] = (),
        context: dict[str, Any] | None = None,
    ) -> None:
        self.text = text
        self.known_calls = None if tool_calls is None else read_tool_calls(tool_calls)
        self.error = error or (None if ok else "the run was not ok")
        self.run_id = run_id
        self.duration_ms = duration_ms
        self.usage = usage
        self.messages = messages
        self.context = {} if context is None else context
        self.earlier_calls: Sequence[ToolCall] = ()
        self.delay_ms = 0
        self.whole = False

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def tool_call_details(self) -> list[ToolCall]:
        """Every call, unapproved ones too. A scorer that reads unknown calls is skipped."""
        if self.known_calls is None:
            raise UnknownEvidence("the target does not report tool calls")
        return self.known_calls

    @property
    def tool_calls(self) -> list[str]:
        """The names of the calls that ran, in order."""
        return [call.name for call in self.tool_call_details if call.ran]

    def __repr__(self) -> str:
        return f"AgentRunOutput(text={self.text!r}, tool_calls={self.known_calls!r}, error={self.error!r})"


class Judge(Protocol):
    """Each method raises Trouble from the source "judge" when it gets no valid answer.

    `trial` numbers independent draws, so that the cache never answers one trial with another's verdict.
    """

    async def verdict(self, criterion: str, run: AgentRunOutput, trial: int) -> Score:
        """1 or 0, with the judge's reason."""

    async def rate(
        self, criteria: str, rubric: str | None, scale: tuple[float, float], run: AgentRunOutput, trial: int
    ) -> Score:
        """The judge's score on `scale`, mapped to 0..1."""

    async def ask(self, prompt: str, trial: int) -> str:
        """The judge's text for a prompt of the user's own."""


class Services(Struct, frozen=True):
    runtime: Runtime
    judge: Judge
    trial: int
    # Frees the agent's slot, where a scorer holds one, before a wait for the judge.
    vacate: Callable[[], None] | None = None
