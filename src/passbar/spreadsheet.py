"""Reads CSV text as Excel and Google Sheets save it: rows of named cells, with their line numbers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from passbar import limits
from passbar.errors import Problem, UsageError
from passbar.text import quoted

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20
_FORMULA_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#ERROR!", "#N/A"})

_Records = Iterator[tuple[int, list[str]]]


class Sheet(NamedTuple):
    """A row has only its filled cells, trimmed, by column; or is a Problem. Empty rows are left out."""

    header_line: int
    columns: list[str]
    rows: Iterator[tuple[int, dict[str, str] | Problem]]


def header_key(name: str) -> str:
    """What `Max ms`, `max_ms` and `maxMs` have in common."""
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()


def read_sheet(text: str, known: Iterable[str]) -> Sheet:
    """Columns in `known` get that spelling, and others stay as typed.

    Broken quoting raises a UsageError with a line and no file, maybe only as the rows are read.
    """
    spellings = {header_key(name): name for name in known}
    # The limit is shared by the whole process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), limits.CASE_BYTES))
    delimiter = max(_DELIMITERS, key=lambda each: _fit(text, each, spellings))
    records = _records(text, delimiter)
    line, header = _header(records, spellings)
    columns = [spellings.get(header_key(name), name) for name in header]
    seen = set()
    for name in filter(None, columns):
        if name in seen:
            raise UsageError(f"repeated column {name}", "keep one of them", line=line)
        seen.add(name)
    rows = ((number, _named(cells, columns)) for number, cells in records if cells != header)
    return Sheet(line, [name for name in columns if name], rows)


def _records(text: str, delimiter: str) -> _Records:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            # Joining files that each begin with a byte order mark leaves one in mid-file.
            cells = [cell.removeprefix("\ufeff").strip() for cell in record]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            message = f"a cell is over the limit of {limits.CASE_BYTES // limits.MEGABYTE} MB"
            raise UsageError(message, "is a closing quote missing?", line=line) from None
        hint = 'put the whole cell in quotes, and double each quote inside it: "say ""hi"""'
        raise UsageError(
            "a quote in this row is not closed at the end of its cell", hint, line=line
        ) from None


def _header(records: _Records, spellings: Mapping[str, str]) -> tuple[int, list[str]]:
    """Above the header there may be titles, of one cell each, and Excel's `sep=;`."""
    first = None
    for line, cells in islice(records, _ROWS_ABOVE_HEADER + 1):
        if any(header_key(cell) in spellings for cell in cells):
            return line, cells
        first = first or (line, cells)
        if sum(map(bool, cells)) > 1:
            first = line, cells
            break
    if first is None:
        return 1, []
    hint = f"start with a row of column names, such as {', '.join(islice(spellings.values(), 3))}"
    raise UsageError(f"no known column is named in {quoted(', '.join(first[1]))}", hint, line=first[0])


def _fit(text: str, delimiter: str, spellings: Mapping[str, str]) -> int:
    """How many known columns the header has if split here. Cells hold prose and JSON, so they can't tell."""
    try:
        _, header = _header(_records(text[: limits.MEGABYTE], delimiter), spellings)
    except UsageError:
        return 0
    return sum(header_key(name) in spellings for name in header)


def _named(cells: list[str], columns: list[str]) -> dict[str, str] | Problem:
    row = {}
    for index, cell in enumerate(cells):
        if not cell:
            continue
        if index >= len(columns) or not columns[index]:
            hint = "name the column; or, if the cell before it was split, put that in quotes"
            return Problem(f"cell {index + 1}, {quoted(cell)}, is under no column name", hint)
        if cell in _FORMULA_ERRORS:
            hint = "the spreadsheet took it for a formula; format the cell as text and type it again"
            return Problem(f"{columns[index]} holds the spreadsheet error {cell}", hint)
        row[columns[index]] = cell
    return row
