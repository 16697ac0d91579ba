"""The `http` target: passbar's own request and answer, or any JSON API through templates and paths."""

from functools import partial
from typing import Any, Literal

from passbar import jsondata
from passbar.agents.base import approval_word, key_prefix, turn_request
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.agents.wire.calls import CallLog
from passbar.agents.wire.events import AT_CLOSE, EXAMPLE, Collector, EventSettings
from passbar.agents.wire.paths import Path
from passbar.agents.wire.remote import CONVERSATION_NAMES, RemoteAgent, RemoteConversation, RemoteSettings
from passbar.agents.wire.templates import Templates
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import Trouble, UsageError
from passbar.llm.http import Response
from passbar.llm.streams import read_events
from passbar.model import Reply
from passbar.replies import read_reply
from passbar.runtime import Runtime
from passbar.settings import Section
from passbar.text import excerpt
from passbar.validation import Text

_TURN_NAMES = ("input", "messages", "session", *CONVERSATION_NAMES)
_APPROVAL_NAMES = ("approved", "approval", "pause", *_TURN_NAMES)
_PATH_KEYS = ("reply", "tool_calls", "usage", "session", "paused", "error")
_SSE = "text/event-stream"

Body = dict[str, Any] | list[Any]


class ApprovalSettings(Section, frozen=True, kw_only=True):
    body: Body
    url: Text | None = None


class HttpSettings(RemoteSettings, frozen=True, kw_only=True):
    method: Literal["POST", "PUT", "GET"] = "POST"
    body: Body | None = None
    reply: Text | None = None
    tool_calls: Text | None = None
    usage: Text | None = None
    session: Text | None = None
    paused: Text | None = None
    error: Text | None = None
    events: EventSettings | None = None
    approval: ApprovalSettings | None = None


def build(target: Target, runtime: Runtime) -> Agent:
    return HttpAgent(target, target.settings(HttpSettings), runtime)


class HttpAgent(RemoteAgent):
    def __init__(self, target: Target, settings: HttpSettings, runtime: Runtime) -> None:
        turn, answer = Templates(target, _TURN_NAMES), Templates(target, _APPROVAL_NAMES)
        super().__init__(target, settings, turn, runtime)
        self.settings = settings
        self.body = None if settings.body is None else turn.data("body", target.table["body"])
        approval = target.table.get("approval", {})
        self.approval_url = answer.url("approval.url", approval["url"]) if "url" in approval else self.url
        self.approval_body = answer.data("approval.body", approval["body"]) if approval else None
        prefix = key_prefix(target)
        self.paths = _paths(settings, prefix)
        self.is_standard = settings.body is None and settings.method != "GET"
        self.needs_session = "session" in turn.used | answer.used
        if self.needs_session and "session" not in self.paths:
            key = "events.session" if settings.events else "session"
            hint = "set it to the path of the id in the answer, or use {{conversation_id}}"
            raise UsageError(f"{prefix}{key} is missing, and {{{{session}}}} needs it", hint)
        if settings.method == "GET" and settings.body is not None:
            raise UsageError(f"{prefix}body cannot be sent with GET", "put {{input}} in the url")
        if not self.is_standard and not turn.used & {"input", "messages"}:
            key = "url" if settings.body is None else "body"
            raise UsageError(f"{prefix}{key} never sends the turn", "use {{input}} or {{messages}}")
        self.traits = Traits(
            address=settings.url,
            takes_history=self.is_standard or "messages" in turn.used,
            reports_tools="tool_calls" in self.paths or "tool_results" in self.paths,
            may_report_usage=not settings.events or "usage" in self.paths,
        )

    def open(self, opening: Opening) -> "HttpConversation":
        return HttpConversation(self, opening)


def _paths(settings: HttpSettings, prefix: str) -> dict[str, Path]:
    given = {key: value for key in _PATH_KEYS if (value := getattr(settings, key))}
    if settings.events is None:
        return {key: Path(prefix + key, value) for key, value in given.items()}
    if key := next(iter(given), None):
        hint = f"a stream is read by events.{'text' if key == 'reply' else key}"
        raise UsageError(f"{prefix}{key} cannot be used beside events", hint)
    return settings.events.paths(f"{prefix}events.")


class HttpConversation(RemoteConversation):
    def __init__(self, agent: HttpAgent, opening: Opening) -> None:
        super().__init__(agent, opening)
        self._agent = agent
        self._has_answered = False
        self.values |= {"messages": self.messages, "session": None}

    async def send(self, text: str, clock: Clock) -> Reply:
        agent = self._agent
        self.said("user", text)
        self.values["input"] = text
        self._calls = CallLog()
        body = agent.body(self.values) if agent.body else turn_request(self, text)
        return await self._exchange(agent.url(self.values), body, clock, agent.settings.method)

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        agent = self._agent
        if not (agent.approval_body or agent.is_standard):
            raise Trouble("harness", "the agent paused, and the target has no approval.body to answer with")
        self.values |= {"approved": approve, "approval": approval_word(approve)}
        body = agent.approval_body(self.values) if agent.approval_body else turn_request(self, "", approve)
        return await self._exchange(agent.approval_url(self.values), body, clock, "POST")

    async def _exchange(self, url: str, body: Any, clock: Clock, method: str) -> Reply:
        agent, events = self._agent, self._agent.settings.events
        if agent.needs_session and self._has_answered and self.values["session"] is None:
            # The server would take this for a new conversation.
            raise Trouble("agent", f"the session path {agent.paths['session'].expression} found nothing")
        read = partial(self._read_stream, events, clock) if events else self._read_whole
        accept = {"Accept": f"{_SSE}, application/x-ndjson, */*"} if events else None
        fields = await self.request(url, body, clock, read, method=method, defaults=accept)
        self._has_answered = True
        if "session" in agent.paths and fields.get("session") not in (None, ""):
            self.values["session"] = fields["session"]
        if "paused" in agent.paths and fields.get("paused"):
            self.values["pause"], fields["status"] = fields["paused"], "awaiting_approval"
        reply = read_reply(fields)
        self.answered(reply)
        return reply

    async def _read_stream(self, events: EventSettings, clock: Clock, response: Response) -> dict[str, Any]:
        collector = Collector(self._agent.paths, self._calls)
        framing = events.format or ("sse" if response.content_type == _SSE else "ndjson")
        needs_end = events.end != AT_CLOSE
        self.opening.so_far = collector.so_far
        await read_events(self._agent.http, response, clock, collector.take, framing, needs_end=needs_end)
        if not collector.has_answer:
            raise Trouble("agent", f"events.text found nothing in the stream, read as {framing}")
        return collector.fields()

    async def _read_whole(self, response: Response) -> Any:
        http, paths = self._agent.http, self._agent.paths
        if response.content_type == _SSE:
            raise Trouble(
                "harness", f"the agent answered with a stream; to read it, the target needs {EXAMPLE}"
            )
        if self._agent.settings.reply == "@" and response.content_type == "text/plain":
            answer = (await http.body(response)).decode(response.get_encoding(), "replace")
        else:
            answer = await http.json(response)
        if not paths:
            return answer
        fields: dict[str, Any] = dict(answer) if isinstance(answer, dict) else {}
        fields |= {key: path.find(answer) for key, path in paths.items()}
        if isinstance(fields.get("tool_calls"), dict):
            fields["tool_calls"] = [fields["tool_calls"]]
        if "reply" in paths:
            fields["text"] = _reply_text(fields, paths["reply"], answer)
        return fields


def _reply_text(fields: dict[str, Any], path: Path, answer: Any) -> str | None:
    found = fields["reply"]
    if isinstance(found, str):
        return found
    if isinstance(found, list) and found and all(isinstance(each, str) for each in found):
        return "\n".join(found)
    if fields.get("error") or fields.get("paused") or fields.get("status") == "awaiting_approval":
        return None
    what = "nothing" if found in (None, []) else "something other than text"
    shown = excerpt(jsondata.dumps(answer))
    raise Trouble("agent", f"the reply path {path.expression} found {what} in {shown}")
