"""A run's process on a Dask worker: it loads the project, then holds conversations as `eval` does."""

import asyncio
import os
from importlib.metadata import version
from socket import socket
from threading import Event, Lock, Thread

import msgspec

from passbar import redaction
from passbar.cluster.bundle import unpack
from passbar.cluster.wire import LAST, Answer, Bundle, Request
from passbar.config import load_project
from passbar.engine.session import Session
from passbar.errors import Disturbed, Stop, UsageError
from passbar.isolation.link import HEARTBEAT_SECONDS
from passbar.isolation.user_threads import current_case
from passbar.meter import Meter
from passbar.model import Source, Usage
from passbar.results import Exchange, Fault, Trial
from passbar.text import describe


class _Ledger(Meter):
    """Keeps each call for the coordinator, which holds the budgets."""

    def __init__(self) -> None:
        super().__init__()
        self.begun: list[Source] = []
        self.ended: list[tuple[Source, Usage | None]] = []

    def begin_call(self, source: Source) -> None:
        self.begun.append(source)

    def end_call(self, source: Source, usage: Usage | None) -> None:
        self.ended.append((source, usage))


class _Unjournalled:
    """The coordinator journals a conversation when it has all of it."""

    def replied(self, turn: Exchange) -> None:
        pass

    def talked(self, trial: Trial, *, live_done: bool) -> None:
        pass

    def vacate(self) -> None:
        pass


class _Project:
    def __init__(self, bundle: Bundle) -> None:
        """Raises UsageError or Stop."""
        if (own := version("passbar")) != bundle.version:
            raise UsageError(f"it has passbar {own}, and the coordinator {bundle.version}")
        unpack(bundle.archive)
        session = Session(load_project(bundle.flags), "eval")
        self._runtime = session.runtime
        self._ledger = session.runtime.meter = _Ledger()
        session.load(bundle.case_files)
        cases = {case.name: case for case in session.cases if case.name in bundle.input_digests}
        # The other checks are the coordinator's, so a worker needs no key for the judge.
        session.use([case.only(lambda scorer: scorer.live) for case in cases.values()])
        session.connect_agent()
        if session.stop:
            raise session.stop
        session.prepare()
        self._entries = {entry.case.name: (cases[entry.case.name], entry.result) for entry in session.entries}
        for name, digest in bundle.input_digests.items():
            if name not in self._entries or self._entries[name][1].input_digest != digest:
                raise UsageError(f"the case {name} is missing there, or has another input")
        self._source = session.live_source()

    async def answer(self, request: Request) -> Answer:
        answer = Answer(request.ticket)
        current_case.set(request.case)
        try:
            case, result = self._entries[request.case]
            answer.trial = await self._source.talk(case, result, request.number, _Unjournalled())
        except Stop as stop:
            answer.stop = Fault(stop.source, redaction.redact(stop.message))
        except Disturbed as disturbed:
            answer.lost = str(disturbed)
        except Exception as error:
            # Left to end its task, it would keep the coordinator waiting for ever.
            answer.stop = Fault("harness", f"passbar failed on a Dask worker: {describe(error)}")
        return self._with_news(answer)

    async def close(self) -> Answer:
        """A tool call that came late may be known only now."""
        await self._runtime.close()
        return self._with_news(Answer(LAST))

    def _with_news(self, answer: Answer) -> Answer:
        ledger = self._ledger
        answer.calls, answer.usage, ledger.begun, ledger.ended = ledger.begun, ledger.ended, [], []
        answer.notes, answer.late_tools = list(self._runtime.notes), list(self._runtime.late_tools)
        answer.secrets = redaction.found_in(msgspec.json.encode(answer))
        return answer


def serve(channel: socket, start: tuple[str, bytes]) -> None:
    folder, bundle = start
    os.chdir(folder)
    project: _Project | Fault
    try:
        project = _Project(msgspec.msgpack.decode(bundle, type=Bundle))
    except (UsageError, Stop) as error:
        message = redaction.redact(f"a Dask worker cannot load the project: {error}")
        project = Fault(error.source if isinstance(error, Stop) else "harness", message)
    asyncio.run(_serve(channel, project))


async def _serve(channel: socket, project: _Project | Fault) -> None:
    sending, over = Lock(), Event()

    def send(line: bytes) -> None:
        with sending:
            channel.sendall(line + b"\n")

    def beat() -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            send(b"")

    async def answer(request: Request) -> None:
        found = (
            await project.answer(request)
            if isinstance(project, _Project)
            else Answer(request.ticket, stop=project)
        )
        send(msgspec.json.encode(found))

    send(b"")
    Thread(target=beat, name="passbar-heartbeat", daemon=True).start()
    requests, talks = channel.makefile("rb"), set[asyncio.Task[None]]()
    while line := await asyncio.to_thread(requests.readline):
        talks.add(task := asyncio.create_task(answer(msgspec.json.decode(line, type=Request))))
        task.add_done_callback(talks.discard)
    # With no heartbeat, the host ends a teardown that hangs.
    over.set()
    for task in talks:
        task.cancel()
    await asyncio.gather(*talks, return_exceptions=True)
    if isinstance(project, _Project):
        send(msgspec.json.encode(await project.close()))
