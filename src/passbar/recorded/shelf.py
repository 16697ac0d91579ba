"""Sorts spans into traces on disk, since a trace's spans may lie anywhere in an export of any size."""

import marshal
import sqlite3
from collections.abc import Iterator

from msgspec import structs

from passbar.traces.spans import Span


class Shelf:
    def __init__(self) -> None:
        # With no name, SQLite makes a private temporary file, and deletes it.
        self._database = sqlite3.connect("")
        self._database.executescript(
            "CREATE TABLE traces (id TEXT UNIQUE, file INTEGER, line INTEGER);"
            "CREATE TABLE spans (trace TEXT, fields BLOB);"
            "CREATE INDEX by_trace ON spans (trace);"
        )

    def add(self, spans: list[Span], file: int, line: int) -> None:
        traces = [(trace, file, line) for trace in dict.fromkeys(span.trace_id for span in spans)]
        self._database.executemany("INSERT OR IGNORE INTO traces VALUES (?, ?, ?)", traces)
        rows = ((span.trace_id, marshal.dumps(structs.asdict(span))) for span in spans)
        self._database.executemany("INSERT INTO spans VALUES (?, ?)", rows)

    def traces(self) -> Iterator[tuple[str, int, int]]:
        """Each trace's id, with the file and line where it first appeared."""
        return self._database.execute("SELECT id, file, line FROM traces ORDER BY rowid")

    def spans_of(self, trace: str) -> list[Span]:
        rows = self._database.execute("SELECT fields FROM spans WHERE trace = ? ORDER BY rowid", [trace])
        return [Span(**marshal.loads(fields)) for (fields,) in rows]

    def close(self) -> None:
        self._database.close()
