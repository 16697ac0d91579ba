"""The `python` target: a function, a generator of text, a class or a framework's agent, in this process."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from passbar.agents.base import approval_word, key_prefix
from passbar.agents.frameworks.target import framework_agent
from passbar.agents.in_process import InProcessAgent, InProcessConversation
from passbar.agents.observing.decorator import Declared
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import Stop, Trouble, UsageError
from passbar.isolation import link
from passbar.isolation.imports import ImportFailed
from passbar.isolation.usercode import is_async
from passbar.model import Reply
from passbar.replies import check_size, read_reply
from passbar.runtime import Runtime
from passbar.settings import TargetSettings
from passbar.validation import Text

_FILLED = ("messages", "conversation_id", "context", "approval")


class PythonSettings(TargetSettings, frozen=True, kw_only=True):
    agent: Text


def build(target: Target, runtime: Runtime) -> Agent:
    settings = target.settings(PythonSettings)
    address = settings.agent
    if settings.traces:
        hint = "leave it out: the spans of an agent in this process are read with no set-up"
        raise UsageError(f"{key_prefix(target)}traces is for an agent in another process", hint)
    # The command's process holds no other agent, so all its decorated tools are this one's.
    tools_before = 0 if link.is_supervised() else Declared.so_far
    try:
        agent = runtime.importer.reference(address) if target.agent is None else target.agent
    except ImportFailed as error:
        raise Stop("agent", f"the agent cannot be reached: {error}") from None
    return framework_agent(agent, address, runtime) or PythonAgent(agent, address, runtime, tools_before)


class _Shape:
    """Which arguments a callable wants: the text or `messages` first, and the others by name."""

    def __init__(
        self, function: Callable[..., Any], address: str, *, takes_text: bool, skip: int = 0
    ) -> None:
        try:
            parameters = list(inspect.signature(function).parameters.values())[skip:]
        except ValueError:
            parameters = [inspect.Parameter("text", inspect.Parameter.POSITIONAL_ONLY)][:takes_text]
        if takes_text and not parameters:
            raise UsageError(f"{address} takes no parameter", "its first one receives the user's text")
        self.first = parameters.pop(0) if takes_text else None
        self.named = [each.name for each in parameters if each.name in _FILLED]
        for each in parameters:
            if each.name not in _FILLED and each.default is each.empty and "*" not in str(each)[:2]:
                raise UsageError(
                    f"{address} needs {each.name}, which passbar cannot fill",
                    f"it fills {', '.join(_FILLED)}",
                )
        self.takes_messages = "messages" in (*self.named, self.first and self.first.name)

    def bind(self, function: Callable[..., Any], text: str, talk: "PythonConversation") -> Callable[[], Any]:
        values = {name: _filled(name, talk) for name in self.named}
        if self.first is None:
            return partial(function, **values)
        first = _filled("messages", talk) if self.first.name == "messages" else text
        if self.first.kind is self.first.KEYWORD_ONLY:
            return partial(function, **values, **{self.first.name: first})
        return partial(function, first, **values)


def _filled(name: str, talk: "PythonConversation") -> Any:
    if name == "messages":
        return [dict(message) for message in talk.messages]
    return talk.approval if name == "approval" else getattr(talk.opening, name)


class PythonAgent(InProcessAgent):
    def __init__(self, agent: Any, address: str, runtime: Runtime, tools_before: int) -> None:
        """`tools_before` counts the process's decorated tools that may be another agent's."""
        super().__init__(runtime)
        self.agent = agent
        self._tools_before = tools_before
        self._has_earlier_tools = False
        if tools_before:
            from passbar.agents.observing.reach import reaches_a_tool

            self._has_earlier_tools = reaches_a_tool(agent)
        self.constructor = _Shape(agent, address, takes_text=False) if inspect.isclass(agent) else None
        send = getattr(agent, "send", None) if self.constructor else agent
        if not callable(send):
            hint = "name a function that calls it, a class with a send method, or a framework's agent"
            raise UsageError(f"{address} is not an agent", hint)
        is_method = self.constructor is not None and inspect.isfunction(inspect.getattr_static(agent, "send"))
        self.shape = _Shape(send, address, takes_text=True, skip=is_method)
        self.is_async = is_async(send) or inspect.isasyncgenfunction(send)
        takes_history = self.shape.takes_messages or bool(
            self.constructor and self.constructor.takes_messages
        )
        self.traits = Traits(address=address, takes_history=takes_history)

    @property
    def shows_all_calls(self) -> bool:
        return self._has_earlier_tools or Declared.so_far > self._tools_before

    def open(self, opening: Opening) -> "PythonConversation":
        return PythonConversation(self, opening)


class PythonConversation(InProcessConversation):
    approval: str | None = None

    def __init__(self, agent: PythonAgent, opening: Opening) -> None:
        super().__init__(agent, opening)
        self._agent = agent
        self._send: Any = None if agent.constructor else agent.agent
        self._make = agent.constructor and agent.constructor.bind(agent.agent, "", self)
        # An instance may hold what only its own thread can use, such as a SQLite connection.
        self._thread = agent.user_code.own_thread() if agent.constructor and not agent.is_async else None

    async def send(self, text: str, clock: Clock) -> Reply:
        self.said("user", text)
        self._text, self.approval = text, None
        return await self.observed(self._call(text, clock))

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        if "approval" not in self._agent.shape.named:
            raise Trouble(
                "harness", "to be told the answer to its pause, the agent needs a parameter named approval"
            )
        self.approval = approval_word(approve)
        return await self.observed(self._call(self._text, clock))

    async def _call(self, text: str, clock: Clock) -> Reply:
        user_code = self._agent.user_code
        reply: Reply
        if self._agent.is_async:
            reply = await user_code.call_async(partial(self.recorded_async, self._answer_async, text), clock)
        else:
            reply = await user_code.call_sync(partial(self.recorded, self._answer, text), clock, self._thread)
            if not isinstance(reply, Reply):
                reply = await user_code.call_async(partial(self.recorded_async, _awaited, reply), clock)
        self.answered(reply)
        return reply

    def _answer(self, text: str) -> Any:
        """A Reply, or what still has to be awaited."""
        if self._send is None and self._make:
            self._send = self._make().send
        answer = self._agent.shape.bind(self._send, text, self)()
        if isinstance(answer, str):
            return read_reply(answer)
        if inspect.isgenerator(answer):
            pieces = _Pieces()
            for piece in answer:
                pieces.add(piece)
            return pieces.reply()
        return answer if inspect.isawaitable(answer) or inspect.isasyncgen(answer) else read_reply(answer)

    async def _answer_async(self, text: str) -> Reply:
        return await _awaited(self._answer(text))

    async def close(self) -> None:
        await super().close()
        if self._thread:
            self._thread.close()


async def _awaited(answer: Any) -> Reply:
    if inspect.isawaitable(answer):
        answer = await answer
    if not inspect.isasyncgen(answer):
        return read_reply(answer)
    pieces = _Pieces()
    async for piece in answer:
        pieces.add(piece)
    return pieces.reply()


class _Pieces:
    """A generator's text, which may never end."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._size = 0

    def add(self, piece: Any) -> None:
        if not isinstance(piece, str):
            raise Trouble("agent", f"the agent yielded {type(piece).__name__}; a generator must yield text")
        self._size += len(piece) or 1
        check_size(self._size)
        self._pieces.append(piece)

    def reply(self) -> Reply:
        return read_reply("".join(self._pieces))
