"""The `chat` target: a model, a system prompt, and tools that only pretend."""

from typing import Any

from msgspec import field
from msgspec.structs import replace

from passbar.agents.base import BaseAgent, BaseConversation, key_prefix
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import AgentError, Stop, Trouble, UsageError
from passbar.llm.client import ModelClient
from passbar.llm.http import Rejected
from passbar.llm.providers import resolve
from passbar.llm.wire import Completion, Tool
from passbar.model import Reply, ToolCall, Usage
from passbar.replies import read_reply, read_tool_call
from passbar.runtime import Runtime
from passbar.settings import ModelSettings, Section, TargetSettings
from passbar.text import plural
from passbar.validation import Count, Text


class ToolSettings(Section, frozen=True, kw_only=True):
    name: Text
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    result: Any = "ok"
    error: Text | None = None


class ChatSettings(TargetSettings, frozen=True, kw_only=True):
    model: Text
    base_url: Text | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}
    params: dict[str, Any] = {}
    system: Text | None = None
    stream: bool = False
    tools: list[ToolSettings] = []
    max_steps: Count = 10

    @property
    def as_judge(self) -> ModelSettings:
        return ModelSettings(
            model=self.model, base_url=self.base_url, api_key=self.api_key, headers=self.headers
        )


def build(target: Target, runtime: Runtime) -> Agent:
    return ChatAgent(target, target.settings(ChatSettings), runtime)


class ChatAgent(BaseAgent):
    def __init__(self, target: Target, settings: ChatSettings, runtime: Runtime) -> None:
        if "stream" in settings.params:
            raise UsageError(f"{key_prefix(target)}params.stream is not taken", "set stream on the target")
        self.settings = settings
        self.meter = runtime.meter
        self.client = ModelClient(resolve(settings.as_judge), runtime, "agent")
        self.params = settings.params
        self._tools = {tool.name: tool for tool in settings.tools}
        if len(self._tools) < len(settings.tools):
            raise UsageError(f"{key_prefix(target)}tools has a name twice", "give each tool its own")
        if settings.tools:
            self._offer_tools(target)
        address = f"{settings.model} at {self.client.url}"
        self.traits = Traits(address=address, reports_tools=True, model=settings.as_judge)

    def open(self, opening: Opening) -> "ChatConversation":
        return ChatConversation(self, opening)

    def _offer_tools(self, target: Target) -> None:
        from passbar.agents.wire.templates import Templates

        templates = Templates(target, ["context"])
        self._results = {
            tool.name: templates.data("tools.result", written.get("result", tool.result))
            for tool, written in zip(self.settings.tools, target.table["tools"], strict=True)
        }
        tools = (Tool(tool.name, tool.description, tool.parameters) for tool in self.settings.tools)
        self.params = {"tools": [self.client.format.tool(tool) for tool in tools]} | self.params

    def pretend(self, call: ToolCall, context: dict[str, Any]) -> ToolCall:
        if (tool := self._tools.get(call.name)) is None:
            return replace(call, error=f"there is no tool named {call.name}")
        if not isinstance(call.arguments, dict | None):
            return replace(call, error="the arguments are not a JSON object")
        if tool.error:
            return replace(call, error=tool.error)
        return replace(call, result=self._results[call.name]({"context": context}))


class ChatConversation(BaseConversation):
    def __init__(self, agent: ChatAgent, opening: Opening) -> None:
        super().__init__(opening)
        self._agent = agent
        if agent.settings.system:
            self.messages.insert(0, {"role": "system", "content": agent.settings.system})

    async def send(self, text: str, clock: Clock) -> Reply:
        self.said("user", text)
        steps: list[Completion] = []
        calls: list[ToolCall] = []
        try:
            await self._converse(steps, calls, clock)
        except (Trouble, Stop) as trouble:
            # The engine counts the tokens only of a turn that is answered.
            for step in steps:
                self._agent.meter.end_call("agent", step.usage)
            if isinstance(trouble, AgentError):
                trouble.tool_calls = calls
            raise
        counts = [step.usage for step in steps if step.usage]
        usage = sum(counts, Usage()) if len(counts) == len(steps) else None
        return read_reply(Reply("\n".join(s.text for s in steps if s.text), calls, usage, steps[-1].id))

    async def _converse(self, steps: list[Completion], calls: list[ToolCall], clock: Clock) -> None:
        agent = self._agent
        while len(steps) < agent.settings.max_steps:
            # The engine has counted the turn's first call.
            if steps:
                agent.meter.begin_call("agent")
            steps.append(step := await self._complete(clock))
            asked = [read_tool_call(call) for call in step.tool_calls]
            if step.cut_off == "error" or (step.cut_off and not step.text and not asked):
                raise AgentError(f"the model stopped with no answer: {step.cut_off}")
            if not (asked and agent.settings.tools):
                calls += asked
                self.said("assistant", step.text)
                return
            made = [agent.pretend(call, self.opening.context) for call in asked]
            calls += made
            self.messages += agent.client.format.with_results(step, made)
        raise AgentError(f"the model was still calling tools after {plural(len(steps), 'step')} (max_steps)")

    async def _complete(self, clock: Clock) -> Completion:
        agent = self._agent
        try:
            return await agent.client.complete(
                self.messages,
                clock,
                required=agent.params,
                headers=self.headers,
                stream=agent.settings.stream,
            )
        except Rejected as rejected:
            raise AgentError(str(rejected), status=rejected.status) from None
