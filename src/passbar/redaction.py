"""Keeps secrets out of everything that is printed or stored.

The list is per process, like the environment that it comes from.
"""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from passbar.model import ToolCall

T = TypeVar("T")

MASK = "[redacted]"
SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"(key|token|secret|passw(or)?d)s?(?![a-z])", re.IGNORECASE)
_URL_SAFE = re.compile(r"[\w.~-]*", re.ASCII)
_URL_MARKS = "/?:@!$&'()*+,;="
# These find a case again, and are the user's own words or digests.
_IDENTIFIERS = {
    "id",
    "name",
    "file",
    "files",
    "selectors",
    "suspects",
    "input_digest",
    "fingerprint",
    "status",
}
_IDENTIFIERS |= {"source", "target_digest"}

_secrets: tuple[str, ...] = ()
_encoded: tuple[bytes, ...] = ()


def add(value: str) -> None:
    """Treat `value` as a secret from now on, also as JSON, Python and URLs escape it."""
    global _secrets, _encoded
    value = value.strip().encode(errors="replace").decode()
    if len(value) < SHORTEST_SECRET or value in _secrets:
        return
    forms = {value}
    if not _URL_SAFE.fullmatch(value):
        import json
        from urllib.parse import quote, quote_plus

        escaped = json.dumps(value)[1:-1]
        forms |= {escaped, escaped.replace("/", "\\/"), repr(value)[1:-1]}
        forms |= {escape(value, safe) for escape in (quote, quote_plus) for safe in ("", "/", _URL_MARKS)}
    _secrets = tuple(sorted(forms.union(_secrets), key=len, reverse=True))
    _encoded = tuple(msgspec.json.encode(secret)[1:-1] for secret in _secrets)


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def add_named(values: Mapping[str, Any]) -> None:
    """Add the values whose name says key, token, secret or password."""
    for name, value in values.items():
        if isinstance(value, str) and names_a_secret(name):
            add(value)


def redact(text: str) -> str:
    for secret in _secrets:
        if secret in text:
            text = text.replace(secret, MASK)
    return text


def holds_secret(encoded_json: bytes) -> bool:
    return any(map(encoded_json.__contains__, _encoded))


def found_in(encoded_json: bytes) -> list[str]:
    return [secret for secret, encoded in zip(_secrets, _encoded, strict=True) if encoded in encoded_json]


def redacted(value: T) -> T:
    """`value` itself if it holds no secret, else a copy without any."""
    if _secrets and holds_secret(msgspec.json.encode(value)):
        copy: T = _without_secrets(value)
        return copy
    return value


def redacted_json(value: Any) -> bytes:
    encoded = msgspec.json.encode(value)
    return msgspec.json.encode(_without_secrets(value)) if holds_secret(encoded) else encoded


def _without_secrets(value: Any) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_item_without_secrets, value))
    if isinstance(value, dict):
        return {_without_secrets(key): _item_without_secrets(item) for key, item in value.items()}
    if isinstance(value, msgspec.Struct):
        kept = () if isinstance(value, ToolCall) else _IDENTIFIERS
        fields = (field for field in value.__struct_fields__ if field not in kept)
        return msgspec.structs.replace(value, **{f: _without_secrets(getattr(value, f)) for f in fields})
    return value


def _item_without_secrets(item: Any) -> Any:
    """In free-form data, a secret of digits may come back as a number."""
    return MASK if isinstance(item, int) and str(item) in _secrets else _without_secrets(item)
