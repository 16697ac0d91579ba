"""The `ag-ui` target. In this protocol the client holds the conversation, and sends all of it each time."""

import re
from typing import Any
from uuid import uuid4

from msgspec.structs import replace

from passbar import jsondata
from passbar.agents.base import approval_word, as_data
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.agents.wire.ag_ui_run import Run, Thread
from passbar.agents.wire.remote import CONVERSATION_NAMES, RemoteAgent, RemoteConversation, RemoteSettings
from passbar.agents.wire.templates import Templates
from passbar.clock import Clock
from passbar.config import Target
from passbar.llm.shapes import reading
from passbar.llm.streams import read_events
from passbar.model import Reply, ToolCall
from passbar.runtime import Runtime
from passbar.validation import Text

# How servers word the result of a call that the user rejected.
_REFUSAL = (
    r"den(y|ied)|reject|declin|refused|disapprov|skipped"
    r"|\bnot (\w+ )?(approv|confirm|allow|authori|run|execut)"
    r"|user.{0,12}cancel|cancel+ed by|^\W*cancel+ed\W*$|(approved|confirmed|accepted)\W+false|^\W*$"
)


class AgUiSettings(RemoteSettings, frozen=True, kw_only=True):
    state: dict[str, Any] = {}
    resume: Any = None
    refusal: Text | None = None


def build(target: Target, runtime: Runtime) -> Agent:
    return AgUiAgent(target, target.settings(AgUiSettings), runtime)


class AgUiAgent(RemoteAgent):
    def __init__(self, target: Target, settings: AgUiSettings, runtime: Runtime) -> None:
        templates = Templates(target, CONVERSATION_NAMES)
        super().__init__(target, settings, templates, runtime)
        self.state = templates.data("state", target.table.get("state", {}))
        answers = Templates(target, ("approved", "approval", "pause", *CONVERSATION_NAMES))
        self.resume = None if settings.resume is None else answers.data("resume", target.table["resume"])
        self.refusal = re.compile(
            re.escape(settings.refusal) if settings.refusal else _REFUSAL, re.IGNORECASE
        )
        self.traits = Traits(address=settings.url, reports_tools=True)

    def open(self, opening: Opening) -> "AgUiConversation":
        return AgUiConversation(self, opening)


class AgUiConversation(RemoteConversation):
    def __init__(self, agent: AgUiAgent, opening: Opening) -> None:
        super().__init__(agent, opening)
        self._agent = agent
        self._thread: Thread | None = None
        self._interrupts: list[dict[str, Any]] = []

    async def send(self, text: str, clock: Clock) -> Reply:
        if self._thread is None:
            history = [message | {"id": str(uuid4())} for message in self.messages]
            self._thread = Thread(history, self._agent.state(self.values))
        self._thread.messages.append({"id": str(uuid4()), "role": "user", "content": text})
        self._thread.begin_turn()
        return await self._run({}, clock)

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        assert self._thread
        with reading("an AG-UI interrupt", self._interrupts):
            resume = [
                {"interruptId": each["id"], "status": "resolved", "payload": self._payload(each, approve)}
                for each in self._interrupts
            ]
        for each in self._interrupts:
            if call := self._thread.calls.get(each.get("toolCallId")):
                call.approval = None if approve else "rejected"
        reply = await self._run({"resume": resume}, clock)
        return replace(reply, tool_calls=list(map(self._unless_it_ran, reply.tool_calls or ())))

    def _unless_it_ran(self, call: ToolCall) -> ToolCall:
        """A refusal comes back as a result like any other, so only its words show that it is one."""
        words = call.result if isinstance(call.result, str) else jsondata.dumps(call.result or "")
        if call.approval != "rejected" or call.error or self._agent.refusal.search(words):
            return call
        return replace(call, approval=None)

    async def _run(self, more: dict[str, Any], clock: Clock) -> Reply:
        agent, thread = self._agent, self._thread
        assert thread
        run = Run(thread, str(uuid4()))
        body = {
            "threadId": self.opening.conversation_id,
            "runId": run.id,
            "protocolVersion": "1.0",
            "messages": thread.messages,
            "state": thread.state,
            "tools": [],
            "context": [],
            "forwardedProps": as_data(self.opening.context),
        }
        self.opening.so_far = run.so_far
        await self.request(
            agent.url(self.values),
            body | more,
            clock,
            lambda response: read_events(agent.http, response, clock, run.take),
            defaults={"Accept": "text/event-stream"},
        )
        self._interrupts = run.interrupts
        return run.reply()

    def _payload(self, interrupt: dict[str, Any], approve: bool) -> Any:
        if self._agent.resume:
            answer = {"approved": approve, "approval": approval_word(approve), "pause": interrupt}
            return self._agent.resume(self.values | answer)
        schema = interrupt.get("responseSchema") or {}
        if schema.get("type") == "boolean":
            return approve
        switches = [
            name for name, each in schema.get("properties", {}).items() if each.get("type") == "boolean"
        ]
        return {switches[0] if len(switches) == 1 else "approved": approve}
