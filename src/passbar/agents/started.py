"""`start`: runs a target's server for the length of the run."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic

import aiohttp
from yarl import URL

from passbar.agents.base import BaseAgent
from passbar.agents.children import Program
from passbar.agents.protocol import Agent, Conversation, Opening
from passbar.clock import Clock
from passbar.errors import Stop, Trouble, UsageError
from passbar.llm.http import check_url
from passbar.model import Reply
from passbar.runtime import Runtime
from passbar.settings import TargetSettings

_SHORTEST_WAIT, _POLL_SECONDS, _PROBE_SECONDS, _GRACE_SECONDS = 30, 0.025, 2, 5


class Started(BaseAgent):
    def __init__(self, agent: Agent, settings: TargetSettings, runtime: Runtime, prefix: str) -> None:
        own = re.search(r"https?://[^/?#\s{]+(?=[/?#]|$)", agent.traits.address)
        if not (address := settings.ready or (own and settings.type != "command" and own[0])):
            hint = 'add ready = "http://127.0.0.1:PORT/health", a URL that answers once the server is up'
            raise UsageError(f"{prefix}start has no port to wait for", hint)
        check_url(address)
        self.traits = agent.traits
        self._agent = agent
        self._settings = settings
        self._runtime = runtime
        self._url = URL(address)
        self._server: Program | None = None

    async def start(self) -> None:
        assert self._settings.start
        place = f"{self._url.host}:{self._url.port}"
        if not await self._is_listening():
            server = Program()
            await server.start(self._settings.start, self._runtime.root, self.environment)
            self._server = server
        elif not self._settings.reuse:
            # Whatever is there may be yesterday's code.
            advice = "stop what is there, or set reuse = true to test it"
            raise Stop("harness", f"the agent cannot be started: {place} is already in use; {advice}")
        patience = max(_SHORTEST_WAIT, self._runtime.settings.timeout)
        deadline = monotonic() + patience
        while not await self._is_ready():
            await self.stop_if_ended(f"before {place} was ready")
            if monotonic() > deadline:
                words = await self._server.last_words() if self._server else ""
                raise Stop(
                    "agent", f"the agent cannot be reached: {place} is not ready after {patience:g}s{words}"
                )
            await asyncio.sleep(_POLL_SECONDS)
        await self._agent.start()

    def open(self, opening: Opening) -> Conversation:
        return _Watched(self, self._agent.open(opening))

    async def stop(self) -> None:
        try:
            await self._agent.stop()
        finally:
            if self._server:
                await self._server.end(_GRACE_SECONDS, signal=True)

    async def stop_if_ended(self, when: str) -> None:
        if self._server and self._server.has_ended:
            words = await self._server.last_words()
            raise Stop("agent", f"the agent cannot be reached: its start command ended {when}{words}")

    async def _is_listening(self) -> bool:
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                _, writer = await asyncio.open_connection(self._url.host, self._url.port)
        except OSError:
            return False
        writer.close()
        return True

    async def _is_ready(self) -> bool:
        if not self._settings.ready:
            return await self._is_listening()
        try:
            timeout = aiohttp.ClientTimeout(_PROBE_SECONDS)
            async with aiohttp.request("GET", self._url, allow_redirects=False, timeout=timeout) as response:
                return response.status < 300
        except (aiohttp.ClientError, OSError):
            return False


class _Watched:
    """Says that the server has ended, and why, where its client would only find the port closed."""

    def __init__(self, started: Started, conversation: Conversation) -> None:
        self._started = started
        self._conversation = conversation

    async def send(self, text: str, clock: Clock) -> Reply:
        return await self._watch(partial(self._conversation.send, text, clock))

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        return await self._watch(partial(self._conversation.decide, approve, clock))

    async def close(self) -> None:
        await self._conversation.close()

    async def _watch(self, call: Callable[[], Awaitable[Reply]]) -> Reply:
        await self._started.stop_if_ended("during the run")
        try:
            return await call()
        except (Stop, Trouble):
            await self._started.stop_if_ended("during the run")
            raise
