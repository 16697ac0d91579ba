"""Receives OTLP/HTTP on loopback, and hands each span to the turn that awaits its trace."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from passbar import jsondata, limits
from passbar.text import excerpt
from passbar.traces import conventions, otlp
from passbar.traces.arrivals import Arrivals
from passbar.traces.spans import Span

_HOST = "127.0.0.1"
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"


class Receiver:
    def __init__(self) -> None:
        self.url = ""
        # Spans of traces that no turn awaits, such as health checks'. They are not kept.
        self.strays = 0
        self.saw_conventions = False
        # The tools whose span came after its turn was scored.
        self.late_tools: set[str] = set()
        self._awaited: dict[str, Arrivals] = {}
        self._closed: set[str] = set()
        self._runner: web.AppRunner | None = None

    async def start(self, port: int) -> None:
        """Port 0 is any free one. Raises OSError."""
        listener = socket.create_server((_HOST, port), backlog=1024)
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}"
        application = web.Application(client_max_size=otlp.EXPORT_BYTES)
        application.router.add_post("/v1/traces", self._traces)
        # One variable points all three signals here, and an exporter that is refused fills the agent's log.
        application.router.add_post("/v1/{signal:metrics|logs}", _accepted)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=1024).start()

    async def stop(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    @contextmanager
    def new_trace(self) -> Iterator[Arrivals]:
        trace = Arrivals()
        self._awaited[trace.trace_id] = trace
        try:
            yield trace
        finally:
            del self._awaited[trace.trace_id]
            self._closed.add(trace.trace_id)

    async def _traces(self, request: web.Request) -> web.Response:
        if request.content_type not in (_PROTOBUF, _JSON):
            return self._refuse(415, f"its Content-Type is neither {_PROTOBUF} nor {_JSON}")
        try:
            # On a thread, so that a large export adds nothing to the time of other turns.
            spans = await asyncio.to_thread(_decode, await request.read(), request.content_type)
        except web.HTTPRequestEntityTooLarge:
            return self._refuse(413, f"it is over the limit of {otlp.EXPORT_BYTES // limits.MEGABYTE} MB")
        except (ValueError, web.RequestPayloadError, HttpProcessingError, ConnectionError) as error:
            return self._refuse(400, f"it cannot be read: {excerpt(str(error))}")
        for span in spans:
            self._deliver(span)
        return await _accepted(request)

    def _deliver(self, span: Span) -> None:
        if trace := self._awaited.get(span.trace_id):
            self.saw_conventions = self.saw_conventions or conventions.follows_conventions(span)
            trace.add(span)
        elif span.trace_id in self._closed:
            if conventions.is_tool(span):
                self.late_tools.add(conventions.tool_name(span))
        else:
            self.strays += 1

    def _refuse(self, status: int, why: str) -> web.Response:
        for trace in self._awaited.values():
            trace.lose(f"an export was refused, as {why}")
        response = web.json_response({"message": why}, status=status)
        response.force_close()
        return response


def _decode(body: bytes, content_type: str) -> list[Span]:
    return otlp.from_json(jsondata.parse(body)) if content_type == _JSON else otlp.from_protobuf(body)


async def _accepted(request: web.Request) -> web.Response:
    is_json = request.content_type == _JSON
    return web.json_response({}) if is_json else web.Response(content_type=_PROTOBUF)
