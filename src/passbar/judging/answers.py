"""Reads the judge's answer. Whatever is not one clear verdict of its own is Unreadable, never a grade."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from passbar import jsondata, limits
from passbar.model import Score
from passbar.text import excerpt

_LONGEST_ANSWER = 100_000
_THOUGHT = "(?:think|thinking|thought|reasoning)"
_OPENING = re.compile(rf"<{_THOUGHT}>|\[{_THOUGHT}\]", re.IGNORECASE)
_CLOSING = re.compile(rf"</{_THOUGHT}>|\[/{_THOUGHT}\]", re.IGNORECASE)
_LOOSE_VERDICT = re.compile(r"verdict\W{1,5}(?:is\W{1,3})?(pass|fail)", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)\s*", re.ASCII)
# All that escaping, however often it is done, can change.
_ESCAPABLE = re.compile(r"\\+(u[0-9a-fA-F]{4}|[bfnrt])?|[^A-Za-z0-9:.\\]")
_MOST_TAGS = 10


class Unreadable(ValueError):
    pass


def read_verdict(answer: str, data: str) -> Score:
    """`data` is what the judge was shown, so that a verdict copied from there is not taken for its own."""
    found, prose = _own_objects(answer, "verdict", data)
    votes = [*(str(each["verdict"]) for each in found), *_LOOSE_VERDICT.findall(prose)]
    verdict = _agreed([vote.strip().lower() for vote in votes])
    if verdict not in ("pass", "fail"):
        raise Unreadable(f"its verdict is {excerpt(verdict, 40)}, not pass or fail")
    return Score(int(verdict == "pass"), _reason(found[-1]))


def read_score(answer: str, data: str, scale: tuple[float, float]) -> Score:
    found, _ = _own_objects(answer, "score", data)
    score, (low, high) = _agreed([_number(each["score"]) for each in found]), scale
    if not low <= score <= high:
        raise Unreadable(f"its score is {excerpt(str(score), 40)}, outside {low:g}..{high:g}")
    return Score((score - low) / (high - low), _reason(found[-1]))


def without_thoughts(answer: str) -> str:
    """The answer after any reasoning block, whose opening tag some servers leave out."""
    # A tag inside the one object that is left is only text.
    for start in (0, *(tag.end() for tag in islice(_CLOSING.finditer(answer), _MOST_TAGS))):
        if _is_one_object(text := answer[start:].strip()):
            return text
    text = _CLOSING.split(answer)[-1].strip()
    if _OPENING.search(text):
        raise Unreadable("it was cut off while reasoning")
    return text


def _is_one_object(text: str) -> bool:
    try:
        return isinstance(jsondata.parse(text.strip("`").removeprefix("json")), dict)
    except ValueError:
        return False


def _own_objects(answer: str, key: str, data: str) -> tuple[list[dict[str, Any]], str]:
    """Its own objects that have `key`, and the text outside any object."""
    if len(answer) > _LONGEST_ANSWER:
        raise Unreadable(f"it is over {_LONGEST_ANSWER:,} characters")
    if not (text := without_thoughts(answer)):
        raise Unreadable("it is empty")
    pieces = list(_pieces(text))
    found = [each for each in pieces if isinstance(each, dict) and key in each]
    if not found:
        raise Unreadable(f"it has no {key}: {excerpt(text)}")
    shown = _bare(data) if key in data.lower() else ""
    if own := [each for each in found if not _is_quoted(each, shown)]:
        return own, " ".join(each for each in pieces if isinstance(each, str))
    raise Unreadable(f"its {key} is quoted from the reply")


def _pieces(text: str) -> Iterator[dict[str, Any] | str]:
    position = 0
    while start := _OBJECT_START.search(text, position):
        yield text[position : start.start()]
        try:
            found, position = jsondata.parse_at(text, start.start(), jsondata.STRICT)
        except ValueError:
            raise Unreadable(f"it is cut off or not valid JSON: {excerpt(text[start.start() :])}") from None
        yield found
    yield text[position:]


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
    return excerpt(str(found.get("reason") or ""), limits.REASON_CHARACTERS) or None
