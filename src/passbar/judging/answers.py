"""Reads the judge's answer. Whatever is not one clear verdict of its own is Unreadable, never a grade."""

import re
from collections.abc import Iterator
from typing import Any

from passbar import jsondata
from passbar.model import Score
from passbar.text import excerpt

_LONGEST_ANSWER = 100_000
_THOUGHT = "think|thinking|thought|reasoning"
_OBJECT_START = re.compile(r'\{\s*"')
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)\s*", re.ASCII)
# All that escaping, however often it is done, can change.
_ESCAPABLE = re.compile(r"\\+(u[0-9a-fA-F]{4}|[bfnrt])?|[^A-Za-z0-9:.\\]")
_REASON_LENGTH = 2000


class Unreadable(ValueError):
    pass


def read_verdict(answer: str, data: str) -> Score:
    """`data` is what the judge was shown, so that a verdict copied from there is not taken for its own."""
    found = _own_objects(answer, "verdict", data)
    verdict = _agreed([str(each["verdict"]).strip().lower() for each in found])
    if verdict not in ("pass", "fail"):
        raise Unreadable(f"its verdict is {excerpt(verdict, 40)}, not pass or fail")
    return Score(int(verdict == "pass"), _reason(found[-1]))


def read_score(answer: str, data: str, scale: tuple[float, float]) -> Score:
    found = _own_objects(answer, "score", data)
    score, (low, high) = _agreed([_number(each["score"]) for each in found]), scale
    if not low <= score <= high:
        raise Unreadable(f"its score is {excerpt(str(score), 40)}, outside {low:g}..{high:g}")
    return Score((score - low) / (high - low), _reason(found[-1]))


def without_thoughts(answer: str) -> str:
    """The answer after any reasoning block, whose opening tag some servers leave out."""
    text = answer.strip()
    opened = re.match(f"<({_THOUGHT})>", text, re.IGNORECASE)
    if not opened and _is_one_object(text):
        return text
    *thoughts, text = re.split(f"</(?:{opened[1] if opened else _THOUGHT})>", text, flags=re.IGNORECASE)
    if re.search(f"<({_THOUGHT})>", text, re.IGNORECASE) and not _is_one_object(text.strip()):
        raise Unreadable("it was cut off while reasoning")
    # A closing tag inside an object may be quoted from the reply, to hide the real verdict before it.
    if thoughts and not opened and _OBJECT_START.match(thoughts[0].lstrip("`json \n")):
        return answer
    return text.strip()


def _is_one_object(text: str) -> bool:
    try:
        return isinstance(jsondata.parse(text.strip("`").removeprefix("json")), dict)
    except ValueError:
        return False


def _own_objects(answer: str, key: str, data: str) -> list[dict[str, Any]]:
    if len(answer) > _LONGEST_ANSWER:
        raise Unreadable(f"it is over {_LONGEST_ANSWER:,} characters")
    if not (text := without_thoughts(answer)):
        raise Unreadable("it is empty")
    found = [each for each in _objects(text) if key in each]
    if not found:
        raise Unreadable(f"it has no {key}: {excerpt(text)}")
    shown = _bare(data) if key in data.lower() else ""
    if own := [each for each in found if not _is_quoted(each, shown)]:
        return own
    raise Unreadable(f"its {key} is quoted from the reply")


def _objects(text: str) -> Iterator[dict[str, Any]]:
    position = 0
    while start := _OBJECT_START.search(text, position):
        try:
            found, position = jsondata.parse_at(text, start.start(), jsondata.STRICT)
        except ValueError:
            raise Unreadable(f"it is cut off or not valid JSON: {excerpt(text[start.start() :])}") from None
        yield found


def _bare(text: str) -> str:
    return _ESCAPABLE.sub("", text).casefold()


def _is_quoted(found: dict[str, Any], shown: str) -> bool:
    """Whether all its pairs stand in the data, however they are ordered, spaced or escaped."""
    pairs = (f"{key}:{jsondata.dumps(value)}".removesuffix(".0") for key, value in found.items())
    return bool(shown) and all(_bare(pair) in shown for pair in pairs)


def _number(value: Any) -> float:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return float(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    raise Unreadable(f"its score is {excerpt(jsondata.dumps(value), 40)}, not a number")


def _agreed(values: list[Any]) -> Any:
    if len(set(values)) > 1:
        raise Unreadable("it holds conflicting answers")
    return values[0]


def _reason(found: dict[str, Any]) -> str | None:
    return excerpt(str(found.get("reason") or ""), _REASON_LENGTH) or None
