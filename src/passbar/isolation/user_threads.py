"""One call of user code, and the threads that run the sync ones."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from queue import SimpleQueue
from time import perf_counter
from typing import Any

# The case that the engine's current task works on, to name it when it disturbs others.
current_case: contextvars.ContextVar[str] = contextvars.ContextVar("case", default="user code")
current_job: contextvars.ContextVar["Job | None"] = contextvars.ContextVar("job", default=None)


class Job:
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
        current_job.set(self)
        return self.call()


def is_user_call() -> bool:
    """Whether the engine called the running code, rather than a thread that user code started."""
    return current_job.get() is not None


class Threads:
    """Daemon threads, one more whenever all are busy."""

    def __init__(self, finish: Callable[[Job], None], most: float = float("inf")) -> None:
        self._finish = finish
        self._most = most
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._count = 0
        self._submitted = 0
        self._lock = threading.Lock()

    def submit(self, jobs: list[Job]) -> None:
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

    def end(self) -> None:
        for _ in range(self._count):
            self._jobs.put(None)


class OwnThread(Threads):
    """One thread for all its calls. Closing it puts it back in `idle`, unless a call still hangs in it."""

    def __init__(self, finish: Callable[[Job], None], idle: list["OwnThread"]) -> None:
        super().__init__(finish, most=1)
        self._idle = idle

    def close(self) -> None:
        if self._submitted:
            self.end()
        else:
            self._idle.append(self)
