"""The facts of a run, a JSON line each, appended as they happen. A run can go on from any prefix."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from passbar import redaction
from passbar.errors import Stop, UsageError
from passbar.isolation.process import try_lock
from passbar.model import Source
from passbar.results import Exchange, Spend, Trial

VERSION = 1


class Fact(Struct, tag=str.lower, array_like=True, gc=False):
    pass


class Header(Fact):
    version: int
    run_id: str
    started_at: str
    command: str
    selectors: list[str]
    flags: dict[str, Any]
    target_digest: str


class TrialFact(Fact):
    id: str
    number: int


class Started(TrialFact):
    alone: bool


class Replied(TrialFact):
    """A turn of a conversation that is still going on."""

    turn: Exchange


class Talked(TrialFact):
    """A whole conversation; with `live_done`, also the checks that had to run inside it."""

    input_digest: str
    fingerprint: str
    live_done: bool
    trial: Trial


class Scored(TrialFact):
    input_digest: str
    fingerprint: str
    trial: Trial


class Crashed(Fact):
    """The engine died. The trials that were running are suspects; `guilty` once one was found."""

    ending: str
    suspects: list[tuple[str, int]]
    guilty: bool
    # Killed from outside, it may be nobody's fault.
    external: bool


class Spent(Fact):
    """The run's totals so far."""

    spend: dict[Source, Spend]
    calls: int
    tokens: int
    late_tools: set[str] = set()


class Read(Fact):
    """Digests of the project's files that the agent's replies depend on, as they come to be used."""

    files: dict[str, str]


class Resumed(Fact):
    pass


class Ended(Fact):
    pass


F = TypeVar("F", bound=Fact)
_encode = msgspec.json.Encoder().encode


def new_run_id() -> str:
    """Sorts by time."""
    now = time.time()
    return (
        time.strftime("%Y%m%d-%H%M%S-", time.gmtime(now)) + f"{int(now % 1 * 1000):03}{os.urandom(2).hex()}"
    )


class Journal:
    """Facts are written once per turn of the event loop, and never synced: a killed process loses none."""

    def __init__(self, path: Path) -> None:
        self._lines: list[bytes] = []
        # Added to each write.
        self.closing_facts: Callable[[], list[Fact]] = list
        self.failure: Stop | None = None
        try:
            self._file = path.open("ab", buffering=0)
        except OSError as error:
            raise UsageError(f"cannot be written: {error.strerror}", file=str(path), code="file") from None
        if not try_lock(self._file):
            raise UsageError("that run is still going on in another process", code="no_run")
        if self._file.tell():
            # Closes a torn last line, so that it spoils no other.
            self._lines.append(b"")
            self.flush()

    def append(self, fact: F) -> F:
        """Returns the fact as it was stored: itself, unless it held a secret."""
        line = _encode(fact)
        if redaction.holds_secret(line):
            fact = _redacted(fact)
            line = _encode(fact)
        if not self._lines:
            with suppress(RuntimeError):
                asyncio.get_running_loop().call_soon(self.flush)
        self._lines.append(line)
        return fact

    def flush(self, *, even_if_empty: bool = False) -> None:
        lines, self._lines = self._lines, []
        if not (lines or even_if_empty) or self.failure:
            return
        lines += map(_encode, self.closing_facts())
        data = memoryview(b"\n".join([*lines, b""]))
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self.failure = Stop("harness", f"the journal cannot be written: {error.strerror}")

    def end(self) -> None:
        self.closing_facts = list
        self.append(Ended())

    def close(self) -> None:
        self.flush()
        self._file.close()


def _redacted(fact: F) -> F:
    safe = redaction.redacted(fact)
    if isinstance(fact, Talked | Scored) and isinstance(safe, Talked | Scored):
        safe.trial.redacted = fact.trial.redacted or _evidence(safe.trial) != _evidence(fact.trial)
    return safe


def _evidence(trial: Trial) -> Any:
    return trial.context, [(turn.input, turn.reply, turn.tool_calls, turn.raised) for turn in trial.turns]


def read_facts(path: Path) -> Iterator[Fact]:
    """Lines torn by a kill or a full disk are passed over: their trials count as not done."""
    kinds = Header | Started | Replied | Talked | Scored | Crashed | Spent | Read | Resumed | Ended
    decode = msgspec.json.Decoder(kinds).decode
    with path.open("rb") as file:
        for line in file:
            try:
                fact: Fact = decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                continue
            if isinstance(fact, Header) and fact.version > VERSION:
                raise UsageError("was written by a newer passbar", "upgrade passbar", file=str(path))
            yield fact


def has_ended(path: Path) -> bool:
    mark = _encode(Ended()) + b"\n"
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(mark)))
        return file.read() == mark
