"""One model behind HTTP, as the judge, the simulated user and the `chat` target all call it."""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import msgspec

from passbar import jsondata
from passbar.clock import Clock
from passbar.errors import Trouble
from passbar.llm.http import Http, Rejected, Response, check_url
from passbar.llm.providers import Endpoint
from passbar.llm.wire import FORMATS, Completion
from passbar.model import ChatMessage, Source
from passbar.runtime import Runtime
from passbar.text import excerpt

# How servers name a parameter when they refuse it, and what to try in its place.
_ALSO_CALLED = {
    "response_format": "json_schema|json_object",
    "output_config": "output_format|structured output",
    "stream_options": "include_usage",
}
_STAND_INS = {"max_completion_tokens": "max_tokens"}
_UNKNOWN_MODEL = (
    r"(?i)model_not_found|(unknown|invalid|no such|not a valid) model|model.{0,80}not (exist|found)"
)
_BAD_KEY = r"(?i)api[ _]key (is )?(not valid|invalid)|invalid[ _]api[ _]key|credit balance is too low"


class ModelClient:
    def __init__(self, endpoint: Endpoint, runtime: Runtime, source: Source) -> None:
        check_url(endpoint.base_url)
        self.format = FORMATS[endpoint.wire]
        self.url = self.format.url(endpoint.base_url)
        # A target may be an agent with side effects, whatever protocol it speaks.
        self.http = Http(runtime, source, repeatable=source != "agent")
        self._endpoint = endpoint
        self._source: Source = source
        self._headers = self.format.headers(endpoint.key) | endpoint.headers
        self._refused: set[str] = set()

    async def complete(
        self,
        messages: list[ChatMessage],
        clock: Clock,
        *,
        required: Mapping[str, Any] = {},
        optional: Mapping[str, Any] = {},
        headers: Mapping[str, str] = {},
        stream: bool = False,
    ) -> Completion:
        """An `optional` parameter that the server refuses is left out from then on. Raises Rejected."""
        fixed = {**self.format.body(self._endpoint, messages), **required, **self._endpoint.params}
        read: Callable[[Response], Awaitable[Any]] = self.http.json
        if stream:
            from passbar.llm.deltas import read_completion

            read = partial(read_completion, self.http, self._endpoint.wire, clock)
            fixed["stream"], optional = True, {**optional, **self.format.for_stream}
        while True:
            offered = self._offered(optional, fixed)
            body = msgspec.json.encode(offered | fixed)
            try:
                answer = await self.http.request(self.url, {**self._headers, **headers}, body, clock, read)
            except Rejected as rejected:
                self._stop_if_hopeless(rejected)
                if not (named := _named_in(rejected, offered)):
                    raise
                self._refused.add(named)
            else:
                return self._read(answer)

    def _offered(self, optional: Mapping[str, Any], fixed: Mapping[str, Any]) -> dict[str, Any]:
        offered = {}
        for name, value in optional.items():
            names = (name, _STAND_INS.get(name, name))
            usable = [each for each in names if each not in self._refused]
            if usable and fixed.keys().isdisjoint(names):
                offered[usable[0]] = value
        return offered

    def _stop_if_hopeless(self, rejected: Rejected) -> None:
        status, whose = rejected.status, f"the {self._source}'s"
        if status == 401 or (status == 400 and re.search(_BAD_KEY, rejected.body)):
            raise self.http.stop(f"{whose} key was refused: {rejected}")
        if status == 404 or (status in (400, 403) and re.search(_UNKNOWN_MODEL, rejected.body)):
            raise self.http.stop(
                f"{whose} model {self._endpoint.model} was not found at {self.url}: {rejected}"
            )
        if status == 403 and self._source != "agent":
            raise self.http.stop(f"{whose} key has no access: {rejected}")

    def _read(self, answer: Any) -> Completion:
        try:
            return self.format.read(answer)
        except (LookupError, TypeError, AttributeError, Trouble):
            shown = excerpt(jsondata.dumps(answer))
            raise Trouble(self._source, f"the {self._source}'s answer is not a completion: {shown}") from None


def _named_in(rejected: Rejected, offered: Mapping[str, Any]) -> str | None:
    """The parameter that a refusal names first."""
    if rejected.status not in (400, 422):
        return None
    found = {name: re.search(f"{name}|{_ALSO_CALLED.get(name, name)}", rejected.body) for name in offered}
    positions = {name: match.start() for name, match in found.items() if match}
    return min(positions, key=positions.__getitem__, default=None)
