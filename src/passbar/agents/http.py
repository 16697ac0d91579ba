"""The `http` target."""

import msgspec

from passbar.agents.base import BaseAgent, BaseConversation
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import AgentError
from passbar.llm.http import Http, Rejected, check_url
from passbar.model import Reply
from passbar.replies import read_reply
from passbar.runtime import Runtime
from passbar.settings import TargetSettings
from passbar.validation import Text


class HttpSettings(TargetSettings, frozen=True, kw_only=True):
    url: Text
    headers: dict[str, str] = {}


def build(target: Target, runtime: Runtime) -> Agent:
    return HttpAgent(target.settings(HttpSettings), runtime)


class HttpAgent(BaseAgent):
    def __init__(self, settings: HttpSettings, runtime: Runtime) -> None:
        check_url(settings.url)
        self.settings = settings
        self.http = Http(runtime, "agent")
        self.traits = Traits(address=settings.url)

    def open(self, opening: Opening) -> "HttpConversation":
        return HttpConversation(self, opening)


class HttpConversation(BaseConversation):
    def __init__(self, agent: HttpAgent, opening: Opening) -> None:
        super().__init__(opening)
        self._agent = agent

    async def send(self, text: str, clock: Clock) -> Reply:
        self.said("user", text)
        settings, http, opening = self._agent.settings, self._agent.http, self.opening
        body = {
            "conversation_id": opening.conversation_id,
            "input": text,
            "messages": self.messages,
            "context": opening.context,
        }
        try:
            answer = await http.request(
                settings.url, settings.headers | self.headers, msgspec.json.encode(body), clock, http.json
            )
        except Rejected as rejected:
            raise AgentError(str(rejected), status=rejected.status) from None
        reply = read_reply(answer)
        self.said("assistant", reply.text)
        return reply
