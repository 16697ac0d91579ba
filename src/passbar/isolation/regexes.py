"""Runs regular expressions in a child, because one can hold the interpreter for ever, or crash it."""

import asyncio
import marshal

from passbar import limits
from passbar.errors import Trouble
from passbar.isolation.process import HEADER_BYTES, Child
from passbar.text import excerpt

# A batch that takes longer is tried again one by one, to find the pattern to blame.
_BATCH_SECONDS = 1.0
_BATCH_SIZE = 2000

_Request = tuple[tuple[str, str], "asyncio.Future[bool]"]


class Regexes:
    def __init__(self, timeout: float) -> None:
        self._limit = max(_BATCH_SECONDS, min(timeout, limits.REGEX_SECONDS))
        # Seconds to gather a batch, which costs far more than a match. For callers that hold up no one.
        self.linger = 0.0
        self._child: Child | None = None
        self._waiting: list[_Request] = []
        self._pump: asyncio.Task[None] | None = None

    @property
    def in_use(self) -> bool:
        return self._child is not None

    def search(self, pattern: str, text: str) -> "asyncio.Future[bool]":
        """Whether `/pattern/flags`, or a bare pattern, matches. Fails with Trouble if it is bad or hangs."""
        loop = asyncio.get_running_loop()
        found = loop.create_future()
        self._waiting.append(((pattern, text), found))
        if self._pump is None:
            self._pump = loop.create_task(self._answer_all())
        return found

    def faults(self, patterns: list[str]) -> dict[str, str]:
        """Why each bad pattern is bad. For use before the event loop runs."""
        too_long = f"a regex is over the limit of {limits.PATTERN_CHARACTERS:,} characters"
        faults = {pattern: too_long for pattern in patterns if len(pattern) > limits.PATTERN_CHARACTERS}

        async def compile_all() -> None:
            tries = {pattern: self.search(pattern, "") for pattern in patterns if pattern not in faults}
            for pattern, found in tries.items():
                try:
                    await found
                except Trouble as trouble:
                    faults[pattern] = trouble.message

        if patterns:
            asyncio.run(compile_all())
        return faults

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None

    async def _answer_all(self) -> None:
        try:
            while self._waiting:
                if self.linger and len(self._waiting) < _BATCH_SIZE:
                    await asyncio.sleep(self.linger)
                batch, self._waiting = self._waiting[:_BATCH_SIZE], self._waiting[_BATCH_SIZE:]
                if len(batch) == 1 or await self._answer(batch, _BATCH_SECONDS):
                    for request in batch:
                        if failure := await self._answer([request], self._limit):
                            _settle(request, failure)
        finally:
            self._pump = None

    async def _answer(self, batch: list[_Request], seconds: float) -> str | None:
        """Settle the batch, or say what went wrong."""
        loop = asyncio.get_running_loop()
        if self._child is None:
            self._child = Child("passbar.isolation.regex_child:serve")
            self._child.channel.setblocking(False)
        channel, answer = self._child.channel, b""
        message = marshal.dumps([question for question, _ in batch])
        try:
            async with asyncio.timeout(seconds):
                await loop.sock_sendall(channel, len(message).to_bytes(HEADER_BYTES) + message)
                while len(answer) < HEADER_BYTES + int.from_bytes(answer[:HEADER_BYTES]):
                    if not (more := await loop.sock_recv(channel, 65536)):
                        raise ConnectionError
                    answer += more
        except OSError as error:
            self.close()
            return (
                f"timed out after {seconds:g}s" if isinstance(error, TimeoutError) else "crashed the matcher"
            )
        for request, found in zip(batch, marshal.loads(answer[HEADER_BYTES:]), strict=True):
            _settle(request, found if isinstance(found, bool) else f"does not compile: {found}")
        return None


def _settle(request: _Request, answer: bool | str) -> None:
    (pattern, _), found = request
    if found.done():
        return
    if isinstance(answer, bool):
        found.set_result(answer)
    else:
        found.set_exception(Trouble("scorer", f"regex {excerpt(pattern, 80)} {answer}"))
