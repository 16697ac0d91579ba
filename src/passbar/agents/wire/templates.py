"""`{{name}}` in a URL, a header or a body. Values go in as data, once, and are never read as templates."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from passbar import jsondata
from passbar.agents.base import as_data, key_prefix
from passbar.config import Target, expand
from passbar.errors import Trouble, UsageError
from passbar.llm.http import check_url
from passbar.text import did_you_mean, excerpt

Values = Mapping[str, Any]
Fill = Callable[[Values], Any]

_PLACEHOLDER = r"\{\{([^{}]*)\}\}"
_HAVE_PARTS = ("context", "pause")
_PRINTABLE = "".join(map(chr, range(32, 127)))


class _Text(NamedTuple):
    """Literal pieces, with a name between each two."""

    literals: list[str]
    names: list[str]

    def fill(self, values: Values, escape: Callable[[str], str] = str) -> str:
        filled = (escape(_as_text(_look_up(name, values))) for name in self.names)
        return self.literals[0] + "".join(map(str.__add__, filled, self.literals[1:]))

    def as_data(self, values: Values) -> Any:
        is_whole = self.literals == ["", ""]
        return _look_up(self.names[0], values) if is_whole else self.fill(values)


class Templates:
    """Compiles a target's keys as they were written, so that a `${NAME}`'s value is no template either."""

    def __init__(self, target: Target, known: Collection[str]) -> None:
        self._prefix = key_prefix(target)
        self._known = known
        # The names that the templates so far refer to.
        self.used: set[str] = set()

    def data(self, key: str, template: Any) -> Fill:
        """A string that is one placeholder and nothing else becomes the value itself, of any type."""
        if isinstance(template, dict):
            fields = {name: self.data(f"{key}.{name}", item) for name, item in template.items()}
            return lambda values: {name: fill(values) for name, fill in fields.items()}
        if isinstance(template, list):
            items = [self.data(key, item) for item in template]
            return lambda values: [fill(values) for fill in items]
        return self._text(key, template).as_data if isinstance(template, str) else lambda _: template

    def url(self, key: str, template: str) -> Callable[[Values], str]:
        text = self._text(key, template, secret=True)
        check_url("1".join(text.literals))
        for position, name in enumerate(text.names, 1):
            in_host = not re.search("://.*[/?#]", "".join(text.literals[:position]))
            if in_host and not name.startswith("context."):
                hint = "only {{context.NAME}} may choose where requests, and their keys, go"
                raise UsageError(f"{self._prefix}{key} has {{{{{name}}}}} in its host", hint)

        def fill(values: Values) -> str:
            url = text.fill(values, lambda value: quote(value, safe=""))
            # No escape keeps these from being resolved, which would address something else.
            if text.names and not {".", ".."}.isdisjoint(url.partition("?")[0].split("/")):
                raise Trouble("harness", f'"." and ".." cannot be part of the path of {excerpt(url)}')
            return url

        return fill

    def headers(self, key: str, templates: Mapping[str, str]) -> Callable[[Values], dict[str, str]]:
        texts = {name: self._text(f"{key}.{name}", text, secret=True) for name, text in templates.items()}
        for name, text in texts.items():
            if not is_header(name, "".join(text.literals)):
                raise UsageError(f"{self._prefix}{key}.{name} is not a header", "it is a name and one line")
        return lambda values: {
            name: text.fill(values, lambda value: quote(value, safe=_PRINTABLE))
            for name, text in texts.items()
            if "session" not in text.names or values["session"] is not None
        }

    def _text(self, key: str, template: str, *, secret: bool = False) -> _Text:
        pieces = re.split(_PLACEHOLDER, template)
        names = [name.strip() for name in pieces[1::2]]
        for name in names:
            root, dot, _ = name.partition(".")
            if root not in self._known or (dot and root not in _HAVE_PARTS):
                hint = did_you_mean(root, self._known) or f"it takes {', '.join(self._known)}"
                raise UsageError(f"{self._prefix}{key} has an unknown {{{{{name}}}}}", hint)
            self.used.add(root)
        return _Text([expand(piece, secret) for piece in pieces[::2]], names)


def is_header(name: Any, value: Any) -> bool:
    is_text = isinstance(name, str) and isinstance(value, str)
    return is_text and value.isprintable() and bool(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII))


def _look_up(name: str, values: Values) -> Any:
    value: Any = values
    for part in name.split("."):
        if not isinstance(value, Mapping) or part not in value:
            raise Trouble("harness", f"the target's {{{{{name}}}}} has no value in this case")
        value = value[part]
    return as_data(value)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else jsondata.dumps(value)
