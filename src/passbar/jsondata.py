"""Turning text and Python objects into plain JSON data that is safe to store."""

import json
import math
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import msgspec

from passbar import limits
from passbar.text import encodable


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {limits.NESTING} levels deep, the limit")


def plain(value: Any, depth: int = 0) -> Any:
    """Any object as JSON data; what has no JSON form becomes its `str`. Raises TooDeep."""
    if isinstance(value, str):
        return encodable(str.__str__(value))
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if depth >= limits.NESTING:
        raise TooDeep
    if isinstance(value, Mapping):
        return {encodable(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        return plain({name: item for name, item in fields if item is not msgspec.UNSET}, depth)
    return plain(msgspec.to_builtins(value, enc_hook=_fields_or_text), depth + 1)


def _fields_or_text(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        from collections import Counter

        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f'repeated key "{key}"')
    return data


def _not_json(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")


LENIENT = json.JSONDecoder()
STRICT = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_not_json)


def parse_at(text: str, start: int, decoder: json.JSONDecoder = LENIENT) -> tuple[Any, int]:
    """The JSON value that begins at `start`, and where it ends. Raises ValueError."""
    try:
        value, end = decoder.raw_decode(text, start)
    except RecursionError:
        raise TooDeep from None
    except json.JSONDecodeError as error:
        # Newer Pythons get much deeper before they give up.
        read = text[start : error.pos]
        if sum(map(read.count, "[{")) - sum(map(read.count, "]}")) > limits.NESTING:
            raise TooDeep from None
        raise
    source = text[start:end]
    may_be_deep = end - start > 2 * limits.NESTING and source.count("{") + source.count("[") > limits.NESTING
    return plain(value) if may_be_deep or "\\ud" in source or "\\uD" in source else value, end


def parse(text: str | bytes, decoder: json.JSONDecoder = LENIENT) -> Any:
    """JSON text as data. Raises ValueError; with STRICT, for a repeated key or NaN too."""
    text = (text if isinstance(text, str) else text.decode("utf-8-sig", "replace")).strip()
    value, end = parse_at(text, 0, decoder)
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def dumps(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()
