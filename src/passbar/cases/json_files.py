"""Reads `.jsonl` and `.json` case files. A reader yields each line number with its data, or a Problem."""

import json
import re
from collections.abc import Iterator
from typing import Any

from passbar import jsondata, limits
from passbar.errors import Problem

Rows = Iterator[tuple[int, Any]]

TOO_LARGE = Problem(
    f"the case is over the limit of {limits.CASE_BYTES // limits.MEGABYTE} MB", "move the data out of it"
)


def read_jsonl(text: str) -> Rows:
    # Not splitlines(), which also splits at U+2028 inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        # Joining files that each begin with a byte order mark leaves one in mid-file.
        line = line.strip().removeprefix("\ufeff")
        if len(line) > limits.CASE_BYTES:
            yield number, TOO_LARGE
        elif line and not line.startswith("//"):
            try:
                yield number, jsondata.parse(line, jsondata.STRICT)
            except ValueError as error:
                if line in ("{", "["):
                    hint = "put each case on one line, or save an array of them as .json"
                    yield number, Problem("JSON is spread over several lines", hint)
                    return
                yield number, json_problem(error, line)


def read_json(text: str) -> Rows:
    space = re.compile(r"[ \t\n]*")

    def skip(position: int) -> int:
        found = space.match(text, position)
        return found.end() if found else position

    position, line, counted = skip(0), 1, 0
    try:
        if text[position : position + 1] != "[":
            data, _ = jsondata.parse_at(text, position)
            yield (
                1,
                misplaced(data) or Problem("is not an array of cases", "put the cases in [ ], or use .jsonl"),
            )
            return
        position = skip(position + 1)
        more = text[position : position + 1] != "]"
        while more:
            line, counted = line + text.count("\n", counted, position), position
            data, end = jsondata.parse_at(text, position, jsondata.STRICT)
            yield line, TOO_LARGE if end - position > limits.CASE_BYTES else data
            position = skip(end)
            if more := text[position : position + 1] == ",":
                position = skip(position + 1)
        if text[position:].strip() != "]":
            raise json.JSONDecodeError("Expecting ',' or a final ']'", text, position)
    except ValueError as error:
        yield getattr(error, "lineno", line), json_problem(error, text)


def misplaced(data: Any) -> Problem | None:
    """Our own output, saved where it is taken for cases."""
    if isinstance(data, dict) and ("schemaVersion" in data or {"ok", "command"} <= data.keys()):
        return Problem(
            "is a passbar results file, not cases", "move it out of evals/, or start its name with _"
        )
    return None


def json_problem(error: ValueError, text: str) -> Problem:
    if not isinstance(error, json.JSONDecodeError):
        return Problem(str(error))
    before, at = text[: error.pos].rstrip()[-1:], text[error.pos : error.pos + 1]
    hint = None
    if at and at in "“”‘’'":
        hint = 'JSON needs straight double quotes: "'
    elif (before == "," and at in "]}") or at == ",":
        hint = "remove the comma"
    elif at and at in "#/":
        hint = "a comment needs a line of its own that starts with //, in a .jsonl file"
    elif "escape" in error.msg:
        hint = r"write each backslash twice, as in \\d"
    elif at.isspace() and not at.isascii():
        hint = f"replace the U+{ord(at):04X} there with an ordinary space"
    return Problem(f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}", hint)
