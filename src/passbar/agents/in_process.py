"""What the agents that run in this process share: each turn is recorded, and its errors are sorted."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, TypeVar

from passbar.agents.base import BaseAgent, BaseConversation
from passbar.agents.observing import merging
from passbar.agents.observing.recording import Recording, current, listeners, report_late, running
from passbar.agents.observing.watch import watch
from passbar.agents.protocol import Opening
from passbar.errors import AgentError, Disturbed, Trouble
from passbar.isolation.usercode import Raised
from passbar.model import Reply
from passbar.runtime import Runtime

T = TypeVar("T")

# How long a cancelled turn gets to unwind, still guarded, when the run ends.
_UNWIND_SECONDS = 0.5


class InProcessAgent(BaseAgent):
    def __init__(self, runtime: Runtime) -> None:
        self.user_code = runtime.user_code
        self.on_loop: set[Recording] = set()
        self._runtime = runtime

    @property
    def shows_all_calls(self) -> bool:
        """Whether a turn in which no call was seen made none."""
        return True

    async def start(self) -> None:
        watch.start(self._called_late)

    async def stop(self) -> None:
        deadline = monotonic() + _UNWIND_SECONDS
        while self.on_loop and monotonic() < deadline:
            await asyncio.sleep(0.005)
        # Their loop is about to stop, so they would never leave.
        running.difference_update(list(self.on_loop))
        watch.stop(self._called_late)
        if watch.failure:
            self._runtime.note(watch.failure)

    def _called_late(self, name: str) -> None:
        self._runtime.late_tools.add(name)
        self._runtime.note(
            f"the tool {name} was called after its conversation's last turn, so no check saw it"
        )


class InProcessConversation(BaseConversation):
    # Whether `decide` goes on with the calls that a pause left unfinished.
    resumes = False

    def __init__(self, agent: InProcessAgent, opening: Opening) -> None:
        super().__init__(opening)
        self._host = agent
        self.recording = Recording()

    def recorded(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call the agent's code. Each job has a context of its own, so nothing needs to be reset."""
        self._enter()
        try:
            return function(*arguments)
        finally:
            self._leave()

    async def recorded_async(self, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        self._enter()
        self._host.on_loop.add(self.recording)
        try:
            return await function(*arguments)
        finally:
            self._leave()
            self._host.on_loop.discard(self.recording)

    def _enter(self) -> None:
        current.set(self.recording)
        running.add(self.recording)

    def _leave(self) -> None:
        running.discard(self.recording)
        if not listeners:
            watch.leave_if_idle()

    async def observed(self, turn: Awaitable[Reply]) -> Reply:
        """The turn's reply or error, with the calls and usage that were recorded meanwhile."""
        self.opening.so_far = self._so_far
        try:
            return self._completed(await turn)
        except Raised as raised:
            trouble = _agent_trouble(raised)
        except BaseException:
            self.recording.ended = True
            raise
        if isinstance(trouble, AgentError):
            trouble.tool_calls = self._completed(Reply("", trouble.tool_calls)).tool_calls
        else:
            self.recording.ended = True
        raise trouble

    def _so_far(self) -> Reply:
        return merging.take(self.recording, Reply(""))

    def _completed(self, reply: Reply) -> Reply:
        recording = self.recording
        if recording.doubt:
            raise Disturbed(recording.doubt)
        recording.knows_calls |= self._host.shows_all_calls
        if merging.is_blank(recording):
            return reply
        return merging.take(recording, reply, resumes=self.resumes and reply.status != "done")

    async def close(self) -> None:
        recording = self.recording
        for closer in recording.closers:
            closer()
        # A turn that timed out is an error already.
        was_whole, recording.ended = not recording.ended, True
        if was_whole:
            for call in recording.calls:
                if call.started and not call.approval:
                    report_late(call.name)


def _agent_trouble(raised: Raised) -> Trouble:
    """Only an ordinary exception is the agent's own error, which `raises` may expect."""
    error = raised.error
    if isinstance(error, Trouble):
        return error
    if not isinstance(error, Exception):
        return Trouble("agent", f"the agent {raised}" if isinstance(error, SystemExit) else str(raised))
    if isinstance(error, RuntimeError) and "a different event loop" in str(error):
        return Trouble("agent", f"{raised}; each thread has a loop of its own, so make the agent async")
    status = getattr(error, "status_code", None)
    return AgentError(str(raised), status=status if isinstance(status, int) else None)
