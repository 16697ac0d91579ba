"""`--dask`: the conversations run on a cluster's workers. Journal, judge, locks and verdict stay here.

Dask runs a task again, unasked, when its worker dies. So a task first signs for its ticket on the
scheduler, and one that finds it signed only reports the loss. The engine does the rerun, and records it.
"""

import asyncio
import logging
import os
import time
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from typing import Any

import msgspec

from passbar import redaction
from passbar.cluster import host
from passbar.cluster.bundle import bundle_for
from passbar.cluster.wire import WORKER_LOST, Answer, Bundle, Request
from passbar.engine.session import Session
from passbar.engine.sources import Progress, Source
from passbar.errors import Disturbed, Stop, UsageError
from passbar.model import Case
from passbar.results import CaseResult, Trial
from passbar.runtime import Runtime
from passbar.text import describe

_CONNECT_SECONDS = 10
_POLL_SECONDS = 1.0


def cluster_source(session: Session) -> Source:
    address = session.settings.dask or ""
    if find_spec("distributed") is None:
        raise UsageError("--dask needs the distributed package", "pip install distributed")
    from distributed.comm.addressing import get_address_host_port

    try:
        get_address_host_port(address, strict=False)
    except ValueError as error:
        raise UsageError(f"--dask {address} is no address: {error}", "write tcp://HOST:8786") from None
    # A fault in the hooks or the simulator is a usage error, found before any worker meets it.
    session.live_source()
    return ClusterSource(address, bundle_for(session), session.runtime)


class ClusterSource:
    is_live = True

    def __init__(self, address: str, bundle: Bundle, runtime: Runtime) -> None:
        self._address = address
        self._bundle = bundle
        self._runtime = runtime
        self._run = f"passbar-{os.urandom(8).hex()}"
        self._tickets = count()
        self._connecting: asyncio.Task[Any] | None = None
        self._connect_seconds = min(_CONNECT_SECONDS, runtime.settings.timeout)
        self._workers_seen = 0.0

    async def talk(self, case: Case, result: CaseResult, number: int, progress: Progress) -> Trial:
        self._connecting = self._connecting or asyncio.create_task(self._connect())
        client = await asyncio.shield(self._connecting)
        answer = await self._ask(client, Request(str(next(self._tickets)), case.name, number))
        self._take_in(answer)
        if answer.stop:
            raise Stop(answer.stop.source, answer.stop.message)
        if answer.trial is None:
            raise Disturbed(answer.lost)
        progress.talked(answer.trial, live_done=True)
        return answer.trial

    async def _connect(self) -> Any:
        from distributed import Client

        # Its tracebacks would only repeat what the run reports.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            client = await Client(  # type: ignore[no-untyped-call]
                self._address, asynchronous=True, set_as_default=False, timeout=self._connect_seconds
            )
            self._runtime.on_close(lambda: self._disconnect(client))
            await client.set_metadata([self._run], {"bundle": msgspec.msgpack.encode(self._bundle)})
        except Exception as error:
            why = f"the Dask scheduler at {self._address} cannot be reached: {describe(error)}"
            raise Stop("harness", why) from None
        return client

    async def _disconnect(self, client: Any) -> None:
        try:
            async with asyncio.timeout(self._connect_seconds):
                await client.set_metadata([self._run], {})
                answers = await client.run(host.release, self._run)
            for answer in filter(None, answers.values()):
                self._take_in(msgspec.json.decode(answer, type=Answer))
        except Exception as error:
            self._runtime.note(f"the Dask workers were not seen to wind down: {describe(error)}")
        with suppress(Exception):
            await asyncio.wait_for(client.close(), self._connect_seconds)

    async def _ask(self, client: Any, request: Request) -> Answer:
        from distributed import KilledWorker

        try:
            key = f"{self._run}-{request.ticket}"
            future = client.submit(host.talk, self._run, msgspec.json.encode(request), key=key)
            try:
                return await self._answer(client, future, request.ticket)
            finally:
                future.release()
        except KilledWorker:
            return Answer(request.ticket, lost=WORKER_LOST)
        except Stop:
            raise
        except Exception as error:
            raise Stop("harness", f"the Dask cluster at {self._address} failed: {describe(error)}") from None

    async def _answer(self, client: Any, future: Any, ticket: str) -> Answer:
        """With no worker left, Dask would wait for ever."""
        result, began = asyncio.ensure_future(future.result()), time.monotonic()
        try:
            while not (await asyncio.wait([result], timeout=_POLL_SECONDS))[0]:
                if time.monotonic() - self._workers_seen < _POLL_SECONDS:
                    continue
                is_signed = await client.get_metadata([self._run, ticket], False)
                if await client.nthreads():
                    self._workers_seen = time.monotonic()
                elif is_signed:
                    return Answer(ticket, lost=WORKER_LOST)
                elif time.monotonic() - max(began, self._workers_seen) > self._runtime.settings.timeout:
                    raise Stop("harness", f"the Dask cluster at {self._address} has no workers")
            return msgspec.json.decode(result.result(), type=Answer)
        finally:
            result.cancel()

    def _take_in(self, answer: Answer) -> None:
        runtime = self._runtime
        for secret in answer.secrets:
            redaction.add(secret)
        for source in answer.calls:
            runtime.meter.count_call(source)
        for source, usage in answer.usage:
            runtime.meter.end_call(source, usage)
        for sentence in answer.notes:
            runtime.note(sentence)
        runtime.late_tools.update(answer.late_tools)
