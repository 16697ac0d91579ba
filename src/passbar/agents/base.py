"""Defaults that spare an adapter the parts of the protocol that it has no use for."""

from collections.abc import Mapping
from typing import Any

from passbar import jsondata
from passbar.agents.protocol import Opening
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import Trouble
from passbar.model import ChatMessage, Reply

EVAL_HEADER = "X-Passbar-Eval"


class BaseAgent:
    # Further variables for any process that it starts; filled in by the time of `start`.
    environment: Mapping[str, str] = {}

    async def start(self) -> None:
        pass

    async def stop(self) -> None:
        pass


class BaseConversation:
    def __init__(self, opening: Opening) -> None:
        self.opening = opening
        self.messages: list[ChatMessage] = [
            {"role": each.role, "content": each.text} for each in opening.history
        ]

    def said(self, role: str, text: str) -> None:
        self.messages.append({"role": role, "content": text})

    def answered(self, reply: Reply) -> None:
        """What the agent says before and after a pause is one message."""
        before = self.messages.pop()["content"] if self.messages[-1]["role"] == "assistant" else ""
        self.said("assistant", "\n".join(filter(None, (before, reply.text))))

    @property
    def headers(self) -> dict[str, str]:
        return {EVAL_HEADER: self.opening.conversation_id, **self.opening.headers}

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        raise Trouble("harness", "this kind of target has no way to answer an approval")

    async def close(self) -> None:
        pass


def turn_request(talk: BaseConversation, text: str, approve: bool | None = None) -> dict[str, Any]:
    """passbar's own request, for a turn or for the answer to a pause."""
    request = {
        "conversation_id": talk.opening.conversation_id,
        "input": text,
        "messages": talk.messages,
        "context": as_data(talk.opening.context),
    }
    return request if approve is None else request | {"approval": approval_word(approve)}


def approval_word(approve: bool) -> str:
    return "approve" if approve else "reject"


def as_data(value: Any) -> Any:
    """`setup` may put any object into the context."""
    try:
        return jsondata.plain(value)
    except jsondata.TooDeep as too_deep:
        raise Trouble("harness", f"the context is {too_deep}") from None


def key_prefix(target: Target) -> str:
    """How a message names the target's table."""
    return f"targets.{target.name}." if target.name else ""
