"""Streams the JSON values of a file: one on each line, or one spread over the whole file."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from passbar import files, jsondata, limits
from passbar.errors import UsageError
from passbar.traces.otlp import EXPORT_BYTES

_LINE_BYTES = EXPORT_BYTES
_ONE_A_LINE = "put each conversation or export on a line of its own"


class Document(NamedTuple):
    line: int
    # The line, or the place in an array that holds several.
    key: str
    data: Any


def documents(file: str) -> Iterator[Document]:
    with files.explained("read", file), Path(file).open("rb") as stream:
        lines = _lines(stream, file)
        content = ((number, text) for number, text in lines if text.strip() and not text.startswith("//"))
        for count, (number, text) in enumerate(content):
            try:
                data = jsondata.parse(text)
            except ValueError as error:
                if count or text.rstrip()[-1] not in "[{,":
                    raise _not_json(error, file, number) from None
                data = _whole(chain([(number, text)], lines), file, number)
            if isinstance(data, list) and not (data and _is_message(data[0])):
                before = f"{number}." if count else ""
                yield from (Document(number, f"{before}{n}", item) for n, item in enumerate(data, 1))
            else:
                yield Document(number, str(number), data)


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and "role" in item


def _lines(stream: BinaryIO, file: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(partial(stream.readline, _LINE_BYTES + 1), b""), 1):
        if len(line) > _LINE_BYTES:
            raise _too_large("the line", file, number)
        if number == 1 and line.startswith(b"\x1f\x8b"):
            raise UsageError("is compressed", "unpack it, or pipe it in and name /dev/stdin", file=file)
        text = files.decode(line, file, number)
        if number == 1 and "\0" in text[:4]:
            raise UsageError("is UTF-16 or binary, not UTF-8", "save it as UTF-8", file=file, line=1)
        yield number, text


def _whole(lines: Iterator[tuple[int, str]], file: str, first_line: int) -> Any:
    texts, size = [], 0
    for _, text in lines:
        texts.append(text)
        if (size := size + len(text)) > _LINE_BYTES:
            raise _too_large("JSON that is spread over several lines", file, first_line)
    try:
        return jsondata.parse("".join(texts))
    except ValueError as error:
        raise _not_json(error, file, first_line) from None


def _too_large(what: str, file: str, line: int) -> UsageError:
    message = f"{what} is over the limit of {_LINE_BYTES // limits.MEGABYTE} MB"
    return UsageError(message, _ONE_A_LINE, file=file, line=line)


def _not_json(error: ValueError, file: str, line: int) -> UsageError:
    if isinstance(error, json.JSONDecodeError):
        message = f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
        return UsageError(message, _ONE_A_LINE, file=file, line=line + error.lineno - 1)
    return UsageError(f"the JSON cannot be read: {error}", file=file, line=line)
