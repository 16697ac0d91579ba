"""The `a2a` target: an agent behind A2A 1.0, by its JSON-RPC or HTTP+JSON binding."""

import asyncio
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

from yarl import URL

from passbar.agents.base import approval_word, as_data
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.agents.wire.a2a_parts import CONFIRMATION, PartReader
from passbar.agents.wire.remote import CONVERSATION_NAMES, RemoteAgent, RemoteConversation, RemoteSettings
from passbar.agents.wire.templates import Templates
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import AgentError, Trouble
from passbar.llm.shapes import error_text, reading
from passbar.model import Reply
from passbar.replies import read_reply
from passbar.runtime import Runtime

_VERSION = {"A2A-Version": "1.0"}
_CARD = ".well-known/agent-card.json"
_BINDINGS = ("JSONRPC", "HTTP+JSON")
_RUNNING = ("SUBMITTED", "WORKING")
_WAITING = ("INPUT_REQUIRED", "AUTH_REQUIRED")
_FAILED = ("FAILED", "REJECTED", "CANCELED")
# JSON-RPC's "method not found" and A2A's "version not supported".
_OTHER_VERSION = (-32601, -32009)
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.02, 0.5


class A2aSettings(RemoteSettings, frozen=True, kw_only=True):
    reports_tools: bool = False


class _Interface(NamedTuple):
    url: str
    binding: str = "JSONRPC"
    tenant: str | None = None


def build(target: Target, runtime: Runtime) -> Agent:
    return A2aAgent(target, target.settings(A2aSettings), runtime)


class A2aAgent(RemoteAgent):
    def __init__(self, target: Target, settings: A2aSettings, runtime: Runtime) -> None:
        super().__init__(target, settings, Templates(target, CONVERSATION_NAMES), runtime)
        self.traits = Traits(
            address=settings.url,
            takes_history=False,
            reports_tools=settings.reports_tools,
            may_report_usage=False,
        )
        self.interfaces: dict[str, _Interface] = {}
        self.discovering = asyncio.Lock()

    def open(self, opening: Opening) -> "A2aConversation":
        return A2aConversation(self, opening)


class A2aConversation(RemoteConversation):
    def __init__(self, agent: A2aAgent, opening: Opening) -> None:
        super().__init__(agent, opening)
        self._agent = agent
        self._reader = PartReader()
        # The server's ids for this conversation and, while one waits for us, its task.
        self._ids: dict[str, str] = {}

    async def send(self, text: str, clock: Clock) -> Reply:
        self._reader.begin_turn()
        return await self._exchange([{"text": text}], clock)

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        parts = [
            {
                "data": {"id": request_id, "name": CONFIRMATION, "response": {"confirmed": approve}},
                "metadata": {"adk_type": "function_response"},
            }
            for request_id in self._reader.take_confirmations()
        ]
        return await self._exchange(parts or [{"text": approval_word(approve)}], clock)

    async def _exchange(self, parts: list[Any], clock: Clock) -> Reply:
        interface = await self._interface(clock)
        params = {"message": {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": parts, **self._ids}}
        if self.opening.context:
            params["metadata"] = as_data(self.opening.context)
        self._ids.pop("taskId", None)
        result = await self._call(interface, "SendMessage", params, clock)
        with reading("an A2A 1.0 message or task", result):
            if "message" in result:
                return self._from_message(result["message"])
            task, delay = result["task"], _FIRST_POLL_SECONDS
            # The call should block until the task rests, but a server may return early.
            while _state(task) in _RUNNING:
                await asyncio.sleep(delay)
                delay = min(delay * 1.5, _LONGEST_POLL_SECONDS)
                task = await self._call(interface, "GetTask", {"id": task["id"]}, clock)
            return self._from_task(task)

    def _from_message(self, message: dict[str, Any]) -> Reply:
        self._keep_context(message)
        return self._reply(self._reader.message(message), message.get("messageId"))

    def _from_task(self, task: dict[str, Any]) -> Reply:
        state = _state(task)
        self._keep_context(task)
        text = self._reader.task(task)
        if state in _FAILED:
            why = error_text(f"the task ended as {state.lower()}: {text or ''}".removesuffix(": "))
            raise AgentError(why, self._reader.take_calls())
        if state in _WAITING:
            self._ids["taskId"] = task["id"]
        elif state != "COMPLETED":
            raise ValueError(state)
        # INPUT_REQUIRED alone is an ordinary question, which the next turn answers.
        paused = state == "AUTH_REQUIRED" or (state in _WAITING and self._reader.awaits_confirmation)
        return self._reply(text, task["id"], paused=paused)

    def _reply(self, text: str | None, run_id: Any, *, paused: bool = False) -> Reply:
        calls = self._reader.take_calls()
        if text is None and not (paused or calls):
            raise Trouble("agent", "the agent's answer has no text or data part")
        return read_reply(Reply(text or "", calls, None, run_id, "awaiting_approval" if paused else "done"))

    def _keep_context(self, answer: dict[str, Any]) -> None:
        # A server may refuse an id of our choosing, so ours is only for one that issues none.
        known = self._ids.get("contextId", self.opening.conversation_id)
        self._ids["contextId"] = answer.get("contextId") or known

    async def _call(self, interface: _Interface, method: str, params: dict[str, Any], clock: Clock) -> Any:
        if interface.binding == "HTTP+JSON":
            base = "/".join(filter(None, (interface.url.rstrip("/"), quote(interface.tenant or "", safe=""))))
            if method == "GetTask":
                return await self._fetch(f"{base}/tasks/{quote(params['id'], safe='')}", None, clock)
            return await self._fetch(f"{base}/message:send", params, clock)
        params = params | ({"tenant": interface.tenant} if interface.tenant else {})
        request = {"jsonrpc": "2.0", "id": str(uuid4()), "method": method, "params": params}
        answer = await self._fetch(interface.url, request, clock)
        with reading("a JSON-RPC response", answer):
            if not (error := answer.get("error")):
                return answer["result"]
            if error.get("code") in _OTHER_VERSION:
                raise self._agent.http.stop(f"the agent does not speak A2A 1.0: {error_text(error)}")
            raise AgentError(error_text(error))

    async def _fetch(self, url: str, body: Any, clock: Clock) -> Any:
        method = "GET" if body is None else "POST"
        return await self.request(url, body, clock, self._agent.http.json, method=method, defaults=_VERSION)

    async def _interface(self, clock: Clock) -> _Interface:
        agent, url = self._agent, self._agent.url(self.values)
        if url not in agent.interfaces:
            with clock.paused():
                async with agent.discovering:
                    if url not in agent.interfaces:
                        with agent.timers.clock("agent") as own_clock:
                            agent.interfaces[url] = await self._discover(URL(url), own_clock)
        return agent.interfaces[url]

    async def _discover(self, url: URL, clock: Clock) -> _Interface:
        is_card = url.path.endswith(".json")
        try:
            card = await self._fetch(
                str(url if is_card else (url / _CARD).with_query(url.query)), None, clock
            )
        except AgentError as error:
            if is_card or error.status not in (404, 405):
                raise
            return _Interface(str(url))
        with reading("an agent card", card):
            for offer in card.get("supportedInterfaces", ()):
                if offer["protocolBinding"] in _BINDINGS and offer.get("protocolVersion", "1")[:1] == "1":
                    # Only the path: a staging server's card may name production, which must get neither
                    # our turns nor our keys.
                    named = url.join(URL(offer["url"]))
                    address = url.with_path(named.raw_path, encoded=True).with_query(named.query or url.query)
                    return _Interface(str(address), offer["protocolBinding"], offer.get("tenant"))
        raise self._agent.http.stop(f"the agent's card offers A2A 1.0 by neither {' nor '.join(_BINDINGS)}")


def _state(task: dict[str, Any]) -> str:
    state: str = task["status"]["state"].removeprefix("TASK_STATE_")
    return state
