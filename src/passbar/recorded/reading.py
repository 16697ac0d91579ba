"""Finds the conversations in files of either kind, one at a time, so that memory stays flat."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from typing import NamedTuple

from passbar.errors import Trouble, UsageError
from passbar.recorded.chats import read_chat
from passbar.recorded.documents import Document, documents
from passbar.recorded.recording import Recording
from passbar.recorded.shelf import Shelf
from passbar.recorded.traces import read_trace
from passbar.text import encodable, excerpt
from passbar.traces import conventions, otlp
from passbar.traces.spans import Span

_SIGNALS = ("resourceSpans", "resourceLogs", "resourceMetrics")


class Found(NamedTuple):
    """A conversation that is not read yet, since a sample may leave it out."""

    file: str
    line: int
    key: str
    reader: Callable[[], Recording]

    def read(self) -> Recording:
        with _blamed(self.file, self.line):
            return self.reader()


class Traffic:
    def __init__(self, files: Sequence[str]) -> None:
        self._files = list(dict.fromkeys(files))
        self.found = 0
        # Traces that have nothing to do with an agent, such as health checks.
        self.other_traces = 0

    def __iter__(self) -> Iterator[Found]:
        """Chats as they come; then traces, which are whole only when every file has been read."""
        try:
            with closing(Shelf()) as shelf:
                for found in chain(self._chats(shelf), self._traces(shelf)):
                    self.found += 1
                    yield found
        except sqlite3.OperationalError as error:
            hint = "set TMPDIR to a folder with room for a copy of the spans"
            raise UsageError(f"the spans cannot be sorted on disk: {error}", hint, code="file") from None

    def _chats(self, shelf: Shelf) -> Iterator[Found]:
        for number, file in enumerate(self._files):
            shown = encodable(file)
            for document in documents(file):
                with _blamed(shown, document.line):
                    spans = _spans_in(document)
                if spans is None:
                    yield Found(shown, document.line, document.key, partial(read_chat, shown, document))
                else:
                    shelf.add(spans, number, document.line)

    def _traces(self, shelf: Shelf) -> Iterator[Found]:
        for trace, number, line in shelf.traces():
            file, spans = encodable(self._files[number]), shelf.spans_of(trace)
            if any(map(conventions.follows_conventions, spans)):
                yield Found(file, line, trace, partial(read_trace, file, line, spans))
            else:
                self.other_traces += 1


def _spans_in(document: Document) -> list[Span] | None:
    """None for a chat."""
    data = document.data
    if isinstance(data, list) or (isinstance(data, dict) and "messages" in data):
        return None
    # A collector's file may hold the other signals too.
    if not isinstance(data, dict) or data.keys().isdisjoint(_SIGNALS):
        keys = f"; its keys are {excerpt(', '.join(data))}" if isinstance(data, dict) and data else ""
        raise UsageError(
            f"is neither a conversation nor an OTLP export{keys}",
            'a conversation is {"messages": [...]}, and an export {"resourceSpans": [...]}',
        )
    try:
        return otlp.from_json(data)
    except ValueError as error:
        raise UsageError(f"is not valid OTLP JSON: {excerpt(str(error))}") from None


@contextmanager
def _blamed(file: str, line: int) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise error.at(file, line) from None
    except Trouble as trouble:
        raise UsageError(trouble.message, file=file, line=line) from None
