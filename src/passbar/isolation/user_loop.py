"""The event loop on which async user code runs, apart from the engine's."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any, ClassVar

from passbar.isolation.user_threads import Job, current_job


class UserLoop:
    """The user's event loop. It knows how long each job has held it, and which one holds it now."""

    # Kept for the next run in this process, since an agent's clients stay tied to their first loop.
    _idle: ClassVar[list["UserLoop"]] = []

    @classmethod
    def take(cls, finish: Callable[[Job], None], borrowed: asyncio.AbstractEventLoop | None) -> "UserLoop":
        idle = None if borrowed or not cls._idle else cls._idle.pop()
        # One that came through a fork has no thread.
        loop = idle if idle and idle._process == os.getpid() else cls(borrowed)
        loop._finish, loop.worst_blocker = finish, ("", 0.0)
        return loop

    def __init__(self, borrowed: asyncio.AbstractEventLoop | None) -> None:
        self._finish: Callable[[Job], None]
        self._process = os.getpid()
        self._borrowed = borrowed is not None
        self._loop = borrowed or asyncio.new_event_loop()
        self._busy = 0.0
        self.step: tuple[Job | None, float] | None = None
        self.jobs: set[Job] = set()
        self.worst_blocker = ("", 0.0)
        if not borrowed:
            # Every step of every task passes through call_soon, in that task's context.
            self._loop.call_soon = partial(self._loop.call_soon, self._timed)  # type: ignore[method-assign, assignment, arg-type]
            threading.Thread(target=self._spin, name="passbar-user-loop", daemon=True).start()

    def _spin(self) -> None:
        asyncio.set_event_loop(self._loop)
        while True:
            # sys.exit() in a task that the agent started would otherwise end the loop for everyone.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()

    def _timed(self, callback: Callable[..., Any], *arguments: Any) -> None:
        job, started = self.step = current_job.get(), perf_counter()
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

    def submit(self, jobs: list[Job]) -> None:
        self.jobs.update(jobs)
        for job in jobs:
            job.busy_before = self._busy
        self._loop.call_soon_threadsafe(self._begin, jobs)

    def _begin(self, jobs: list[Job]) -> None:
        for job in jobs:
            if not job.future.done():
                context = contextvars.copy_context()
                context.run(current_job.set, job)
                job.task = self._loop.create_task(self._run(job), context=context)

    async def _run(self, job: Job) -> None:
        started, busy_before, finish = perf_counter(), self._busy, self._finish
        try:
            job.value = await job.call()
        except BaseException as error:
            job.error = error
        job.seconds = perf_counter() - started
        job.delay = self._busy - busy_before - job.own
        # The task's context holds the job: let them go without the garbage collector.
        job.task = None
        finish(job)

    def held_by_others(self, job: Job) -> float:
        step = self.step
        ongoing = perf_counter() - step[1] if step and step[0] is not job else 0.0
        return self._busy - job.busy_before - job.own + ongoing

    def cancel(self, job: Job) -> None:
        if task := job.task:
            self._loop.call_soon_threadsafe(task.cancel)

    def give_back(self) -> None:
        if not self._borrowed:
            self._idle.append(self)
