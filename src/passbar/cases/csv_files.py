"""Reads `.csv` case files: a case a row, with case keys and check names as columns."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from passbar import jsondata, limits
from passbar.cases.json_files import TOO_LARGE, Rows, json_problem
from passbar.cases.shapes import AS_TYPED, CASE, Ambiguous, Shape
from passbar.errors import Problem, UsageError
from passbar.spreadsheet import read_sheet
from passbar.text import did_you_mean, excerpt

_NOTES = "#"
_TOTALS_HINT = "delete it; or, if it is a case, give it both a name and an input"
# An attempt at a list, unlike `[0-9]+` or `[urgent] call me`. Read as text, it would check something else.
_LIST_LIKE = re.compile(r"""\[\s*+(?:["'“”„‘’«{\]]|[^\[\],;]*[,;][^\[\]]*\]?$)""")
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum|summe|gesamt|average", re.IGNORECASE)
_FIGURE = re.compile(r"[-\d.,%\s]+")


class _Column(NamedTuple):
    """`key` of the case, or of its object `group`."""

    group: str | None
    key: str
    shape: Shape


_OWN = {key: _Column(None, key, shape) for key, shape in CASE.fields.items()}
_CHECKS = {key: _Column("expect", key, shape) for key, shape in CASE.fields["expect"].fields.items()}
_DOTTED = {
    f"{group}.{key}": _Column(group, key, shape)
    for group, outer in CASE.fields.items()
    for key, shape in outer.fields.items()
}
_COLUMNS = _OWN | _CHECKS | _DOTTED


def read_csv(text: str) -> Rows:
    sheet = read_sheet(text, _COLUMNS)
    if not sheet.columns:
        raise UsageError("is empty", "export it again; the first row names the columns")
    columns = {name: column for name in sheet.columns if (column := _column(name))}
    if unknown := [name for name in sheet.columns if name not in columns and not name.startswith(_NOTES)]:
        raise UsageError.of([_unknown(name, sheet.header_line) for name in unknown])
    try:
        for line, row in sheet.rows:
            if isinstance(row, Problem):
                yield line, row
            elif sum(map(len, row.values())) > limits.CASE_BYTES:
                yield line, TOO_LARGE
            elif _is_totals(row):
                yield line, Problem("this looks like a row of totals", _TOTALS_HINT)
            else:
                yield from ((line, each) for each in _case(row, columns))
    except UsageError as error:
        yield from ((problem.line or 1, problem) for problem in error.problems)


def _column(name: str) -> _Column | None:
    group, _, key = name.partition(".")
    return _Column("context", key, AS_TYPED) if key and group.lower() == "context" else _COLUMNS.get(name)


def _is_totals(row: dict[str, str]) -> bool:
    """A label such as Total, and otherwise only figures."""
    label, *others = row.values()
    is_named_case = "name" in row and "input" in row
    return not is_named_case and bool(_TOTAL.fullmatch(label)) and all(map(_FIGURE.fullmatch, others))


def _unknown(name: str, line: int) -> Problem:
    hint = did_you_mean(name, _DOTTED if "." in name else _OWN | _CHECKS)
    hint = hint or f"columns are case keys and check names; a column of notes starts with {_NOTES}"
    return Problem(f"unknown column {excerpt(name, 80)}", hint, line=line)


def _case(row: dict[str, str], columns: dict[str, _Column]) -> Iterator[dict[str, Any] | Problem]:
    """The row's case, or else its problems; nothing if it has only notes."""
    data: dict[str, Any] = {}
    parts = []
    problems = []
    for name, cell in row.items():
        if column := columns.get(name):
            value = _value(cell, column.shape)
            if isinstance(value, Problem):
                problems.append(value._replace(message=f"column {name}: {value.message}"))
            elif column.group:
                parts.append((column.group, column.key, value))
            else:
                data[column.key] = value
    for group, key, value in parts:
        holder = data.setdefault(group, {})
        if not isinstance(holder, dict):
            problems.append(Problem(f"{group} must be an object", 'write JSON, as in {"key": "value"}'))
        elif key in holder:
            problems.append(Problem(f"{group}.{key} is given in two columns", "keep one"))
        else:
            holder[key] = value
    yield from problems
    if data and not problems:
        yield data


def _value(cell: str, shape: Shape) -> Any:
    """A Problem if it cannot be read."""
    is_list, is_object = cell[0] == "[" and shape.items, cell[0] == "{" and shape.takes_object
    if is_list or is_object:
        try:
            return jsondata.parse(cell, jsondata.STRICT)
        except ValueError as error:
            if not shape.text or is_object or _LIST_LIKE.match(cell):
                problem = json_problem(error, cell)
                hint = 'a list is JSON, as in ["a", "b"]; a text that starts with [ goes inside one'
                return problem._replace(hint=problem.hint or (hint if is_list and shape.text else None))
    try:
        # YAML's sign for nothing is text here, where an empty cell says that.
        return cell if cell == "~" else shape.read(cell)
    except Ambiguous as error:
        return Problem(*error.args)
