"""Calls user code away from the engine's loop, so that it can hang, block or exit and harm no one else.

Sync code runs on daemon threads, and async code on one event loop of its own.
"""

import asyncio
import contextvars
import inspect
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from passbar.clock import Clock
from passbar.errors import Disturbed
from passbar.text import describe

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

# A step on the event loop that lasts longer than this is blocking it.
_BLOCKING_SECONDS = 0.25

# The case that the engine's current task works on, to name it when it disturbs others.
current_case: contextvars.ContextVar[str] = contextvars.ContextVar("case", default="user code")
_current_job: contextvars.ContextVar["_Job | None"] = contextvars.ContextVar("job", default=None)


class Raised(Exception):
    """User code raised `error`, which may be anything, SystemExit too."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(describe(error))
        self.error = error


def is_async(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class _Job:
    __slots__ = ("busy_before", "call", "case", "delay", "error", "future", "own", "seconds", "task", "value")

    def __init__(self, call: Callable[[], Any], future: "asyncio.Future[None]") -> None:
        self.call = call
        self.future = future
        self.case = current_case.get()
        self.value: Any = None
        self.error: BaseException | None = None
        self.task: asyncio.Task[None] | None = None
        self.seconds = self.own = self.delay = self.busy_before = 0.0

    def run_here(self) -> Any:
        _current_job.set(self)
        return self.call()


def is_user_call() -> bool:
    """Whether the engine called the running code, rather than a thread that user code started."""
    return _current_job.get() is not None


class Threads:
    """Daemon threads, one more whenever all are busy. With `most=1`, all calls share one thread."""

    def __init__(self, finish: Callable[[_Job], None], most: float = float("inf")) -> None:
        self._finish = finish
        self._most = most
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._count = 0
        self._submitted = 0
        self._lock = threading.Lock()

    def submit(self, jobs: list[_Job]) -> None:
        with self._lock:
            self._submitted += len(jobs)
            missing = int(min(self._submitted, self._most)) - self._count
        for job in jobs:
            self._jobs.put(job)
        for _ in range(missing):
            self._count += 1
            threading.Thread(target=self._work, name="passbar-user", daemon=True).start()

    def _work(self) -> None:
        while job := self._jobs.get():
            started = perf_counter()
            try:
                job.value = contextvars.Context().run(job.run_here)
            except BaseException as error:
                job.error = error
            job.seconds = perf_counter() - started
            with self._lock:
                self._submitted -= 1
            self._finish(job)

    def close(self) -> None:
        for _ in range(self._count):
            self._jobs.put(None)


class _Loop:
    """The user's event loop. It knows how long each job has held it, and which one holds it now."""

    def __init__(self, finish: Callable[[_Job], None], borrowed: asyncio.AbstractEventLoop | None) -> None:
        self._finish = finish
        self._borrowed = borrowed is not None
        self._loop = borrowed or asyncio.new_event_loop()
        self._closed = False
        self._busy = 0.0
        self.step: tuple[_Job | None, float] | None = None
        self.jobs: set[_Job] = set()
        self.worst_blocker = ("", 0.0)
        if not borrowed:
            # Every step of every task passes through call_soon, in that task's context.
            self._loop.call_soon = partial(self._loop.call_soon, self._timed)  # type: ignore[method-assign, assignment, arg-type]
            threading.Thread(target=self._spin, name="passbar-user-loop", daemon=True).start()

    def _spin(self) -> None:
        asyncio.set_event_loop(self._loop)
        while not self._closed:
            # sys.exit() in a task that the agent started would otherwise end the loop for everyone.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()
        self._loop.close()

    def _timed(self, callback: Callable[..., Any], *arguments: Any) -> None:
        job, started = self.step = _current_job.get(), perf_counter()
        try:
            callback(*arguments)
        finally:
            held = perf_counter() - started
            self.step = None
            self._busy += held
            if job:
                job.own += held
                if held > self.worst_blocker[1]:
                    self.worst_blocker = (job.case, held)

    def submit(self, jobs: list[_Job]) -> None:
        self.jobs.update(jobs)
        for job in jobs:
            job.busy_before = self._busy
        self._loop.call_soon_threadsafe(self._begin, jobs)

    def _begin(self, jobs: list[_Job]) -> None:
        for job in jobs:
            if not job.future.done():
                context = contextvars.copy_context()
                context.run(_current_job.set, job)
                job.task = self._loop.create_task(self._run(job), context=context)

    async def _run(self, job: _Job) -> None:
        started, busy_before = perf_counter(), self._busy
        try:
            job.value = await job.call()
        except BaseException as error:
            job.error = error
        job.seconds = perf_counter() - started
        job.delay = self._busy - busy_before - job.own
        # The task's context holds the job: let them go without the garbage collector.
        job.task = None
        self._finish(job)

    def held_by_others(self, job: _Job) -> float:
        step = self.step
        ongoing = perf_counter() - step[1] if step and step[0] is not job else 0.0
        return self._busy - job.busy_before - job.own + ongoing

    def cancel(self, job: _Job) -> None:
        if (task := job.task) and not self._closed:
            self._loop.call_soon_threadsafe(task.cancel)

    def close(self) -> None:
        if not self._borrowed and not self._closed:
            self._closed = True
            self._loop.call_soon_threadsafe(self._loop.stop)


class UserCode:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        # The caller's own loop, under `evaluate_async`, where the agent's clients may be bound to it.
        self.borrowed_loop: asyncio.AbstractEventLoop | None = None
        # Runs just before user code does, so that the journal names whoever may end the process.
        self.before_call: Callable[[], None] = lambda: None
        self.lost_a_loop = False
        self._engine: asyncio.AbstractEventLoop | None = None
        self._threads = Threads(self._finish)
        self._loop: _Loop | None = None
        self._outbox: dict[Threads | _Loop, list[_Job]] = {}
        self._inbox: deque[_Job] = deque()
        self._woken = False

    def own_thread(self) -> Threads:
        """For an object that must stay on the thread that made it. Close it when done."""
        return Threads(self._finish, most=1)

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
        loop = self._loop = self._loop or _Loop(self._finish, self.borrowed_loop)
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
        self._threads.close()
        if self._loop:
            self._loop.close()

    def _excuse(self, loop: _Loop, job: _Job) -> float:
        step = loop.step
        if step and step[0] is not job and perf_counter() - step[1] > self._timeout + _BLOCKING_SECONDS:
            self._abandon(loop, step[0].case if step[0] else "a background task")
        return loop.held_by_others(job)

    def _abandon(self, loop: _Loop, culprit: str) -> None:
        if self._loop is loop:
            self._loop = None
        self.lost_a_loop = True
        for job in (*loop.jobs, *self._outbox.pop(loop, ())):
            if not job.future.done():
                job.future.set_exception(Disturbed(f"{culprit} blocked the event loop for good"))

    def _post(self, function: Callable[[], Any], runner: Threads | _Loop) -> _Job:
        """Jobs cross between threads in batches, because each wake-up costs more than a quick call."""
        engine = self._engine = self._engine or asyncio.get_running_loop()
        job = _Job(function, engine.create_future())
        if not self._outbox:
            engine.call_soon(self._dispatch)
        self._outbox.setdefault(runner, []).append(job)
        return job

    def _dispatch(self) -> None:
        self.before_call()
        outbox, self._outbox = self._outbox, {}
        for runner, jobs in outbox.items():
            runner.submit(jobs)

    def _finish(self, job: _Job) -> None:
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


def _outcome(job: _Job, clock: Clock) -> Any:
    clock.measured = (clock.measured or 0.0) + job.seconds
    clock.delay += job.delay
    if job.error is not None:
        raise Raised(job.error)
    return job.value
