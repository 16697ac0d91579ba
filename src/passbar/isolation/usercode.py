"""Calls user code away from the engine's loop, so that it can hang, block or exit and harm no one else.

Sync code runs on daemon threads, and async code on one event loop of its own.
"""

import asyncio
import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from passbar.clock import Clock
from passbar.errors import Disturbed
from passbar.isolation.user_loop import UserLoop
from passbar.isolation.user_threads import Job, OwnThread, Threads
from passbar.text import describe

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

# A step on the event loop that lasts longer than this is blocking it.
_BLOCKING_SECONDS = 0.25


class Raised(Exception):
    """User code raised `error`, which may be anything, SystemExit too."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(describe(error))
        self.error = error


def is_async(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class UserCode:
    def __init__(self, timeout: float, before_call: Callable[[], None]) -> None:
        self._timeout = timeout
        # The caller's own loop, under `evaluate_async`, where the agent's clients may be bound to it.
        self.borrowed_loop: asyncio.AbstractEventLoop | None = None
        self._before_call = before_call
        self.lost_a_loop = False
        self._engine: asyncio.AbstractEventLoop | None = None
        self._threads = Threads(self._finish)
        self._idle: list[OwnThread] = []
        self._loop: UserLoop | None = None
        self._outbox: dict[Threads | UserLoop, list[Job]] = {}
        self._inbox: deque[Job] = deque()
        self._woken = False

    def own_thread(self) -> OwnThread:
        """For an object that must stay on the thread that made it. Close it when done."""
        return self._idle.pop() if self._idle else OwnThread(self._finish, self._idle)

    async def call(self, function: Callable[[], Any], clock: Clock, thread: Threads | None = None) -> Any:
        """The value of a sync or async `function`. Raises Raised, or Disturbed."""
        if is_async(function):
            return await self.call_async(function, clock)
        value = await self.call_sync(function, clock, thread)
        return await self.call_async(lambda: value, clock) if inspect.isawaitable(value) else value

    async def call_sync(self, function: Callable[[], T], clock: Clock, thread: Threads | None = None) -> T:
        job = self._post(function, thread or self._threads)
        await job.future
        value: T = _outcome(job, clock)
        return value

    async def call_async(self, function: Callable[[], Awaitable[T]], clock: Clock) -> T:
        loop = self._loop = self._loop or UserLoop.take(self._finish, self.borrowed_loop)
        job = self._post(function, loop)
        clock.excuse = partial(self._excuse, loop, job)
        try:
            await job.future
        except asyncio.CancelledError:
            loop.cancel(job)
            step = loop.step
            if step and step[0] is job and perf_counter() - step[1] > _BLOCKING_SECONDS:
                self._abandon(loop, job.case)
            raise
        finally:
            clock.excuse = None
            loop.jobs.discard(job)
        value: T = _outcome(job, clock)
        return value

    def on_engine(self, work: Coroutine[Any, Any, T]) -> "Future[T]":
        """From user code: run `work` on the engine's loop."""
        assert self._engine
        return asyncio.run_coroutine_threadsafe(work, self._engine)

    @property
    def worst_blocker(self) -> str:
        """The case that has held the user's event loop longest in one go."""
        return self._loop.worst_blocker[0] if self._loop else ""

    def close(self) -> None:
        for threads in (self._threads, *self._idle):
            threads.end()
        if self._loop:
            self._loop.give_back()
            self._loop = None

    def _excuse(self, loop: UserLoop, job: Job) -> float:
        step = loop.step
        if step and step[0] is not job and perf_counter() - step[1] > self._timeout + _BLOCKING_SECONDS:
            self._abandon(loop, step[0].case if step[0] else "a background task")
        return loop.held_by_others(job)

    def _abandon(self, loop: UserLoop, culprit: str) -> None:
        if self._loop is loop:
            self._loop = None
        self.lost_a_loop = True
        for job in (*loop.jobs, *self._outbox.pop(loop, ())):
            if not job.future.done():
                job.future.set_exception(Disturbed(f"{culprit} blocked the event loop for good"))

    def _post(self, function: Callable[[], Any], runner: Threads | UserLoop) -> Job:
        """Jobs cross between threads in batches, because each wake-up costs more than a quick call."""
        engine = self._engine = self._engine or asyncio.get_running_loop()
        job = Job(function, engine.create_future())
        if not self._outbox:
            engine.call_soon(self._dispatch)
        self._outbox.setdefault(runner, []).append(job)
        return job

    def _dispatch(self) -> None:
        self._before_call()
        outbox, self._outbox = self._outbox, {}
        for runner, jobs in outbox.items():
            runner.submit(jobs)

    def _finish(self, job: Job) -> None:
        self._inbox.append(job)
        if not self._woken and self._engine:
            self._woken = True
            # A job that was given up on may end after the run has.
            with suppress(RuntimeError):
                self._engine.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._woken = False
        while self._inbox:
            future = self._inbox.popleft().future
            if not future.done():
                future.set_result(None)


def _outcome(job: Job, clock: Clock) -> Any:
    clock.measured = (clock.measured or 0.0) + job.seconds
    clock.delay += job.delay
    if job.error is not None:
        raise Raised(job.error)
    return job.value
