"""Gives a type to what was typed without one. Each place's type comes from `CaseSpec`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import inspect

from passbar import jsondata
from passbar.cases.schema import CaseSpec
from passbar.text import excerpt, quoted

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_WORDS = {
    spelling: word == "true" for word in ("true", "false") for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?[0-9]{1,100}(?:[.,][0-9]{1,100})?(?:[eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]+,[0-9]{3,}")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,9})?")


class Ambiguous(ValueError):
    """A word that can be read in two ways. The arguments are a message and a hint."""


class Trap(NamedTuple):
    pattern: str
    message: str
    hint: str


@dataclass
class Shape:
    """What one place in a case accepts."""

    text: bool = False
    number: bool = False
    flag: bool = False
    null: bool = False
    # Text that is looked for in a reply, where the line break that ends a YAML block is not meant.
    sought: bool = False
    # Set where any JSON value may stand: reads a word such as 1.10, which may be text or a number.
    doubtful: Callable[[str], Any] | None = None
    # Words that surely mean something other than the text they are.
    trap: "Trap | None" = None
    items: "Shape | None" = None
    fields: "dict[str, Shape]" = field(default_factory=dict)
    # Under keys of the user's choosing.
    values: "Shape | None" = None

    @property
    def takes_object(self) -> bool:
        return bool(self.fields or self.values)

    def under(self, key: str) -> "Shape":
        return self.fields.get(key) or self.values or _UNEXPECTED

    def item(self) -> "Shape":
        return self.items or _UNEXPECTED

    def read(self, word: str) -> Any:
        """The value of an unquoted word. One that doesn't fit stays text, for the loader to refuse."""
        if word in _NULLS and (self.null or word in ("", "~")):
            return None
        if self.doubtful:
            return _free(word, self.doubtful)
        if self.trap and re.fullmatch(self.trap.pattern, word):
            raise Ambiguous(f"{quoted(word)} {self.trap.message}", self.trap.hint)
        if self.text:
            return word
        if self.flag and word.lower() in _FLAGS:
            return _FLAGS[word.lower()]
        return _number(word) if self.number and _NUMBER.fullmatch(word) else word


_UNEXPECTED = Shape(text=True)


def _number(word: str) -> int | float:
    if _GROUPED.fullmatch(word):
        hint = f"write {re.sub('[.,]', '', word)}, with no separator, if it groups thousands"
        raise Ambiguous(f"{word} means different numbers in different countries", hint)
    number = float(word.replace(",", "."))
    return int(number) if number.is_integer() else number


def _free(word: str, doubtful: Callable[[str], Any]) -> Any:
    """With no type to go by, a word is surely a number only if nothing that was typed is lost by that."""
    if not (found := _JSON_NUMBER.fullmatch(word)):
        return _WORDS.get(word, word)
    fraction, exponent = found.groups("")
    if not (fraction or exponent):
        return int(word)
    number = float(word)
    padded = len(fraction) > 2 and fraction.endswith("0")
    is_sure = not (padded or exponent[1:].isdigit()) and Decimal(repr(number)) == Decimal(word)
    return number if is_sure else doubtful(word)


def _as_number(word: str) -> Any:
    return jsondata.plain(float(word))


def _as_either(word: str) -> Any:
    return {"$anyOf": [_as_number(word), word]}


def _refuse(word: str) -> Any:
    short = excerpt(word, 40)
    raise Ambiguous(f"{short} could be text or a number", f'write "{short}" in quotes, or {float(word)!r}')


def _any_json(doubtful: Callable[[str], Any], keys: dict[str, Shape] | None = None) -> Shape:
    """`keys`, at any depth, have shapes of their own."""
    shape = Shape(null=True, doubtful=doubtful, fields=keys or {})
    shape.items = shape.values = shape
    return shape


AS_TYPED = _any_json(str)
AS_NUMBERS = _any_json(_as_number)
_EXACT = _any_json(_refuse)
_ARGUMENTS = _any_json(_as_either, {"$regex": Shape(text=True), "$approx": AS_NUMBERS, "$exact": _EXACT})
_SCHEMA = _any_json(_as_number, {"const": _EXACT, "enum": _EXACT})
_SOUGHT = Shape(text=True, sought=True, items=Shape(text=True, sought=True))
_NOT_A_REASON = Trap(
    r"(?i)false|no|none|null|n/?a|0|[-–—]+",
    "as a skipReason would skip the case",
    "leave it empty to run the case",
)
_SEVERAL_TAGS = Trap(r"(?s).*[,;\n].*", "would be one tag", 'write a list: ["a", "b"]')
# The keys whose type does not say all.
_BY_KEY = {
    "args": Shape(fields=_ARGUMENTS.fields, values=_ARGUMENTS),
    "jsonSchema": _SCHEMA,
    **dict.fromkeys(("contains", "notContains", "containsAny", "regex"), _SOUGHT),
    "raises": Shape(text=True, sought=True),
    "skipReason": Shape(text=True, null=True, trap=_NOT_A_REASON),
    "tags": Shape(text=True, items=Shape(text=True), trap=_SEVERAL_TAGS),
}


def _shape(kind: inspect.Type, shape: Shape) -> Shape:
    """Add what `kind` accepts to `shape`."""
    match kind:
        case inspect.Metadata():
            return _shape(kind.type, shape)
        case inspect.UnionType():
            for member in kind.types:
                _shape(member, shape)
        case inspect.AnyType():
            return AS_TYPED
        case inspect.StructType():
            for each in kind.fields:
                shape.fields[each.encode_name] = _BY_KEY.get(each.encode_name) or _shape(each.type, Shape())
        case inspect.DictType():
            shape.values = _shape(kind.value_type, Shape())
        case inspect.CollectionType():
            shape.items = _shape(kind.item_type, Shape())
        case inspect.IntType() | inspect.FloatType():
            shape.number = True
        case inspect.BoolType():
            shape.flag = True
        case inspect.NoneType():
            shape.null = True
        case _:
            shape.text = True
    return shape


CASE = _shape(inspect.type_info(CaseSpec), Shape())
