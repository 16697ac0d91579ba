"""Standard output and error. Nothing that is printed here can drive a terminal or a CI runner."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import starmap
from typing import Any, TextIO

from passbar import redaction
from passbar.text import Line, inert

_ASCII = str.maketrans({"✓": "+", "✗": "x", "–": "-", "·": "|", "…": "...", "━": "#", "─": "."})
_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_CLEAR_LINE = "\x1b[K"


class Console:
    def __init__(self, *, json: bool, plain: bool = False) -> None:
        self.json = json
        # Our own copy, which user code can neither close nor replace.
        self._out = _reopened(sys.stdout)
        self._err = _reopened(sys.stderr)
        if json:
            # Whatever user code or its children print must stay out of the envelope.
            os.dup2(self._err.fileno(), 1)
        self._people = self._err if json else self._out
        plain = plain or any(map(os.environ.get, ("NO_COLOR", "CI"))) or os.environ.get("TERM") == "dumb"
        self.is_live = self._people.isatty() and not plain
        if self.is_live and sys.platform == "win32":
            # Running any command turns on escape codes in an old console.
            os.system("")

    def print(self, lines: Iterable[Line | str]) -> None:
        """For people. Under `--json` the envelope says it all, so this prints nothing."""
        if not self.json:
            self.tell(lines)

    def tell(self, lines: Iterable[Line | str]) -> None:
        """For people, also under `--json`, where it goes to standard error."""
        styled = ([(line, "")] if isinstance(line, str) else line for line in lines)
        pieces = [piece for line in styled for piece in (*line, ("\n", ""))]
        if self.is_live:
            self._write(self._people, _CLEAR_LINE + "".join(starmap(_coloured, pieces)))
        else:
            self._write(self._people, inert("".join([text for text, _ in pieces])))

    def status(self, line: Line) -> None:
        """A line that the next output replaces."""
        self._write(self._people, "".join(starmap(_coloured, line)) + _CLEAR_LINE + "\r")

    def error(self, message: str) -> None:
        self._write(self._err, inert(message) + "\n")

    def runner_commands(self, commands: str) -> None:
        """Our own commands to a CI runner, already escaped."""
        self._write(self._people, commands)

    def envelope(self, envelope: dict[str, Any]) -> None:
        content = redaction.redacted_json(envelope)
        # The same JSON, without what a runner or a terminal would obey.
        for unsafe, escaped in (
            (b"##[", rb"#\u0023["),
            (b"##vso[", rb"#\u0023vso["),
            (b"\xc2\x9b", rb"\u009b"),
        ):
            content = content.replace(unsafe, escaped)
        with suppress(OSError):
            self._out.buffer.write(content + b"\n")
            self._out.buffer.flush()

    def _write(self, stream: TextIO, text: str) -> None:
        # A reader that has gone, such as `head`, changes neither the run nor its exit code.
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        with suppress(OSError):
            stream.write(text if stream.encoding.lower().startswith("utf") else text.translate(_ASCII))
            stream.flush()


def _coloured(text: str, style: str) -> str:
    codes = ";".join(_STYLES[word] for word in style.split())
    return f"\x1b[{codes}m{inert(text)}\x1b[0m" if codes and text else inert(text)


def _reopened(stream: TextIO | None) -> TextIO:
    if stream is None:
        return open(os.devnull, "w")
    return open(os.dup(stream.fileno()), "w", encoding=stream.encoding, errors="backslashreplace")
