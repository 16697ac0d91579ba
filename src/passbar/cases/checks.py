"""Turns the checks of an `expect`, `always` or `overall` into scorers."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import UNSET, structs

from passbar.cases.schema import CallSpec, CallsSpec, Checks
from passbar.errors import UsageError
from passbar.model import Scorer
from passbar.scorers.budgets import MaxMs, MaxTokens
from passbar.scorers.custom import PythonReference
from passbar.scorers.json_schema import JsonSchema
from passbar.scorers.judged import Verdict
from passbar.scorers.text import Contains, ContainsAny, Equals, NotContains, Raises, Regex
from passbar.scorers.tool_calls import Expected, ToolCalls
from passbar.scorers.tools import AsksApproval, NoTool, Tool
from passbar.text import quoted


def several(value: str | Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _tool_names(value: str | Sequence[str]) -> tuple[str, ...]:
    """No tool is named "a, b", so a check that forbids it would always pass."""
    names = tuple(name.strip() for name in several(value))
    for name in names:
        if not {",", ";", "\n"}.isdisjoint(name):
            raise UsageError(f"{quoted(name)} is not the name of one tool", 'write a list: ["a", "b"]')
    return names


def _tool_calls(value: list[CallSpec] | CallsSpec) -> list[Scorer]:
    spec = value if isinstance(value, CallsSpec) else CallsSpec(value)
    if not spec.calls and spec.only is UNSET:
        raise UsageError("toolCalls has nothing to check", "give it calls, only, or both")
    calls = tuple(
        Expected(call.name, None if call.args is UNSET else call.args, None if call.ok is UNSET else call.ok)
        for call in spec.calls
    )
    only = () if spec.only is UNSET else _tool_names(spec.only)
    return [ToolCalls(name="toolCalls", calls=calls, ordered=spec.ordered, only=only)]


_BUILDERS: dict[str, Callable[[Any], list[Scorer]]] = {
    "contains": lambda value: [Contains(name="contains", needles=several(value))],
    "not_contains": lambda value: [NotContains(name="notContains", needles=several(value))],
    "contains_any": lambda value: [ContainsAny(name="containsAny", needles=several(value))],
    "equals": lambda value: [Equals(name="equals", expected=value)],
    "regex": lambda value: [Regex(name="regex", pattern=each) for each in several(value)],
    "json_schema": lambda value: [JsonSchema(name="jsonSchema", schema=value)],
    "max_ms": lambda value: [MaxMs(name="maxMs", limit=value)],
    "max_tokens": lambda value: [MaxTokens(name="maxTokens", limit=value)],
    "tool": lambda value: [Tool(name="tool", names=_tool_names(value))],
    "no_tool": lambda value: [NoTool(name="noTool", names=_tool_names(value))],
    "tool_calls": _tool_calls,
    "asks_approval": lambda value: [AsksApproval(name="asksApproval", names=_tool_names(value))],
    "python": lambda value: [PythonReference(name="python", reference=each) for each in several(value)],
    "raises": lambda value: [Raises(name="raises", text=value)],
    "judge": lambda value: [Verdict(name="judge", criteria=each) for each in several(value)],
    "rubric": lambda value: [Verdict(name=item.name, criteria=item.criteria) for item in value],
}
_IN_FIELD_ORDER = [_BUILDERS[field] for field in Checks.__struct_fields__]


def scorers_for(checks: Checks) -> list[Scorer]:
    scorers: list[Scorer] = []
    for build, value in zip(_IN_FIELD_ORDER, structs.astuple(checks), strict=True):
        if value is not UNSET:
            scorers += build(value)
    return scorers
