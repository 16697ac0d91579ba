"""A model that passbar itself asks: the judge, or the simulated user. Over HTTP, or the user's function."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from passbar import jsondata
from passbar.clock import Clock
from passbar.errors import Stop, Trouble, UsageError
from passbar.isolation.usercode import Raised
from passbar.llm.providers import resolve
from passbar.llm.wire import Completion, Schema
from passbar.model import ChatMessage, Source
from passbar.runtime import Runtime
from passbar.settings import ModelSettings
from passbar.text import encodable


class Assistant:
    """`identity` is all that decides its answers besides the messages."""

    def __init__(self, settings: ModelSettings, runtime: Runtime, source: Source) -> None:
        self._runtime = runtime
        self._source: Source = source
        self._slots = asyncio.Semaphore(runtime.settings.concurrency)
        self._function = None
        # Once set, no call is made, not even by those that wait for a slot.
        self.stop: Stop | None = None
        if settings.python:
            self._function = runtime.importer.reference(settings.python)
            if not callable(self._function):
                raise UsageError(f"{settings.python} is not a function", "it takes messages and returns text")
            path = runtime.importer.file_of(settings.python)
            runtime.provenance.foreign.add(path or "")
            self.identity: Any = (settings.python, path and jsondata.digest(Path(path).read_bytes()))
        else:
            from passbar.llm.client import ModelClient

            endpoint = resolve(settings)
            self._client = ModelClient(endpoint, runtime, source)
            self.identity = (self._client.url, endpoint.model, endpoint.params)

    async def complete(
        self, messages: list[ChatMessage], schema: Schema | None = None, **params: Any
    ) -> Completion:
        """Raises Trouble or Stop, from this assistant's source."""
        runtime = self._runtime
        async with self._slots:
            if self.stop:
                raise self.stop
            runtime.meter.begin_call(self._source)
            with runtime.timers.clock(self._source) as clock:
                ask = (
                    self._call(messages, clock)
                    if self._function
                    else self._post(messages, schema, params, clock)
                )
                completion = await ask
        # A function of the user's own spends no tokens that we could count or cap.
        if not self._function:
            runtime.meter.end_call(self._source, completion.usage)
        return completion

    async def _post(
        self, messages: list[ChatMessage], schema: Schema | None, params: dict[str, Any], clock: Clock
    ) -> Completion:
        from passbar.llm.http import Rejected

        optional = self._client.format.for_answer(schema)
        optional |= {name: value for name, value in params.items() if name in optional}
        try:
            return await self._client.complete(messages, clock, optional=optional)
        except Rejected as rejected:
            raise Trouble(self._source, f"the {self._source} answered {rejected}") from None

    async def _call(self, messages: list[ChatMessage], clock: Clock) -> Completion:
        assert self._function
        try:
            text = await self._runtime.user_code.call(
                partial(self._function, jsondata.plain(messages)), clock
            )
        except Raised as raised:
            raise Trouble(self._source, f"the {self._source} raised {raised}") from None
        if not isinstance(text, str):
            raise Trouble(self._source, f"the {self._source} returned {type(text).__name__}, not text")
        return Completion(encodable(text))
