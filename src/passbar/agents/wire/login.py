"""A target's `auth` function: called once for all conversations, and again when its token is refused."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

from passbar import redaction
from passbar.agents.wire.templates import is_header
from passbar.clock import Clock
from passbar.errors import Stop, Trouble, UsageError
from passbar.isolation.usercode import Raised
from passbar.runtime import Runtime


class Login:
    def __init__(self, reference: str, runtime: Runtime) -> None:
        self._function = runtime.importer.reference(reference)
        if not callable(self._function):
            raise UsageError(f"auth {reference} is not a function", "it returns a token, or headers")
        self._runtime = runtime
        self._lock = asyncio.Lock()
        self._headers: dict[str, str] | None = None
        self._stop: Stop | None = None

    async def headers(self, clock: Clock, refused: dict[str, str] | None = None) -> dict[str, str]:
        """Logs in unless another conversation has done so since `refused` was handed out."""
        if self._headers is None or self._headers is refused:
            self._headers = None
            with clock.paused():
                async with self._lock:
                    self._headers = self._headers or await self._log_in()
        return self._headers

    async def _log_in(self) -> dict[str, str]:
        # One failure ends the run: trying a wrong password once a case would lock the account.
        if self._stop is None:
            try:
                with self._runtime.timers.clock("setup") as clock:
                    return _as_headers(await self._runtime.user_code.call(self._function, clock))
            except (Raised, Trouble) as failure:
                self._stop = Stop("setup", f"auth could not log in: {failure}")
        raise self._stop


def _as_headers(answer: Any) -> dict[str, str]:
    if isinstance(answer, str) and (token := answer.strip()):
        answer = {"Authorization": token if " " in token else f"Bearer {token}"}
    if not (answer and isinstance(answer, Mapping) and all(map(is_header, answer, answer.values()))):
        raise Trouble("setup", "it must return a token, or a dict of headers, as text on one line")
    for name, value in answer.items():
        is_cookie = name.lower() == "cookie"
        for secret in re.findall("=([^;]+)", value) if is_cookie else value.split()[-1:]:
            redaction.add(secret)
    return dict(answer)
