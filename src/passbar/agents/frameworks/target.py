"""Recognises a framework's agent, or a factory of them, without importing any framework."""

import inspect
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from typing import Any, Protocol

from msgspec.structs import replace

from passbar.agents.in_process import InProcessAgent, InProcessConversation
from passbar.agents.observing.watch import watch
from passbar.agents.protocol import Opening, Traits
from passbar.clock import Clock
from passbar.errors import Stop, Trouble, UsageError
from passbar.isolation.usercode import Raised, is_async
from passbar.model import Reply, Usage
from passbar.runtime import Runtime
from passbar.text import describe

# A class in the agent's MRO, and the module here that drives it.
_DRIVERS = {
    "agents.agent.AgentBase": "openai_agents",
    "pydantic_ai.agent.abstract.AbstractAgent": "pydantic_ai",
    "langgraph.pregel.main.Pregel": "langgraph",
}
_UNCOMPILED = "langgraph.graph.state.StateGraph"
_FACTORY_ARGUMENTS: dict[str, Callable[[Opening], Any]] = {
    "context": lambda opening: opening.context,
    "conversation_id": lambda opening: opening.conversation_id,
    "config": lambda opening: {"configurable": {**opening.context, "thread_id": opening.conversation_id}},
}
_HINT = "an agent's first parameter receives the user's text; a factory returns a framework's agent"


class Driver(Protocol):
    """One conversation with a framework's agent. Its module has `Driver(agent, opening, recording)`.

    Replies have text and a status; the calls and usage come from the recording.
    """

    async def send(self, text: str) -> Reply: ...

    async def decide(self, approve: bool) -> Reply: ...


def framework_agent(subject: Any, address: str, runtime: Runtime) -> "FrameworkAgent | None":
    """None for what is neither a framework's agent nor a factory."""
    if _driver_of(subject, address):
        return FrameworkAgent(address, runtime, ready=subject)
    if (wanted := _factory_parameters(subject)) is None:
        return None
    agent = FrameworkAgent(address, runtime, factory=subject, wanted=wanted)
    if not wanted and not is_async(subject):
        try:
            agent.ready = subject()
        except (Exception, SystemExit) as error:
            raise Stop("agent", f"the agent cannot be reached: {address} raised {describe(error)}") from None
        _made_by_factory(agent.ready, address)
    return agent


def _driver_of(subject: Any, address: str) -> Any:
    """The driver's class, or None. Raises UsageError."""
    names = [f"{each.__module__}.{each.__qualname__}" for each in type(subject).__mro__]
    if _UNCOMPILED in names:
        raise UsageError(f"{address} is a graph that is not compiled", "name the result of its compile()")
    if not (kind := next((_DRIVERS[name] for name in names if name in _DRIVERS), None)):
        return None
    try:
        module = import_module(f"{__package__}.{kind}")
    except ImportError as error:
        message = f"passbar cannot run {address} with this version of its framework: {error}"
        raise UsageError(message, "upgrade the framework, or call the agent from a function") from None
    if kind == "langgraph" and "messages" not in module.input_keys(subject):
        raise UsageError(f"the input state of {address} has no messages", "call the graph from a function")
    return module.Driver


def _made_by_factory(made: Any, address: str) -> Any:
    if driver := _driver_of(made, address):
        return driver
    raise UsageError(f"{address} takes no parameter for the text, and returned {type(made).__name__}", _HINT)


def _factory_parameters(subject: Any) -> list[str] | None:
    """The arguments to fill, if `subject` is a function that has no place for the user's text."""
    if inspect.isclass(subject) or not callable(subject):
        return None
    try:
        parameters = list(inspect.signature(subject).parameters.values())
    except ValueError:
        return None
    wanted = [each.name for each in parameters if each.name in _FACTORY_ARGUMENTS]
    others = [each for each in parameters if each.name not in wanted]
    if any(each.default is each.empty for each in others):
        return None
    # What cannot be tried out at once is a factory only beside a framework; `reply(text="")` never is.
    has_framework = any(name.rpartition(".")[0] in sys.modules for name in _DRIVERS)
    if (parameters or is_async(subject)) and not has_framework:
        return None
    return None if parameters and parameters[0].default == "" else wanted


class FrameworkAgent(InProcessAgent):
    def __init__(
        self,
        address: str,
        runtime: Runtime,
        *,
        ready: Any = None,
        factory: Callable[..., Any] | None = None,
        wanted: list[str] | None = None,
    ) -> None:
        super().__init__(runtime)
        self.traits = Traits(address=address, reports_tools=True)
        self.ready = ready
        self.factory = factory
        self.wanted = wanted or []

    def open(self, opening: Opening) -> "FrameworkConversation":
        return FrameworkConversation(self, opening)


class FrameworkConversation(InProcessConversation):
    resumes = True
    _driver: Driver | None = None

    def __init__(self, agent: FrameworkAgent, opening: Opening) -> None:
        super().__init__(agent, opening)
        self._agent = agent

    async def send(self, text: str, clock: Clock) -> Reply:
        if self._driver is None:
            made = await self._instance(clock)
            try:
                driver = _made_by_factory(made, self._agent.traits.address)
            except UsageError as error:
                raise Stop("agent", f"the agent cannot be reached: {error}") from None
            if watch.failure:
                raise Stop("harness", watch.failure)
            self._driver = driver(made, self.opening, self.recording)
        return await self._step(clock, self._driver.send, text)

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        self.recording.answer(approve)
        return await self._step(clock, self._resume, approve)

    async def _instance(self, clock: Clock) -> Any:
        """A factory makes a new agent for each conversation."""
        agent = self._agent
        if agent.factory is None:
            return agent.ready
        made, agent.ready = agent.ready, None
        if made is not None:
            return made
        make = partial(
            agent.factory, **{name: _FACTORY_ARGUMENTS[name](self.opening) for name in agent.wanted}
        )
        recorded: Callable[..., Any] = self.recorded_async if is_async(make) else self.recorded
        try:
            made = await agent.user_code.call(partial(recorded, make), clock)
        except Raised as raised:
            raise Trouble("agent", f"{agent.traits.address} raised {raised}") from None
        # Making the agent is no part of its latency.
        clock.measured = None
        return made

    async def _resume(self, approve: bool) -> Reply:
        assert self._driver
        reply = await self._driver.decide(approve)
        # It may call no model, and the turn's usage is still known.
        return reply if self.recording.usages else replace(reply, usage=Usage())

    async def _step(self, clock: Clock, step: Callable[[Any], Awaitable[Reply]], argument: Any) -> Reply:
        job = partial(self.recorded_async, step, argument)
        return await self.observed(self._agent.user_code.call_async(job, clock))
