"""Tells a thread or task that one conversation left behind from a worker that serves them all."""

import asyncio
import queue
from collections.abc import Callable
from threading import Thread, current_thread
from typing import Any
from weakref import WeakKeyDictionary

from passbar.agents.observing.recording import Recording, current, owner, starters
from passbar.agents.observing.watch import Patches
from passbar.isolation.user_threads import current_job

# The one conversation that has put work into a queue; None once there have been more.
_givers: WeakKeyDictionary[Any, Recording | None] = WeakKeyDictionary()


def install(patches: Patches) -> None:
    start = Thread.start

    def start_noted(thread: Thread) -> None:
        if starter := _working_for():
            starters[thread] = starter
        start(thread)

    patches.set(Thread, "start", start_noted)
    # A LifoQueue, which connection pools use, overrides these.
    for kind, on_get in ((queue.Queue, _thread_got), (asyncio.Queue, _task_got)):
        patches.set(kind, "_put", _after(_given, vars(kind)["_put"]))
        patches.set(kind, "_get", _after(on_get, vars(kind)["_get"]))


def _working_for() -> Recording | None:
    return owner() or starters.get(current_thread())


def _after(note: Callable[[Any], None], method: Callable[..., Any]) -> Callable[..., Any]:
    def noted(line: Any, *item: Any) -> Any:
        note(line)
        return method(line, *item)

    return noted


def _given(line: Any) -> None:
    if (giver := _working_for()) and _givers.setdefault(line, giver) is not giver:
        _givers[line] = None


def _is_from_another(line: Any) -> bool:
    return line in _givers and not (_givers[line] and _givers[line] is _working_for())


def _thread_got(line: Any) -> None:
    if _is_from_another(line):
        starters.pop(current_thread(), None)


def _task_got(line: Any) -> None:
    if _is_from_another(line):
        job = current_job.get()
        # A turn's own task stays its conversation's, whatever it reads.
        if not (job and job.task and job.task is asyncio.current_task(job.task.get_loop())):
            current.set("shared")
