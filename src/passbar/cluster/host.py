"""On a Dask worker: the task, and the child process in which a run's conversations take place.

Workers outlive runs. With a process for each run, none meets the modules that another imported,
and an agent that crashes or hangs takes no worker with it.
"""

import asyncio
import shutil
import socket
import tempfile
import time
from concurrent.futures import Future
from contextlib import suppress
from threading import Lock, Thread
from typing import Any

import msgspec

from passbar.cluster.wire import LAST, WORKER_LOST, Answer, Bundle, Request
from passbar.isolation.link import IMPORT_SECONDS
from passbar.isolation.process import Child
from passbar.results import Fault

# A coordinator that was killed never says that its run is over.
_IDLE_SECONDS = 300
_STALL_MARGIN = 2.0

_hosts: dict[str, "_Host"] = {}
_lock = Lock()


def talk(run: str, request: bytes) -> bytes:
    """The Dask task: a `Request` in and an `Answer` out, both as JSON."""
    from distributed import get_client, get_worker

    client: Any = get_client()
    ticket = msgspec.json.decode(request, type=Request).ticket
    if client.get_metadata([run, ticket], False):
        return msgspec.json.encode(Answer(ticket, lost=WORKER_LOST))
    client.set_metadata([run, ticket], True)
    with _lock:
        if run not in _hosts:
            _hosts[run] = _Host(run, client.get_metadata([run, "bundle"]), get_worker().local_directory)
        answer = _hosts[run].send(ticket, request)
    return answer.result()


async def release(run: str) -> bytes | None:
    """End the run's process on this worker, and give its last `Answer`."""

    def wind_down() -> bytes | None:
        with _lock:
            if (host := _hosts.get(run)) is None:
                return None
            host.close()
        return host.last_answer.result()

    # Dask calls this on the worker's event loop, which a task that holds the lock may be waiting for.
    return await asyncio.to_thread(wind_down)


class _Host:
    """Call `send` and `close` with the lock held."""

    def __init__(self, run: str, bundle: bytes, scratch: str) -> None:
        self._run = run
        self._folder = tempfile.mkdtemp(prefix="passbar-", dir=scratch)
        self._patience = msgspec.msgpack.decode(bundle, type=Bundle).flags["timeout"] + _STALL_MARGIN
        self._child = Child("passbar.cluster.child:serve", (self._folder, bundle))
        self._child.channel.settimeout(IMPORT_SECONDS)
        self.last_answer: Future[bytes] = Future()
        self._waiting = {LAST: self.last_answer}
        self._is_loaded = False
        Thread(target=self._watch, name="passbar-host", daemon=True).start()

    def send(self, ticket: str, request: bytes) -> Future[bytes]:
        answer = self._waiting[ticket] = Future()
        # If the child has died, `_watch` is about to say so.
        with suppress(OSError):
            self._child.channel.sendall(request + b"\n")
        return answer

    def close(self) -> None:
        """Ask the child to wind down. A later task starts another."""
        if _hosts.get(self._run) is self:
            del _hosts[self._run]
            with suppress(OSError):
                self._child.channel.shutdown(socket.SHUT_WR)

    def _watch(self) -> None:
        ending = None
        try:
            self._pass_on_answers()
        except TimeoutError:
            ending = "timed out and held the whole interpreter"
        except (OSError, msgspec.DecodeError):
            pass
        with _lock:
            self.close()
        code = self._child.kill()
        ending = f"{ending or f'ended the process with exit code {code}'} on a Dask worker"
        for ticket, answer in self._waiting.items():
            lost = Answer(ticket, lost=f"user code {ending}")
            unloadable = Answer(ticket, stop=Fault("agent", f"the project cannot be loaded: it {ending}"))
            answer.set_result(msgspec.json.encode(lost if self._is_loaded else unloadable))
        shutil.rmtree(self._folder, ignore_errors=True)

    def _pass_on_answers(self) -> None:
        """An empty line is a heartbeat; the first says that the project is loaded."""
        busy_at = time.monotonic()
        with self._child.channel.makefile("rb") as lines:
            for line in lines:
                self._is_loaded = True
                self._child.channel.settimeout(self._patience)
                if line.strip():
                    self._waiting.pop(msgspec.json.decode(line, type=Answer).ticket).set_result(line)
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at > _IDLE_SECONDS:
                    with _lock:
                        if self._waiting.keys() == {LAST}:
                            self.close()
