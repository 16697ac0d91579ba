"""One conversation's cookies. Unlike aiohttp's jar, this one sends values back as they came."""

from email.message import Message
from http.cookiejar import CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any
from urllib.request import Request


class Cookies:
    def __init__(self) -> None:
        # An app that sets Secure cookies in production does so on a plain local port too.
        self._jar = CookieJar(DefaultCookiePolicy(secure_protocols=("https", "http")))

    def keep(self, url: str, set_cookies: list[str]) -> None:
        headers = Message()
        for each in set_cookies:
            headers["Set-Cookie"] = each
        response: Any = SimpleNamespace(info=lambda: headers)
        self._jar.extract_cookies(response, Request(url))

    def header(self, url: str) -> str | None:
        request = Request(url)
        self._jar.add_cookie_header(request)
        return request.get_header("Cookie")
