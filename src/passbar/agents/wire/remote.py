"""What the `http`, `a2a` and `ag-ui` targets share: an address, headers, a login and cookies."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from multidict import CIMultiDict

from passbar.agents.base import BaseAgent, BaseConversation
from passbar.agents.protocol import Opening
from passbar.agents.wire.login import Login
from passbar.agents.wire.templates import Templates
from passbar.clock import Clock
from passbar.config import Target
from passbar.errors import AgentError
from passbar.llm.http import Http, Rejected, Response
from passbar.runtime import Runtime
from passbar.settings import TargetSettings
from passbar.validation import Text

if TYPE_CHECKING:
    from passbar.agents.wire.cookies import Cookies

T = TypeVar("T")

CONVERSATION_NAMES = ("conversation_id", "context")


class RemoteSettings(TargetSettings, frozen=True, kw_only=True):
    url: Text
    headers: dict[str, str] = {}
    auth: Text | None = None


class RemoteAgent(BaseAgent):
    def __init__(
        self, target: Target, settings: RemoteSettings, templates: Templates, runtime: Runtime
    ) -> None:
        self.url = templates.url("url", target.table["url"])
        self.headers = templates.headers("headers", target.table.get("headers", {}))
        self.login = Login(settings.auth, runtime) if settings.auth else None
        self.http = Http(runtime, "agent")
        self.timers = runtime.timers


class RemoteConversation(BaseConversation):
    def __init__(self, agent: RemoteAgent, opening: Opening) -> None:
        super().__init__(opening)
        self._remote = agent
        self._cookies: Cookies | None = None
        # What templates may refer to.
        self.values: dict[str, Any] = {"conversation_id": opening.conversation_id, "context": opening.context}

    async def request(
        self,
        url: str,
        body: Any,
        clock: Clock,
        read: Callable[[Response], Awaitable[T]],
        *,
        method: str = "POST",
        defaults: dict[str, str] | None = None,
    ) -> T:
        """`defaults` are headers that the config may replace. Raises AgentError for an error status."""
        login = self._remote.login
        encoded = None if method == "GET" else msgspec.json.encode(body)

        async def send(credentials: dict[str, str]) -> T:
            headers = self._headers(url, defaults or {}, credentials)
            return await self._remote.http.request(
                url, headers, encoded, clock, lambda response: read(self._keep_cookies(response)), method
            )

        credentials = await login.headers(clock) if login else {}
        try:
            try:
                return await send(credentials)
            except Rejected as rejected:
                # A 401 means that the turn was not taken.
                if not login or rejected.status != 401:
                    raise
            return await send(await login.headers(clock, refused=credentials))
        except Rejected as rejected:
            raise AgentError(str(rejected), status=rejected.status) from None

    def _headers(self, url: str, defaults: dict[str, str], credentials: dict[str, str]) -> CIMultiDict[str]:
        headers = CIMultiDict(defaults)
        for more in (self._remote.headers(self.values), credentials, self.headers):
            headers.update(more)
        if self._cookies and (kept := self._cookies.header(url)):
            names = {pair.partition("=")[0] for pair in kept.split("; ")}
            given = (pair.strip() for pair in headers.get("Cookie", "").split(";"))
            others = [pair for pair in given if pair and pair.partition("=")[0] not in names]
            headers["Cookie"] = "; ".join([*others, kept])
        return headers

    def _keep_cookies(self, response: Response) -> Response:
        if "Set-Cookie" in response.headers:
            from passbar.agents.wire.cookies import Cookies

            self._cookies = self._cookies or Cookies()
            self._cookies.keep(str(response.url), response.headers.getall("Set-Cookie"))
        return response
