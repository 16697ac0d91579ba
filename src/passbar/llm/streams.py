"""Reads server-sent events and JSON lines, in time that grows only with their size."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

import aiohttp

from passbar.clock import Clock
from passbar.errors import Trouble
from passbar.llm.http import Http, Response
from passbar.llm.lines import Lines
from passbar.text import excerpt, plural

Framing = Literal["sse", "ndjson"]

# A server may save its state, or report usage, after its last event; another may never hang up.
_LINGER_SECONDS = 1.0


class Event(NamedTuple):
    name: str
    data: str


class JsonLines:
    def __init__(self) -> None:
        self._lines = Lines()

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that `chunk` completes. An empty chunk is the end of the stream."""
        lines = self._lines.feed(chunk) if chunk else [*self._lines.feed(b""), self._lines.rest()]
        return [Event("message", line) for line in lines if line.strip()]


class ServerSentEvents:
    """As browsers read them, but an event needs no data, and the last one no blank line after it."""

    def __init__(self) -> None:
        self._lines = Lines()
        self._name = ""
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that `chunk` completes. An empty chunk is the end of the stream."""
        events = []
        for line in self._lines.feed(chunk):
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.removeprefix(" ")
            elif not line and (self._data or self._name):
                events.append(self._take())
        if not chunk and self._data and not self._lines.rest():
            events.append(self._take())
        return events

    def _take(self) -> Event:
        event = Event(self._name or "message", "\n".join(self._data))
        self._name, self._data = "", []
        return event


async def read_events(
    http: Http,
    response: Response,
    clock: Clock,
    take: Callable[[Event], bool],
    framing: Framing = "sse",
    *,
    needs_end: bool = True,
) -> None:
    """Hand each event to `take`, which says whether it is the end. Raises Trouble if none is."""
    parser = ServerSentEvents() if framing == "sse" else JsonLines()
    chunks = http.chunks(response)
    count, ended, is_open = 0, False, True
    start, last = b"", None

    async def advance() -> None:
        nonlocal count, ended, is_open, start, last
        chunk = await anext(chunks, b"")
        is_open, start = bool(chunk), start or chunk[:1000]
        for last in parser.feed(chunk):
            count += 1
            ended = take(last) or ended

    try:
        while is_open and not ended:
            await advance()
    except aiohttp.ClientError:
        raise Trouble("agent", f"the agent's stream was cut after {plural(count, 'event')}") from None
    if is_open:
        with clock.paused(), suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while is_open:
                    await advance()
    if last is None:
        shown = excerpt(start.decode(errors="replace")) or "(nothing)"
        raise Trouble("agent", f"the agent's stream stopped before its first event: {shown}")
    if needs_end and not ended:
        seen = f"{plural(count, 'event')}; the last was {last.name}: {excerpt(last.data)}"
        if framing == "ndjson" and start.startswith((b"data:", b"event:")):
            seen += '; it looks like SSE, so set events.format = "sse"'
        raise Trouble("agent", f"the agent's stream stopped before its end, after {seen}")
