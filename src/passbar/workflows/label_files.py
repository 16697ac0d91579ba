"""Label files, in JSONL or CSV: written for a person to fill in, and read back."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from passbar import files, jsondata, redaction
from passbar.cases.json_files import Rows, read_json, read_jsonl
from passbar.errors import Problem, UsageError
from passbar.judging.labels import Row
from passbar.spreadsheet import read_sheet
from passbar.text import excerpt, listing
from passbar.validation import convert

_REQUIRED = ("label", "criterion", "conversation", "reply")
_COLUMNS = (*_REQUIRED, "judgeContext", "case")
_CELL_CHARACTERS = 32_767
# What a spreadsheet would run, trim, or turn into a number, a date, a truth value or an error.
_ALTERED = re.compile(
    r"\A[\s=+\-@#'\ufeff＝＋－＠]|\s\Z|[\x00-\x08\x0b-\x1f]|\A(?:true|false)\Z"
    r"|\A(?=.*\d)(?=.{1,40}\Z)[\W\d]*(?:[a-z]{1,9}[\W\d]*)?\Z|\A[\W\d]+\Z",
    re.IGNORECASE,
)
_LIST_OF_MESSAGES = re.compile(r"\[\s*[{\]]")


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def read_labels(path: Path) -> list[tuple[int, Row]]:
    """Each row with its line, the unlabelled ones too. Raises UsageError with all that is wrong."""
    text, rows, problems = files.read_text(path), [], []
    read = _sheet_rows if _is_csv(path) else read_json if path.suffix.lower() == ".json" else read_jsonl
    try:
        for line, data in read(text):
            try:
                rows.append((line, _row(data, cells=_is_csv(path))))
            except UsageError as error:
                problems += error.at(str(path), line).problems
    except UsageError as error:
        problems += error.at(str(path)).problems
    if problems:
        raise UsageError.of(problems, "load")
    return rows


def write_labels(path: Path, rows: Sequence[tuple[str, Row]]) -> None:
    """Each row comes with the name of its case."""
    if not _is_csv(path) and path.suffix.lower() != ".jsonl":
        raise UsageError("is no kind of file to export to", "end its name in .jsonl or .csv", file=str(path))
    records = [redaction.redacted(msgspec.to_builtins(row) | {"case": name}) for name, row in rows]
    if not _is_csv(path):
        files.write_whole(path, (msgspec.json.encode(record) + b"\n" for record in records))
        return
    # Without a byte order mark, Excel does not take the file for UTF-8.
    sheet = io.StringIO("\ufeff")
    sheet.seek(1)
    writer = csv.writer(
        sheet, "excel-tab" if path.suffix.lower() == ".tsv" else "excel", quoting=csv.QUOTE_ALL
    )
    writer.writerows([_COLUMNS, *map(_cells, records)])
    files.write_whole(path, sheet.getvalue())


def _row(data: Any, *, cells: bool) -> Row:
    if isinstance(data, Problem):
        raise UsageError.of([data])
    if not isinstance(data, dict):
        raise UsageError("a row must be an object", f"give each line one, with {', '.join(_REQUIRED)}")
    if cells:
        data = _from_cells(data)
    if "label" in data:
        label = "" if data["label"] is None else str(data["label"]).strip().lower()
        if label not in ("pass", "fail", ""):
            shown = excerpt(jsondata.dumps(data["label"]), 40)
            raise UsageError(f"label cannot be {shown}", "write pass or fail, or leave it empty")
        data["label"] = label
    if "conversation" in data:
        data["conversation"] = _messages(data["conversation"])
    return convert(data, Row)


def _messages(conversation: Any) -> Any:
    """It may also be null, one message as text, or turns in the form of a case's `history`."""
    if isinstance(conversation, str):
        return [{"role": "user", "content": conversation}]
    if isinstance(conversation, list):
        return [
            {"content": said["text"]} | said if isinstance(said, dict) and "text" in said else said
            for said in conversation
        ]
    return [] if conversation is None else conversation


def _sheet_rows(text: str) -> Rows:
    sheet = read_sheet(text, _COLUMNS)
    if missing := [name for name in _REQUIRED if name not in sheet.columns]:
        hint = f"the first row must name the columns {', '.join(_REQUIRED)}"
        raise UsageError(f"there is no column {listing(missing)}", hint, line=sheet.header_line)
    return sheet.rows


def _from_cells(cells: dict[str, str]) -> dict[str, Any]:
    data: dict[str, Any] = {name: _text_of(cells.get(name, "")) for name in _REQUIRED}
    conversation = cells.get("conversation", "[]")
    if _LIST_OF_MESSAGES.match(conversation):
        data["conversation"] = _json_in("conversation", conversation)
    if "judgeContext" in cells:
        data["judgeContext"] = _json_in("judgeContext", cells["judgeContext"])
    return data


def _json_in(column: str, cell: str) -> Any:
    try:
        return jsondata.parse(cell, jsondata.STRICT)
    except ValueError as error:
        raise UsageError(
            f"{column} is not valid JSON: {error}", "was the cell edited or cut short?"
        ) from None


def _cells(record: dict[str, Any]) -> list[str]:
    said, context = record["conversation"], record.get("judgeContext")
    is_plain = len(said) == 1 and said[0]["role"] == "user" and said[0]["content"][:1] not in "["
    cells = [
        record["label"],
        _cell(record["criterion"]),
        _cell(said[0]["content"]) if is_plain else jsondata.dumps(said),
        _cell(record["reply"]),
        jsondata.dumps(context) if context else "",
        _cell(record["case"]),
    ]
    if any(len(cell.encode("utf-16-le")) > 2 * _CELL_CHARACTERS for cell in cells):
        message = f"{record['case']} is too long for a spreadsheet's cell of {_CELL_CHARACTERS:,} characters"
        raise UsageError(message, "export to a .jsonl file")
    return cells


def _cell(text: str) -> str:
    """Text that a spreadsheet would alter goes in as a JSON string; so does text that reads as one such."""
    return jsondata.dumps(text) if _is_unsafe(text) else text


def _is_unsafe(text: str) -> bool:
    return bool(_ALTERED.search(text)) or _text_of(text) != text


def _text_of(cell: str) -> str:
    if cell.startswith('"'):
        with suppress(ValueError):
            if _is_unsafe(text := jsondata.parse(cell)):
                return str(text)
    return cell
