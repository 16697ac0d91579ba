"""Each promptfoo assertion as a check that is no weaker. Where letter case counts, that is a regex."""

import csv
import re
from typing import Any, NamedTuple

from passbar import jsondata
from passbar.importing.promptfoo_files import Unconvertible, as_text

_ANY_JSON = {"type": ["object", "array", "string", "number", "boolean", "null"]}
_CONTAINS = re.compile(r"(i?)contains(-any|-all)?")
_ANYWHERE = r"[\s\S]*?"
_G_EVAL_THRESHOLD = 0.7
_FACTUAL = (
    "The reply does not disagree with the facts of the reference below. "
    "It may say less or more, and differ in ways that do not change the facts.\n\nReference: {}"
)
ADVICE = {
    "javascript": "it is code; rewrite it as a `python` check",
    "python": "its function takes other arguments; adapt it as a `python` check",
    "cost": "passbar knows no prices; use `maxTokens`",
    "similar": "passbar has no embeddings; use `judge`",
    "contains-json": "`jsonSchema` wants the whole reply to be JSON; use it, or a `python` check",
}


class Check(NamedTuple):
    name: str
    value: Any


def checks_for(kind: str, value: Any, threshold: Any) -> list[Check]:
    """`value` has its templates filled in. Raises Unconvertible."""
    negated, base = kind.startswith("not-"), kind.removeprefix("not-")
    if not isinstance(threshold, int | float | None):
        raise Unconvertible("its threshold is not a number")
    if found := _CONTAINS.fullmatch(base):
        needles = _texts(value) if found[2] else [_text(value)]
        return _contains(needles, ignore_case=bool(found[1]), every=found[2] != "-any", negated=negated)
    if base == "equals" and isinstance(value, dict | list):
        return [Check("jsonSchema", {"not": {"const": value}} if negated else {"const": value})]
    if base == "equals":
        return [_regex(f"^{_escaped(value if value == '' else _text(value))}$", negated=negated)]
    if base == "starts-with":
        return [_regex(f"^{_escaped(_text(value))}", negated=negated)]
    if base == "regex":
        return [_regex(_text(value), negated=negated)]
    if kind == "is-json":
        return [Check("jsonSchema", _schema(value))]
    if kind == "latency":
        return [Check("maxMs", threshold)]
    if kind in ("llm-rubric", "model-graded-closedqa"):
        return [_judged(_text(value), threshold if kind == "llm-rubric" else None)]
    if kind == "g-eval":
        criteria = _texts(value) if isinstance(value, list) else [_text(value)]
        return [_judged(each, threshold or _G_EVAL_THRESHOLD) for each in criteria]
    if kind in ("factuality", "model-graded-factuality"):
        return [Check("judge", _FACTUAL.format(_text(value)))]
    raise Unconvertible("passbar has no such check; use `judge` or a `python` check")


def _text(value: Any) -> str:
    if isinstance(value, dict | list) or value in (None, ""):
        raise Unconvertible("its value is missing, or is not text")
    return as_text(value)


def _texts(value: Any) -> list[str]:
    if not isinstance(value, list):
        cells = next(csv.reader([_text(value).replace("\n", " ").replace("\r", " ")], skipinitialspace=True))
        value = [cell.strip() for cell in cells]
    return [_text(each) for each in value or [None]]


def _escaped(text: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text).replace("\n", r"\n")


def _regex(pattern: str, *, negated: bool, flags: str = "") -> Check:
    return Check("regex", f"/^(?!{_ANYWHERE}(?:{pattern}))/{flags}" if negated else f"/{pattern}/{flags}")


def _contains(needles: list[str], *, ignore_case: bool, every: bool, negated: bool) -> list[Check]:
    case_matters = not ignore_case and any(needle.lower() != needle.upper() for needle in needles)
    flags, escaped = "" if case_matters else "i", list(map(_escaped, needles))
    if negated and every and len(needles) > 1:
        together = "".join(f"(?={_ANYWHERE}{each})" for each in escaped)
        return [Check("regex", f"/^(?!{together})/{flags}")]
    # A case file does not look for the line break that ends a YAML block.
    if case_matters or any(needle.endswith("\n") for needle in needles):
        patterns = escaped if every else ["|".join(escaped)]
        return [_regex(each, negated=negated, flags=flags) for each in patterns]
    if negated or every:
        return [Check("notContains" if negated else "contains", needle) for needle in needles]
    return [Check("containsAny", needles)]


def _schema(value: Any) -> Any:
    try:
        return (jsondata.parse(value) if value and isinstance(value, str) else value) or _ANY_JSON
    except ValueError:
        raise Unconvertible("its schema is text that is not JSON") from None


def _judged(criterion: str, threshold: float | None) -> Check:
    if threshold:
        bar = f"Pass only if, on a scale from 0 to 1, the reply earns {threshold:g} or more."
        criterion = f"{criterion.rstrip()}\n\n{bar}"
    return Check("judge", criterion)


def add(expect: dict[str, Any], check: Check) -> None:
    """Join `check` to the others of a case. Raises Unconvertible."""
    name, value = check
    if name == "maxMs":
        expect[name] = min(value, expect.get(name, value))
    elif name == "containsAny" and name in expect:
        add(expect, _regex("|".join(map(_escaped, value)), negated=False, flags="i"))
    elif name == "jsonSchema" and name in expect:
        if "$ref" in jsondata.dumps([expect[name], value]):
            raise Unconvertible("the test has another schema, and a $ref keeps the two from being joined")
        expect[name] = {"allOf": [expect[name], value]}
    elif name in ("containsAny", "jsonSchema"):
        expect[name] = value
    else:
        expect.setdefault(name, []).append(value)
