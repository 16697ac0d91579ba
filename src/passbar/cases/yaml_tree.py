"""Parses YAML to lists, dicts and text, within limits, and leaves unquoted words without a type.

It reads the parser's events: PyYAML's own tree is built by recursion in C, which deep nesting crashes.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from passbar import limits
from passbar.errors import UsageError
from passbar.jsondata import TooDeep
from passbar.text import excerpt, quoted

# What aliases may repeat in one file, counting each value as its text and a fixed overhead.
_REPEATED_BYTES = 64 * limits.MEGABYTE
_VALUE_BYTES = 32
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")}
_CUT = re.compile(r"[ \t]+(#[^\s#]+)")
_QUOTE_IT = "put the text in 'single quotes'"
_ANY_HINT = f"check the indentation, quotes and brackets; if a text has punctuation, {_QUOTE_IT}"
_HINTS = {
    "mapping values": f"if a text holds a colon and a space, {_QUOTE_IT}; else check the indentation",
    "escape": r"a backslash is special in double quotes; use single ones, as in '\d+'",
    "tab character": "indent with spaces, not tabs",
    "cannot start any token": f"indent with spaces, not tabs; if a text starts with @, ` or %, {_QUOTE_IT}",
    "quoted scalar": "close the quote",
    "nesting depth": str(TooDeep()),
    "alphabetic or numeric": f"if a text starts with * or &, {_QUOTE_IT}",
}


class Word(NamedTuple):
    """An unquoted value, as typed."""

    text: str
    line: int


class Block(str):
    """Text that was written after | or >."""


class Item(NamedTuple):
    """An entry of the top-level list. Its `size` includes what its aliases repeat."""

    line: int
    size: int
    value: Any


class Document(NamedTuple):
    value: Any
    items: list[Item]


def parse(text: str) -> Document:
    """The one document in `text`; its value is None if there is none. Raises UsageError with a line."""
    try:
        return _Builder(text).document()
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        hint = "remove it, or write it as an escape in double quotes"
        raise UsageError(
            f"not valid YAML: control character U+{error.character:04X}", hint, line=line
        ) from None
    except UnicodeDecodeError:
        raise UsageError("not valid YAML: a tag has a bad % escape", f"if it is text, {_QUOTE_IT}") from None
    except yaml.MarkedYAMLError as error:
        said = f"{error.problem} {error.context or ''}".strip()
        hint = next((hint for sign, hint in _HINTS.items() if sign in said), _ANY_HINT)
        # What is left open is noticed only far below.
        unclosed = re.search("end of stream|flow (sequence|mapping)|simple key", said)
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        start = mark.line if mark else 0
        if "\xa0" in "".join(text.split("\n", start + 1)[max(start - 1, 0) : start + 1]):
            hint = "replace the no-break space (U+00A0) on this line or the one above with an ordinary one"
        raise UsageError(f"not valid YAML: {said}", hint, line=start + 1) from None


def _refusal(event: Any, message: str, hint: str | None = None) -> UsageError:
    return UsageError(message, hint, line=event.start_mark.line + 1)


class _Builder:
    def __init__(self, text: str) -> None:
        self._text = text
        self._next = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text).get_event
        # Each anchor's value, size and height.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._repeated = self._deepest = 0
        self._items: list[Item] = []

    def document(self) -> Document:
        value = None
        while (event := self._next()) is not None:
            is_empty = isinstance(event, yaml.ScalarEvent) and not event.value
            if isinstance(event, yaml.NodeEvent) and not is_empty:
                if value is not None:
                    raise _refusal(
                        event, "a second YAML document begins", "remove the --- above, to make one list"
                    )
                value = self._value(event, 0)
        return Document(value, self._items)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._content(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _content(self, event: Any, depth: int) -> Any:
        if event.tag is not None and event.tag not in _TAGS:
            tag = excerpt(event.tag.replace("tag:yaml.org,2002:", "!!"), 60)
            raise _refusal(event, f"the YAML tag {tag} is not read", f"if it is text, {_QUOTE_IT}")
        self._size += _VALUE_BYTES
        if (kind := type(event)) is yaml.ScalarEvent:
            self._size += len(event.value)
            if event.style or event.tag:
                return Block(event.value) if event.style in ("|", ">") else event.value
            if cut := _CUT.match(self._text, event.end_mark.index):
                hint = f"if it is part of the text, {_QUOTE_IT}; if a comment, put a space after the #"
                raise _refusal(event, f"YAML would drop {quoted(cut[1])} and all after it", hint)
            return Word(event.value, event.start_mark.line + 1)
        self._reach(event, depth + 1)
        if kind is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        return list(self._sequence(depth + 1))

    def _reach(self, event: Any, depth: int) -> None:
        if depth > limits.NESTING:
            raise _refusal(event, str(TooDeep()))
        self._deepest = max(depth, self._deepest)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            hint = f"if it is text, {_QUOTE_IT}"
            raise _refusal(event, f"*{excerpt(event.anchor, 60)} names no finished &anchor above it", hint)
        value, size, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._size += size
        self._repeated += size
        if self._repeated > _REPEATED_BYTES:
            message = f"aliases repeat more than the limit of {_REPEATED_BYTES // limits.MEGABYTE} MB"
            raise _refusal(event, message, "split the file")
        return value

    def _sequence(self, depth: int) -> Iterator[Any]:
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            size = self._size
            value = self._value(event, depth)
            if depth == 1:
                self._items.append(Item(event.start_mark.line + 1, self._size - size, value))
            yield value

    def _mapping(self, depth: int) -> dict[str, Any]:
        data: dict[str, Any] = {}
        merged = None
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            name = key.text if type(key) is Word else str(key) if type(key) is Block else key
            if type(name) is not str:
                hint = f"if a text starts with {{ or [, {_QUOTE_IT}"
                raise _refusal(event, "a key must be text, not a list or an object", hint)
            merges = name == "<<" and type(key) is Word
            if name in data or (merges and merged is not None):
                raise _refusal(event, f"repeated key {quoted(name)}", "keep one; several values go in a list")
            value = self._value(self._next(), depth)
            if not merges:
                data[name] = value
                continue
            sources = value if type(value) is list else [value]
            if not all(type(source) is dict for source in sources):
                raise _refusal(event, "<< merges only objects", "write <<: *anchor")
            merged = {name: item for source in reversed(sources) for name, item in source.items()}
        return merged | data if merged else data
