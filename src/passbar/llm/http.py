"""HTTP to an agent or a model: what may be sent again, what ends the run, and how much is read."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from passbar import jsondata, limits
from passbar.clock import Clock
from passbar.errors import Stop, Trouble, Unreachable, UsageError
from passbar.isolation.process import allow_open_files
from passbar.llm.throttle import Throttle, retry_after
from passbar.model import Source
from passbar.runtime import Runtime
from passbar.text import describe, excerpt

T = TypeVar("T")
Response = aiohttp.ClientResponse

_NOT_TAKEN = (429, 529)
_RETRY_DELAYS = (0.1, 0.4, 1.6)
_CONNECT_SECONDS = 10
_LONGEST_WAIT = 600
_MOST_REDIRECTS = 5
_UNREACHABLE_IN_A_ROW = 5
_SPENT_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|_usage_limit_exceeded|_spend_limit_(exceeded|reached)"
)


class Rejected(Exception):
    """The server answered with an error status."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"HTTP {status}: {excerpt(_error_message(body), 400)}".removesuffix(": "))
        self.status = status
        self.body = body


def _error_message(body: str) -> str:
    try:
        return str(jsondata.parse(body)["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return body


def check_url(url: str) -> None:
    try:
        valid = URL(url).scheme in ("http", "https") and bool(URL(url).host)
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"{excerpt(url)} is not a URL", "it starts with http:// or https://")


class Http:
    """One service's connections and back-off. Unless `repeatable`, what may have arrived is never resent."""

    def __init__(self, runtime: Runtime, source: Source, *, repeatable: bool = False) -> None:
        self._runtime = runtime
        self._source: Source = source
        self._repeatable = repeatable
        self._throttle = Throttle()
        self._session: aiohttp.ClientSession | None = None
        self._reached = False
        self._unreachable = 0
        self._stop: Stop | None = None

    async def request(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        clock: Clock,
        read: Callable[[Response], Awaitable[T]],
        method: str = "POST",
    ) -> T:
        """What `read` makes of a successful response. Raises Rejected, Trouble or Stop."""
        self._runtime.before_call()
        delays, before = iter(_RETRY_DELAYS), clock.elapsed()
        while True:
            if not self._throttle.admit_now():
                with clock.paused():
                    await self._throttle.admit()
            if self._stop:
                raise self._stop
            cycle = self._throttle.cycle
            clock.rewind(before)
            try:
                async with await self._send(method, url, headers, body) as response:
                    self._reached, self._unreachable = True, 0
                    if response.status not in _NOT_TAKEN:
                        self._throttle.accepted()
                    if response.status < 300:
                        return await read(response)
                    rejected = Rejected(response.status, await _start_of(response))
                if self._is_throttled(rejected, response, cycle):
                    continue
                failure: Exception = rejected
                may_repeat = self._repeatable and (rejected.status >= 500 or rejected.status in (408, 409))
            except (aiohttp.ClientError, OSError, ValueError) as error:
                failure = error
                may_repeat = self._repeatable or isinstance(error, aiohttp.ClientConnectorError)
                may_repeat = may_repeat and not isinstance(error, aiohttp.ConnectionTimeoutError | ValueError)
            if not may_repeat or (delay := next(delays, None)) is None or (delay > 1 and not self._reached):
                raise self._final(failure, url)
            with clock.paused():
                await asyncio.sleep(delay)

    def stop(self, message: str) -> Stop:
        """End the run, and send nothing more."""
        self._stop = self._stop or Stop(self._source, message)
        return self._stop

    async def body(self, response: Response) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(response)])

    async def chunks(self, response: Response) -> AsyncIterator[bytes]:
        """The body as it arrives, up to the limit on a reply."""
        size = 0
        while chunk := await response.content.readany():
            size += len(chunk)
            if size > limits.REPLY_BYTES:
                limit = limits.REPLY_BYTES // limits.MEGABYTE
                raise Trouble(self._source, f"the {self._source}'s answer is over the limit of {limit} MB")
            yield chunk

    async def json(self, response: Response) -> Any:
        body = await self.body(response)
        try:
            return jsondata.parse(body)
        except ValueError as error:
            why = error if isinstance(error, jsondata.TooDeep) else "not JSON"
            start = excerpt(body[:4000].decode(errors="replace")) or "(nothing)"
            raise Trouble(self._source, f"the {self._source}'s answer is {why}: {start}") from None

    async def _send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        session, address = self._session or self._open(), URL(url)
        for _ in range(_MOST_REDIRECTS):
            response = await session.request(
                method,
                address,
                headers=headers,
                data=body,
                allow_redirects=False,
                proxy=_proxy(address.origin()),
            )
            if not 300 <= response.status < 400:
                return response
            response.release()
            moved = address.join(URL(response.headers.get("Location", "")))
            # Keys are in the headers, so they follow no redirect to another host.
            if response.status not in (307, 308) or moved.origin() != address.origin():
                break
            address = moved
        where = excerpt(str(moved.with_query(None)))
        raise Trouble(self._source, f"HTTP {response.status}: not following a redirect to {where}")

    def _open(self) -> aiohttp.ClientSession:
        allow_open_files(4 * self._runtime.settings.concurrency + 256)
        # Servers drop idle connections after as little as 2 s, and a turn lost to that cannot be resent.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=15 if self._repeatable else 1)
        self._session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            headers={"User-Agent": "passbar", "Content-Type": "application/json"},
        )
        self._runtime.on_close(self._session.close)
        return self._session

    def _is_throttled(self, rejected: Rejected, response: Response, cycle: int) -> bool:
        if rejected.status == 402 or (
            rejected.status in (400, 429) and re.search(_SPENT_QUOTA, rejected.body)
        ):
            raise self.stop(f"the {self._source}'s quota is spent: {rejected}")
        if rejected.status not in _NOT_TAKEN:
            return False
        wait = retry_after(response.headers)
        if wait and wait > _LONGEST_WAIT:
            raise self.stop(f"the {self._source} asks for a wait of {wait:.0f}s: {rejected}")
        self._throttle.refused(cycle, wait)
        if self._throttle.is_hopeless(min(120, max(15, 5 * self._runtime.settings.timeout))):
            raise self.stop(f"the {self._source} keeps turning requests away: {rejected}")
        return True

    def _final(self, failure: Exception, url: str) -> Exception:
        if isinstance(failure, Rejected):
            return failure
        if not isinstance(failure, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Trouble(self._source, f"the request to the {self._source} failed: {describe(failure)}")
        self._unreachable += 1
        cause = getattr(failure, "os_error", None) or "no answer"
        message = f"the {self._source} cannot be reached at {excerpt(url)}: {excerpt(str(cause))}"
        is_down = not self._reached or self._unreachable >= _UNREACHABLE_IN_A_ROW
        return self.stop(message) if is_down else Unreachable(self._source, message)


async def _start_of(response: Response) -> str:
    try:
        start = await response.content.readexactly(65536)
    except asyncio.IncompleteReadError as whole:
        start = whole.partial
    return start.decode(errors="replace")


@lru_cache(maxsize=256)
def _proxy(origin: URL) -> str | None:
    """aiohttp's `trust_env` would look this up on a thread for every request, and read `.netrc` too."""
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(origin.scheme)
    if not proxy or proxy_bypass(f"{origin.host}:{origin.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
