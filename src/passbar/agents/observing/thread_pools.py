"""A job given to a thread pool, or to `run_in_executor`, belongs to the conversation that gave it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from typing import Any

from passbar.agents.observing.recording import current, owner, starters
from passbar.agents.observing.watch import Patches


def install(patches: Patches) -> None:
    original = ThreadPoolExecutor.submit

    def submit(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        giver = owner()

        def run() -> Any:
            # A pool serves all who give it jobs, whoever made it start this thread.
            starters.pop(current_thread(), None)
            token = current.set(giver)
            try:
                return job(*args, **kwargs)
            finally:
                current.reset(token)

        return original(pool, run)

    patches.set(ThreadPoolExecutor, "submit", submit)
