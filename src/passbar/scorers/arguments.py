"""Compares a tool call's arguments with those that a `toolCalls` check expects."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from passbar import jsondata
from passbar.errors import UsageError
from passbar.text import did_you_mean, excerpt

# Whether a pattern is found in a text.
Search = Callable[[str, str], bool]

_ABSENT: Any = object()
_DEFAULT_TOLERANCE = 1e-6
# Lets 0.3 be within 0.1 of 0.4, which in binary it is not quite.
_ROUNDING = 1e-12


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308


def _is_range(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_number, value)) and value[1] >= 0


# For each operator, what it takes.
_OPERANDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "$regex": ("a pattern", lambda value: isinstance(value, str) and bool(value)),
    "$anyOf": ("a list of values", lambda value: isinstance(value, list) and bool(value)),
    "$approx": ("a number, or [number, tolerance]", lambda value: _is_number(value) or _is_range(value)),
    "$absent": ("true", lambda value: value is True),
    "$exact": ("any value", lambda value: True),
}


class Difference(NamedTuple):
    path: str
    wanted: Any
    found: Any

    def __str__(self) -> str:
        found = "missing" if self.found is _ABSENT else _shown(self.found)
        return f"{excerpt(self.path, 80)} is {found}, expected {_shown(self.wanted)}"


def _shown(value: Any) -> str:
    return excerpt(jsondata.dumps(value), 80)


def patterns_in(wanted: Any, path: str) -> Iterator[str]:
    """The regular expressions in expected arguments. Raises UsageError for a misused operator."""
    if isinstance(wanted, list):
        for index, item in enumerate(wanted):
            yield from patterns_in(item, f"{path}[{index}]")
    elif isinstance(wanted, dict):
        for key, item in wanted.items():
            if key.startswith("$"):
                _check_operator(key, wanted, path)
            if key == "$regex":
                yield item
            elif key != "$exact":
                yield from patterns_in(item, f"{path}.{key}")


def _check_operator(key: str, wanted: dict[str, Any], path: str) -> None:
    if key not in _OPERANDS:
        plain = f'the operators are {", ".join(_OPERANDS)}; a real key with a $ goes inside {{"$exact": ...}}'
        raise UsageError(f"unknown operator {path}.{key}", did_you_mean(key, _OPERANDS) or plain)
    takes, is_valid = _OPERANDS[key]
    if len(wanted) > 1:
        raise UsageError(f"{path}.{key} cannot have other keys beside it", f"it takes {takes}")
    if not is_valid(wanted[key]):
        raise UsageError(f"{path}.{key} must be {takes}, not {_shown(wanted[key])}")


def differences(wanted: Any, found: Any, path: str, search: Search | None) -> Iterator[Difference]:
    """Every place where `found` is not as wanted. With no `search`, `wanted` is literal and whole."""
    if search and isinstance(wanted, dict) and len(wanted) == 1 and next(iter(wanted)) in _OPERANDS:
        [(operator, operand)] = wanted.items()
        if operator == "$exact":
            yield from differences(operand, found, path, None)
        elif not _satisfies(operator, operand, found, search):
            yield Difference(path, wanted, found)
    elif isinstance(wanted, dict) and isinstance(found, dict):
        for key, item in wanted.items():
            yield from differences(item, found.get(key, _ABSENT), f"{path}.{key}", search)
        if not search:
            yield from (
                Difference(f"{path}.{k}", {"$absent": True}, found[k]) for k in found if k not in wanted
            )
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for index, (item, other) in enumerate(zip(wanted, found, strict=True)):
            yield from differences(item, other, f"{path}[{index}]", search)
    elif wanted != found or isinstance(wanted, bool) != isinstance(found, bool):
        yield Difference(path, wanted, found)


def _satisfies(operator: str, operand: Any, found: Any, search: Search) -> bool:
    if operator == "$regex":
        return isinstance(found, str) and search(operand, found)
    if operator == "$anyOf":
        return any(not list(differences(option, found, "", search)) for option in operand)
    if operator == "$absent":
        return found is _ABSENT
    if not _is_number(found):
        return False
    if isinstance(operand, list):
        return bool(abs(found - operand[0]) <= operand[1] + _ROUNDING * abs(operand[0]))
    return math.isclose(found, operand, rel_tol=_DEFAULT_TOLERANCE, abs_tol=_ROUNDING)
