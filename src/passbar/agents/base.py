"""Defaults that spare an adapter the parts of the protocol that it has no use for."""

from passbar.agents.protocol import Opening
from passbar.clock import Clock
from passbar.errors import Trouble
from passbar.model import ChatMessage, Reply

EVAL_HEADER = "X-Passbar-Eval"


class BaseAgent:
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

    @property
    def headers(self) -> dict[str, str]:
        return {EVAL_HEADER: self.opening.conversation_id, **self.opening.headers}

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        raise Trouble("harness", "this kind of target has no way to answer an approval")

    async def close(self) -> None:
        pass
