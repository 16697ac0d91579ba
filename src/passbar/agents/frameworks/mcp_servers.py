"""Connects an openai-agents `Agent`'s MCP servers, as its application would, while conversations use them."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from agents import Agent


class _Connection:
    """A task of its own holds it, since MCP's client must be closed by the task that opened it."""

    def __init__(self, server: Any, previous: "_Connection | None") -> None:
        self.users = 0
        self.ready: asyncio.Future[None] = asyncio.Future()
        self.unused = asyncio.Event()
        self.task = asyncio.create_task(self._hold(server, previous))

    async def _hold(self, server: Any, previous: "_Connection | None") -> None:
        if previous:
            await previous.task
        try:
            async with server:
                self.ready.set_result(None)
                await self.unused.wait()
        except Exception as error:
            if not self.ready.done():
                self.ready.set_exception(error)
        finally:
            self.unused.set()
            if _connections[id(server)] is self:
                del _connections[id(server)]

    def leave(self) -> None:
        self.users -= 1
        if not self.users:
            self.unused.set()


_connections: dict[int, _Connection] = {}


async def connect(agent: Agent[Any], on_close: Callable[[Callable[[], None]], None]) -> None:
    """A server that the application has connected is left alone."""
    for server in _servers(agent, set()):
        connection = _connections.get(id(server))
        if connection is None and getattr(server, "session", True):
            continue
        if connection is None or connection.unused.is_set():
            connection = _connections[id(server)] = _Connection(server, connection)
        connection.users += 1
        on_close(partial(_leave, asyncio.get_running_loop(), connection))
        await asyncio.shield(connection.ready)


def _leave(loop: asyncio.AbstractEventLoop, connection: _Connection) -> None:
    # The caller's own loop may be closed by now.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(connection.leave)


def _servers(agent: Any, visited: set[int]) -> Iterator[Any]:
    if isinstance(agent, Agent) and id(agent) not in visited:
        visited.add(id(agent))
        yield from agent.mcp_servers
        for other in agent.handoffs:
            yield from _servers(other, visited)
