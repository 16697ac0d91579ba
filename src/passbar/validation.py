"""Checks user data against a type, and words every mismatch for a person."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import msgspec

from passbar.errors import Problem, UsageError
from passbar.text import did_you_mean, excerpt

T = TypeVar("T")

Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=1e9)]

_CHECK_GROUPS = ("expect", "always", "overall")
_WORDS = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false"}
_WORDS |= {"array": "a list", "object": "an object"}


def convert(data: Any, kind: type[T], path: str = "", *, strict: bool = True) -> T:
    """`data` as `kind`, or a UsageError with all that is wrong. `path` is the key that holds it."""
    try:
        return msgspec.convert(data, kind, strict=strict)
    except msgspec.ValidationError as error:
        problems = list(_field_problems(data, kind, path, strict))
        raise UsageError.of(problems or [_reworded(error, data, path)]) from None


def _field_problems(data: Any, kind: Any, path: str, strict: bool) -> Iterator[Problem]:
    """msgspec stops at the first mistake, so look at each field in turn to find them all."""
    from typing import get_args, get_origin

    if not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        if get_origin(kind) in (list, tuple) and isinstance(data, list):
            for index, item in enumerate(data):
                yield from _problems(item, get_args(kind)[0], f"{path}[{index}]", strict)
        elif get_origin(kind) not in (list, tuple, dict):
            for member in get_args(kind):
                yield from _field_problems(data, member, path, strict)
        return
    if not isinstance(data, dict):
        return
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    noun = "check" if path.rpartition(".")[2] in _CHECK_GROUPS else "key"
    for key, value in data.items():
        place = f"{path}.{key}".lstrip(".")
        if key in fields:
            yield from _problems(value, fields[key].type, place, strict)
        elif kind.__struct_config__.forbid_unknown_fields:
            hint = did_you_mean(str(key), fields) or f"the {noun}s are {', '.join(fields)}"
            yield Problem(f"unknown {noun} {place}", hint)
    for key, field in fields.items():
        if field.required and key not in data:
            yield Problem(f"{path}.{key} is missing".lstrip("."))


def _problems(data: Any, kind: Any, path: str, strict: bool) -> list[Problem]:
    try:
        convert(data, kind, path, strict=strict)
    except UsageError as error:
        return error.problems
    return []


def _reworded(error: msgspec.ValidationError, data: Any, path: str) -> Problem:
    message, _, inner = str(error).partition(" - at `$")
    place = (path + inner.rstrip("`")).lstrip(".") or "the value"
    if re.search(r"matching regex '\\\\S'|length >= 1|got `null`", message):
        return Problem(f"{place} is empty", "give it a value, or leave it out")
    if message.startswith("Invalid enum value"):
        return Problem(f"{place} cannot be {message.removeprefix('Invalid enum value ')}")
    wanted = re.sub(r"`([^`]*)`", _in_words, message.partition(", got")[0])
    found = "" if inner else f", not {excerpt(repr(data), 60)}"
    return Problem(f"{place} must be {wanted.removeprefix('Expected ')}{found}")


def _in_words(types: re.Match[str]) -> str:
    return " or ".join(_WORDS.get(name, name) for name in types[1].split(" | ") if name != "null")
