"""The `python` target: a function, a generator of text or a class, called in this process."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from passbar.agents.base import BaseAgent, BaseConversation
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import AgentError, Stop, Trouble, UsageError
from passbar.isolation.imports import ImportFailed
from passbar.isolation.usercode import Raised, UserCode, is_async
from passbar.model import Reply
from passbar.replies import check_size, read_reply
from passbar.runtime import Runtime
from passbar.settings import TargetSettings
from passbar.validation import Text

_FILLED = ("messages", "conversation_id", "context")


class PythonSettings(TargetSettings, frozen=True, kw_only=True):
    agent: Text


def build(target: Target, runtime: Runtime) -> Agent:
    address = target.settings(PythonSettings).agent
    try:
        agent = runtime.importer.reference(address) if target.agent is None else target.agent
    except ImportFailed as error:
        raise Stop("agent", f"the agent cannot be reached: {error}") from None
    return PythonAgent(agent, address, runtime.user_code)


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

    def bind(self, function: Callable[..., Any], text: str, talk: BaseConversation) -> Callable[[], Any]:
        values = {name: _filled(name, talk) for name in self.named}
        if self.first is None:
            return partial(function, **values)
        first = _filled("messages", talk) if self.first.name == "messages" else text
        if self.first.kind is self.first.KEYWORD_ONLY:
            return partial(function, **values, **{self.first.name: first})
        return partial(function, first, **values)


def _filled(name: str, talk: BaseConversation) -> Any:
    return [dict(message) for message in talk.messages] if name == "messages" else getattr(talk.opening, name)


class PythonAgent(BaseAgent):
    def __init__(self, agent: Any, address: str, user_code: UserCode) -> None:
        self.agent = agent
        self.user_code = user_code
        self.constructor = _Shape(agent, address, takes_text=False) if inspect.isclass(agent) else None
        send = getattr(agent, "send", None) if self.constructor else agent
        if not callable(send):
            raise UsageError(f"{address} is not an agent", "name a function, or a class with a send method")
        is_method = self.constructor is not None and inspect.isfunction(inspect.getattr_static(agent, "send"))
        self.shape = _Shape(send, address, takes_text=True, skip=is_method)
        self.is_async = is_async(send) or inspect.isasyncgenfunction(send)
        takes_history = self.shape.takes_messages or bool(
            self.constructor and self.constructor.takes_messages
        )
        self.traits = Traits(address=address, takes_history=takes_history)

    def open(self, opening: Opening) -> "PythonConversation":
        return PythonConversation(self, opening)


class PythonConversation(BaseConversation):
    def __init__(self, agent: PythonAgent, opening: Opening) -> None:
        super().__init__(opening)
        self._agent = agent
        self._send: Any = None if agent.constructor else agent.agent
        self._make = agent.constructor and agent.constructor.bind(agent.agent, "", self)
        # An instance may hold what only its own thread can use, such as a SQLite connection.
        self._thread = agent.user_code.own_thread() if agent.constructor and not agent.is_async else None

    async def send(self, text: str, clock: Clock) -> Reply:
        self.said("user", text)
        user_code = self._agent.user_code
        try:
            if self._agent.is_async:
                reply = await user_code.call_async(partial(self._answer_async, text), clock)
            else:
                reply = await user_code.call_sync(partial(self._answer, text), clock, self._thread)
                if not isinstance(reply, Reply):
                    reply = await user_code.call_async(partial(_awaited, reply), clock)
        except Raised as raised:
            raise agent_trouble(raised) from None
        self.said("assistant", reply.text)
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


def agent_trouble(raised: Raised) -> Trouble:
    """Only an ordinary exception is the agent's own error, which `raises` may expect."""
    error = raised.error
    if isinstance(error, Trouble):
        return error
    if not isinstance(error, Exception):
        return Trouble("agent", f"the agent {raised}" if isinstance(error, SystemExit) else str(raised))
    status = getattr(error, "status_code", None)
    return AgentError(str(raised), status=status if isinstance(status, int) else None)
