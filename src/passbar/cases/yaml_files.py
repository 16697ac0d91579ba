"""Reads `.yaml` and `.yml` case files."""

from typing import Any

from passbar import limits
from passbar.cases import yaml_tree
from passbar.cases.json_files import TOO_LARGE, Rows
from passbar.cases.shapes import CASE, Ambiguous, Shape
from passbar.errors import Problem, UsageError

_IMPORT_HINT = "`passbar import promptfoo FILE` converts it; then move it out of evals/"


def read_yaml(text: str) -> Rows:
    document = yaml_tree.parse(text)
    if _is_promptfoo(document.value):
        raise UsageError("is a promptfoo suite, not passbar cases", _IMPORT_HINT, line=1)
    if document.value is not None and not isinstance(document.value, list):
        hint = 'start each case with "- " at the top level, as in "- input: Hello"'
        raise UsageError("is not a list of cases", hint, line=1)
    for line, size, value in document.items:
        if size > limits.CASE_BYTES:
            yield line, TOO_LARGE
            continue
        problems: list[Problem] = []
        data = _typed(value, CASE, problems)
        for each in problems or [data]:
            yield line, each


def _is_promptfoo(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(test, dict) and {"vars", "assert"} <= test.keys() for test in value[:1])
    return isinstance(value, dict) and bool({"prompts", "providers", "defaultTest"} & value.keys())


def _typed(value: Any, shape: Shape, problems: list[Problem]) -> Any:
    if type(value) is yaml_tree.Word:
        try:
            return shape.read(value.text)
        except Ambiguous as error:
            problems.append(Problem(*error.args)._replace(line=value.line))
    elif type(value) is yaml_tree.Block:
        return value.removesuffix("\n") if shape.sought else str(value)
    elif type(value) is dict:
        return {key: _typed(item, shape.under(key), problems) for key, item in value.items()}
    elif type(value) is list:
        return [_typed(item, shape.item(), problems) for item in value]
    return value
