"""Reading the files that users write, and writing ours whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from passbar import limits
from passbar.errors import UsageError


@contextmanager
def explained(verb: str, shown: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot be {verb}: {error.strerror}", file=shown, code="file") from None


def read_bytes(path: Path, shown: str | None = None, limit: int = limits.FILE_BYTES) -> bytes:
    """`shown` is how errors name the file."""
    shown = shown or str(path)
    with explained("read", shown):
        if path.stat().st_size > limit:
            raise UsageError(f"is over the limit of {limit // limits.MEGABYTE} MB", "split it", file=shown)
        return path.read_bytes()


def decode(data: bytes, shown: str, first_line: int = 1) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        kind = "UTF-16" if error.start == 0 and data[0] >= 0xFE else "in another encoding"
        line = first_line + data.count(b"\n", 0, error.start)
        raise UsageError(f"is {kind}, not UTF-8", "save it as UTF-8", file=shown, line=line) from None


def read_text(path: Path, shown: str | None = None, limit: int = limits.FILE_BYTES) -> str:
    shown = shown or str(path)
    text = decode(read_bytes(path, shown, limit), shown)
    if "\0" in text[:4]:
        raise UsageError("is UTF-16 or binary, not UTF-8", "save it as UTF-8", file=shown, line=1)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")


def is_device(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def check_writable(path: Path) -> None:
    """Find out before a run is paid for that its output can be saved."""
    if path.is_dir():
        raise UsageError("is a folder", "name a file", file=str(path), code="file")
    if not is_device(path):
        with explained("written", str(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = _draft_of(path.resolve())
            draft.touch()
            draft.unlink()


def write_whole(path: Path, content: bytes | str | Iterable[bytes]) -> None:
    """Replace `path` in one step, so that no reader ever finds half of it."""
    content = content.encode() if isinstance(content, str) else content
    chunks = [content] if isinstance(content, bytes) else content
    with explained("written", str(path)):
        if is_device(path):
            path.write_bytes(b"".join(chunks))
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        real = path.resolve()
        draft = _draft_of(real)
        try:
            with draft.open("wb") as file:
                file.writelines(chunks)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
