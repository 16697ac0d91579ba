"""The `chat` target: a model and a system prompt, behind an OpenAI-compatible endpoint."""

from typing import Any

from passbar.agents.base import BaseAgent, BaseConversation
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import AgentError
from passbar.llm.client import ModelClient
from passbar.llm.http import Rejected
from passbar.llm.providers import resolve
from passbar.model import Reply
from passbar.replies import read_tool_calls
from passbar.runtime import Runtime
from passbar.settings import ModelSettings, TargetSettings
from passbar.validation import Text


class ChatSettings(TargetSettings, frozen=True, kw_only=True):
    model: Text
    base_url: Text | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}
    params: dict[str, Any] = {}
    system: Text | None = None

    @property
    def as_judge(self) -> ModelSettings:
        return ModelSettings(
            model=self.model, base_url=self.base_url, api_key=self.api_key, headers=self.headers
        )


def build(target: Target, runtime: Runtime) -> Agent:
    return ChatAgent(target.settings(ChatSettings), runtime)


class ChatAgent(BaseAgent):
    def __init__(self, settings: ChatSettings, runtime: Runtime) -> None:
        self.settings = settings
        self.client = ModelClient(resolve(settings.as_judge), runtime, "agent")
        address = f"{settings.model} at {self.client.url}"
        self.traits = Traits(address=address, reports_tools=True, model=settings.as_judge)

    def open(self, opening: Opening) -> "ChatConversation":
        return ChatConversation(self, opening)


class ChatConversation(BaseConversation):
    def __init__(self, agent: ChatAgent, opening: Opening) -> None:
        super().__init__(opening)
        self._agent = agent
        if agent.settings.system:
            self.messages.insert(0, {"role": "system", "content": agent.settings.system})

    async def send(self, text: str, clock: Clock) -> Reply:
        self.said("user", text)
        params = self._agent.settings.params
        try:
            answer = await self._agent.client.complete(
                self.messages, clock, required=params, headers=self.headers
            )
        except Rejected as rejected:
            raise AgentError(str(rejected), status=rejected.status) from None
        self.said("assistant", answer.text)
        return Reply(answer.text, read_tool_calls(answer.message.get("tool_calls")), answer.usage, answer.id)
