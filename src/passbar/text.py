"""Small helpers for wording messages, and for showing other people's text safely."""

import re
from collections.abc import Iterable, Sequence

from passbar.redaction import redact

# A line for a terminal: pieces of text, each with a style.
Line = list[tuple[str, str]]

_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
# A CI runner obeys "::" at the start of a line, and "##[" or "##vso[" anywhere in it.
_CI_COMMAND = r"(?m)^([^\S\n]*:)(?=:)|(##(?:vso)?)(?=\[)"


def encodable(text: str) -> str:
    """`text` with any lone surrogate, which no file can hold, replaced."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def visible(text: str) -> str:
    """`text` with control characters, but for newline and tab, spelled out. Valid in XML."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def inert(text: str) -> str:
    """`text` made safe to print: it drives neither a terminal nor a CI runner, and shows no secret."""
    text = visible(redact(text))
    return re.sub(_CI_COMMAND, r"\1\2\\", text) if "::" in text or "##" in text else text


def excerpt(text: str, length: int = 200) -> str:
    """The start of `text` on one line. Secrets go first, because half of one would not be found."""
    short = " ".join(redact(text)[: length * 4].split())
    return short if len(short) <= length else short[: length - 1] + "…"


def quoted(text: str, length: int = 80) -> str:
    return f'"{excerpt(text, length)}"'


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def listing(names: Sequence[str], most: int = 10) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def duration(ms: float) -> str:
    if ms < 1000:
        return f"{ms:.0f}ms"
    return f"{ms / 1000:.1f}s" if ms < 60_000 else "{}m{:02}s".format(*divmod(round(ms / 1000), 60))


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower, n=3, cutoff=cutoff)
    return f"did you mean {' or '.join(by_lower[name] for name in close)}?" if close else None


def describe(error: BaseException) -> str:
    """An exception in one phrase, such as `KeyError: 'id'`."""
    if isinstance(error, SystemExit):
        return f"called sys.exit({error.code!r})"
    return encodable(f"{type(error).__name__}: {excerpt(str(error), 4000)}".removesuffix(": "))
