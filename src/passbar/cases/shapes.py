"""Gives a type to what was typed without one. Each place's type comes from `CaseSpec`."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from msgspec import inspect

from passbar.cases.schema import CaseSpec
from passbar.text import excerpt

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


@dataclass
class Shape:
    """What one place in a case accepts."""

    text: bool = False
    number: bool = False
    flag: bool = False
    null: bool = False
    # Any JSON value, as inside `context`.
    free: bool = False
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
        if self.free:
            return _free(word)
        if self.text:
            return word
        if self.flag and word.lower() in _FLAGS:
            return _FLAGS[word.lower()]
        return _number(word) if self.number and _NUMBER.fullmatch(word) else word


_UNEXPECTED = Shape(text=True)
FREE = Shape(free=True, null=True)
FREE.items = FREE.values = FREE


def _number(word: str) -> int | float:
    if _GROUPED.fullmatch(word):
        hint = f"write {re.sub('[.,]', '', word)}, with no separator, if it groups thousands"
        raise Ambiguous(f"{word} means different numbers in different countries", hint)
    number = float(word.replace(",", "."))
    return int(number) if number.is_integer() else number


def _free(word: str) -> Any:
    """With no type to go by, a word is a number only if nothing that was typed is lost by that."""
    if not (found := _JSON_NUMBER.fullmatch(word)):
        return _WORDS.get(word, word)
    fraction, exponent = found.groups("")
    if not (fraction or exponent):
        return int(word)
    number = float(word)
    padded = len(fraction) > 2 and fraction.endswith("0")
    if padded or exponent[1:].isdigit() or Decimal(repr(number)) != Decimal(word):
        short = excerpt(word, 40)
        raise Ambiguous(f"{short} could be text or a number", f'write "{short}" in quotes, or {number!r}')
    return number


def _shape(kind: inspect.Type, shape: Shape) -> Shape:
    """Add what `kind` accepts to `shape`."""
    match kind:
        case inspect.Metadata():
            return _shape(kind.type, shape)
        case inspect.UnionType():
            for member in kind.types:
                _shape(member, shape)
        case inspect.AnyType():
            return FREE
        case inspect.StructType():
            shape.fields |= {each.encode_name: _shape(each.type, Shape()) for each in kind.fields}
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
