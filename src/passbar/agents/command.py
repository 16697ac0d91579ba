"""The `command` target: a program that reads a request a line, and writes an answer a line."""

import asyncio
import shlex
from collections import deque
from time import monotonic
from typing import Annotated

import msgspec

from passbar import jsondata, limits
from passbar.agents.base import BaseAgent, BaseConversation, turn_request
from passbar.agents.children import Program, wait_for
from passbar.agents.protocol import Agent, Opening, Traits
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import AgentError, Stop, Trouble
from passbar.isolation.process import allow_open_files
from passbar.llm.lines import Lines
from passbar.model import Reply
from passbar.replies import check_size, read_reply
from passbar.runtime import Runtime
from passbar.settings import TargetSettings
from passbar.text import excerpt

_GRACE_SECONDS = 1.0
_LONGEST_START_SECONDS = 30
_POLL_SECONDS = 0.005
_LOGS = "logs belong on standard error"


class CommandSettings(TargetSettings, frozen=True, kw_only=True):
    command: Annotated[list[str], msgspec.Meta(min_length=1)]
    keep_alive: bool = False


def build(target: Target, runtime: Runtime) -> Agent:
    return CommandAgent(target.settings(CommandSettings), runtime)


class _Process:
    def __init__(self) -> None:
        self.program = Program(self._received)
        self._splitter = Lines()
        self._lines: deque[str] = deque()
        self._size = 0
        self._is_closed = False
        self._is_new = True
        self._changed = asyncio.Event()

    async def ask(self, request: bytes, clock: Clock) -> str | None:
        """Its answer; None if it closed its output first."""
        self._check_quiet()
        self._size = 0
        if not self._is_closed:
            self.program.input.write(request + b"\n")
        if self._is_new:
            self._is_new = False
            await self._start_up(len(request), clock)
        while not (self._lines or self._is_closed):
            self._changed.clear()
            await self._changed.wait()
            check_size(self._size)
        answer = self._lines.popleft() if self._lines else None
        self._check_quiet()
        return answer

    async def _start_up(self, sent: int, clock: Clock) -> None:
        """The turn's time begins when the program begins to read. Until then only the timeout holds."""
        waited = 0.0
        while self.is_idle and self.program.unread > sent:
            waited = clock.elapsed()
            self._changed.clear()
            await wait_for(self._changed, _POLL_SECONDS)
        clock.rewind(clock.elapsed() - waited)

    def _check_quiet(self) -> None:
        # A spare line would be taken for the next turn's answer.
        if self._lines:
            raise Trouble("agent", f"the program wrote a spare line ({_LOGS}): {excerpt(self._lines[0])}")

    @property
    def is_idle(self) -> bool:
        return not (self._lines or self._is_closed)

    def _received(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._is_closed = not chunk
        if self._size <= limits.REPLY_BYTES:
            lines = self._splitter.feed(chunk) + ([] if chunk else [self._splitter.rest()])
            self._lines.extend(line for line in lines if line.strip())
        self._changed.set()


class CommandAgent(BaseAgent):
    def __init__(self, settings: CommandSettings, runtime: Runtime) -> None:
        self.traits = Traits(address=shlex.join(settings.command))
        self.can_start = False
        self._probing = asyncio.Lock()
        self._stop: Stop | None = None
        self._settings = settings
        self._runtime = runtime
        self._idle: list[_Process] = []

    async def start(self) -> None:
        allow_open_files(8 * self._runtime.settings.concurrency + 256)

    def open(self, opening: Opening) -> "CommandConversation":
        return CommandConversation(self, opening)

    async def stop(self) -> None:
        await asyncio.gather(*(process.program.end(_GRACE_SECONDS) for process in self._idle))

    async def stop_unless_it_starts(self, lived: float) -> None:
        """A program ended after `lived` seconds. If it does so with no request too, no case is to blame."""
        async with self._probing:
            if not (self.can_start or self._stop):
                program = (await self.acquire()).program
                try:
                    await program.wait(min(2 * lived + 1, _LONGEST_START_SECONDS))
                    if program.has_ended:
                        why = f"the program ends before it has a request{await program.last_words()}"
                        self._stop = Stop("agent", f"the agent cannot be reached: {why}")
                    self.can_start = not program.has_ended
                finally:
                    await program.end(0)
        if self._stop:
            raise self._stop

    async def acquire(self) -> _Process:
        while self._idle:
            if (process := self._idle.pop()).is_idle:
                return process
            await process.program.end(0)
        process = _Process()
        try:
            await process.program.start(self._settings.command, self._runtime.root, self.environment)
        except (OSError, ValueError) as error:
            raise Stop("agent", f"the agent cannot be reached: {self.traits.address}: {error}") from None
        return process

    async def release(self, process: _Process, *, in_step: bool) -> None:
        if in_step and self._settings.keep_alive:
            self._idle.append(process)
        else:
            await process.program.end(_GRACE_SECONDS if in_step else 0)


class CommandConversation(BaseConversation):
    def __init__(self, agent: CommandAgent, opening: Opening) -> None:
        super().__init__(opening)
        self._agent = agent
        self._process: _Process | None = None
        # Whether each request so far has had its answer.
        self._in_step = True

    async def send(self, text: str, clock: Clock) -> Reply:
        self.said("user", text)
        return await self._exchange(turn_request(self, text), clock)

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        return await self._exchange(turn_request(self, "", approve), clock)

    async def close(self) -> None:
        if self._process:
            await self._agent.release(self._process, in_step=self._in_step)

    async def _exchange(self, request: dict[str, object], clock: Clock) -> Reply:
        if not self._in_step:
            raise Trouble("agent", "the program did not answer an earlier turn")
        with clock.paused():
            process = self._process = self._process or await self._agent.acquire()
        self._in_step, asked_at = False, monotonic()
        line = await process.ask(msgspec.json.encode(request | self.opening.headers), clock)
        if line is None:
            with clock.paused():
                await self._agent.stop_unless_it_starts(monotonic() - asked_at)
                words = await process.program.last_words()
            raise Trouble("agent", f"the program ended without answering{words}")
        self._agent.can_start = True
        try:
            reply = read_reply(_answer(line))
        except AgentError:
            self._in_step = True
            raise
        self._in_step = True
        self.answered(reply)
        return reply


def _answer(line: str) -> object:
    try:
        return jsondata.parse(line)
    except ValueError as error:
        why = error if isinstance(error, jsondata.TooDeep) else f"not JSON ({_LOGS})"
        raise Trouble("agent", f"the program's answer is {why}: {excerpt(line)}") from None
