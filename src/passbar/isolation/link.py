"""The engine's end of the pipe to its supervisor. Without a supervisor, these do nothing.

A message is one line: a word, and for some a value.
"""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from socket import socket
from typing import NamedTuple, NoReturn

HEARTBEAT_SECONDS = 0.25
IMPORT_SECONDS = 300


class Recovery(NamedTuple):
    """Why the engine is being started again."""

    # "crash", "killed", "stall", "restart" (it asked to be) or "interrupt".
    cause: str
    # How it ended, in words.
    ending: str
    run_id: str
    # Since the command began.
    seconds: float


recovery: Recovery | None = None
# Files that ended an earlier process while they were imported, and how.
unimportable: dict[str, str] = {}
_pipe: socket | None = None
_owner = 0


def connect(pipe: socket, after: Recovery | None, fatal_imports: dict[str, str]) -> None:
    global _pipe, _owner, recovery
    _pipe, _owner, recovery = pipe, os.getpid(), after
    unimportable.update(fatal_imports)
    _own_the_signals()


def _own_the_signals() -> None:
    """A module that was written to be a server may take them over, and answer with exit code 0."""
    if is_supervised():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def is_supervised() -> bool:
    return _pipe is not None and _owner == os.getpid()


def say(word: str, value: object = "") -> None:
    if _pipe is not None and is_supervised():
        try:
            _pipe.sendall(f"{word} {value}\n".encode(errors="replace"))
        except OSError:
            os._exit(1)


@contextmanager
def importing(name: str) -> Iterator[None]:
    """Name the file to blame if the process ends, or hangs, inside this block."""
    say("importing", name)
    try:
        yield
    finally:
        say("importing")
        _own_the_signals()


def start_heartbeat(run_id: str, patience: float) -> None:
    """From here on, `patience` seconds of silence mean that user code holds the interpreter."""
    import threading

    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            say("beat")

    if is_supervised():
        say("run", run_id)
        say("patience", patience)
        threading.Thread(target=beat, name="passbar-heartbeat", daemon=True).start()


@contextmanager
def no_green_exit() -> Iterator[None]:
    """With no supervisor, user code that calls `os._exit(0)` would end the caller as if all had passed."""
    real, host = os._exit, os.getpid()

    def exit_red(status: int) -> NoReturn:
        real(status or int(os.getpid() == host))

    if not is_supervised():
        os._exit = exit_red
    try:
        yield
    finally:
        if os._exit is exit_red:
            os._exit = real
