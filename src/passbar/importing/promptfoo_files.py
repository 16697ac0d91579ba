"""Reads the files of a promptfoo suite, and fills in its templates. None of its code is run."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from passbar import files, jsondata, limits
from passbar.cases import yaml_tree
from passbar.cases.json_files import read_jsonl
from passbar.cases.shapes import AS_NUMBERS
from passbar.errors import Problem, UsageError
from passbar.text import quoted

FILE = "file://"
DATA_ENDINGS = (".yaml", ".yml", ".json", ".jsonl", ".csv")
_TEXT_ENDINGS = (".txt", ".md", ".j2")

_VARIABLE = re.compile(r"\{\{\s*([^\W\d]\w*(?:\.\w+)*)\s*\}\}")
_EXPECTED = re.compile(r"([a-z][a-z0-9-]*)(?:\(([0-9]{1,15}(?:\.[0-9]+)?)\))?(?::(.*))?", re.DOTALL)
_RENAMED = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_NEEDS_NO_VALUE = re.compile(r"(not-)?(is-|contains-|(moderation|guardrails|answer-relevance|context-\w+)$)")


class Unconvertible(Exception):
    """Says why, in a phrase."""


def read_data(path: Path) -> Any:
    """Raises UsageError."""
    ending, shown = path.suffix.lower(), str(path)
    if ending not in DATA_ENDINGS:
        raise UsageError("is not YAML, JSON or CSV", "code is not run; save its tests as YAML", file=shown)
    text = files.read_text(path)
    try:
        if ending == ".csv":
            return [_csv_test(row) for row in csv.DictReader(io.StringIO(text), strict=True)]
        if ending == ".jsonl":
            return [_line(number, data) for number, data in read_jsonl(text)]
        return jsondata.parse(text) if ending == ".json" else _plain(yaml_tree.parse(text).value)
    except UsageError as error:
        raise error.at(shown) from None
    except (ValueError, csv.Error) as error:
        raise UsageError(f"cannot be read: {error}", file=shown) from None


def _line(number: int, data: Any) -> Any:
    if isinstance(data, Problem):
        raise UsageError.of([data]).at(None, number)
    return data


def _plain(value: Any) -> Any:
    if isinstance(value, yaml_tree.Word):
        return AS_NUMBERS.read(value.text)
    if isinstance(value, yaml_tree.Block):
        return str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _csv_test(row: dict[str | None, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}}
    for column, cell in row.items():
        if column is None:
            raise ValueError(f"{quoted(cell[0])} is under no column name")
        if not column.startswith("__"):
            test["vars"][column] = cell or ""
        elif not (cell or "").strip():
            continue
        elif column.startswith("__expected"):
            test["assert"].append(_csv_assertion(cell.strip()))
        else:
            (test["options"] if column in ("__prefix", "__suffix") else test)[column[2:]] = cell
    return test


def _csv_assertion(cell: str) -> dict[str, Any]:
    """`type: value` or `type(threshold)`; anything else is the whole expected reply."""
    if not (found := _EXPECTED.fullmatch(cell)) or cell.startswith(FILE):
        return {"type": "equals", "value": cell}
    kind, threshold, value = found.groups()
    if not (threshold or value or _NEEDS_NO_VALUE.match(kind)):
        return {"type": "equals", "value": cell}
    return {
        "type": _RENAMED.get(kind, kind),
        "value": value and value.strip(),
        "threshold": threshold and float(threshold),
    }


def resolved(value: Any, folder: Path) -> Any:
    """`value`, or what is in the file that it names."""
    if not (isinstance(value, str) and value.startswith(FILE)):
        return value
    path = folder / value.removeprefix(FILE)
    if path.suffix.lower() not in (*_TEXT_ENDINGS, *DATA_ENDINGS):
        raise Unconvertible(f"{value} is code, or a kind of file that is not read")
    if not path.is_file():
        raise Unconvertible(f"{value} is not there")
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return read_data(path)
    return files.read_text(path, limit=limits.CASE_BYTES).strip()


def as_text(value: Any) -> str:
    """As JavaScript writes it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else jsondata.dumps(value)


def rendered(value: Any, variables: dict[str, Any]) -> Any:
    """`value` with each `{{name}}` filled in."""
    if isinstance(value, dict):
        return {key: rendered(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [rendered(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if logic := re.search(r"\{[{%#].{0,40}", _VARIABLE.sub("", value)):
        raise Unconvertible(f"the template {quoted(logic[0])} is more than a variable")
    names = _VARIABLE.findall(value)
    texts = {name: _variable(name, variables) for name in dict.fromkeys(names)}
    if sum(len(texts[name]) for name in names) > limits.CASE_BYTES:
        raise Unconvertible(f"filled in, it is over the limit of {limits.CASE_BYTES // limits.MEGABYTE} MB")
    return _VARIABLE.sub(lambda found: texts[found[1]], value)


def _variable(name: str, variables: dict[str, Any]) -> str:
    value: Any = variables
    for step in name.split("."):
        if not isinstance(value, dict) or step not in value:
            raise Unconvertible(f"{{{{{name}}}}} is not among the test's vars")
        value = value[step]
    if isinstance(value, list) or (isinstance(value, str) and (value.startswith(FILE) or "{{" in value)):
        raise Unconvertible(f"the var {name} is {quoted(as_text(value))}, which could not be filled in")
    return "" if value is None else as_text(value)
