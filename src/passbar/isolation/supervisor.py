"""Owns the exit code. The engine runs in a child, which user code may crash, hang or exit.

A child that ends without naming an exit code is started again and told why; it goes on from its journal.
"""

import signal
import sys
import time

from passbar.isolation import link
from passbar.isolation.process import Child

INTERRUPTED = 130
_POLL_SECONDS = 0.1
# After Ctrl-C: how long the engine may be silent, and how long it may take in all.
_INTERRUPT_SILENCE, _INTERRUPT_SECONDS = 1.5, 20.0
_EXIT_HANDLER_SECONDS = 2.0
_FOREVER = float("inf")


def supervise(entry: str, arguments: list[str]) -> int:
    interrupts: list[float] = []
    for name in ("SIGINT", "SIGTERM"):
        signal.signal(getattr(signal, name), lambda *_: interrupts.append(time.monotonic()))
    recovery, began = None, time.monotonic()
    unimportable: dict[str, str] = {}
    while True:
        said: dict[str, str] = {}
        child = Child(entry, (arguments, recovery and tuple(recovery), unimportable))
        child.follow_suspension()
        reporting = recovery is not None and recovery.cause == "interrupt"
        stalled = _watch(child, said, interrupts, reporting)
        code = child.kill()
        if "exit" in said:
            return int(said["exit"]) or (INTERRUPTED if interrupts else 0)
        run_id, importing = said.get("run", ""), said.get("importing", "")
        if interrupts and (reporting or not run_id):
            return INTERRUPTED
        cause, ending = _explain(code, stalled, "restart" in said, bool(interrupts))
        if run_id:
            recovery = link.Recovery(cause, ending, run_id, time.monotonic() - began)
        elif importing:
            unimportable[importing] = ending
        else:
            print(f"passbar: the engine {ending}", file=sys.stderr)
            return 1


def _watch(child: Child, said: dict[str, str], interrupts: list[float], reporting: bool) -> bool:
    """Collect what the child says until it is over. True if it fell silent instead."""
    child.channel.settimeout(_POLL_SECONDS)
    unread, silence, passed_on = b"", 0.0, reporting
    while "done" not in said:
        if interrupts and not passed_on:
            passed_on, silence = True, 0.0
            child.interrupt()
        try:
            data = child.channel.recv(65536)
        except TimeoutError:
            # Counted by the poll, so that a suspended laptop is no stall.
            silence += _POLL_SECONDS
            if child.exit_code() is not None:
                return False
        except OSError:
            return False
        else:
            if not data:
                return False
            *lines, unread = (unread + data).split(b"\n")
            said.update(line.decode().partition(" ")[::2] for line in lines)
            silence = 0.0
        if silence > _patience(said, bool(interrupts) and not reporting):
            return True
        if interrupts and time.monotonic() - interrupts[0] > _INTERRUPT_SECONDS:
            return True
    return False


def _patience(said: dict[str, str], interrupted: bool) -> float:
    if "exit" in said:
        return _EXIT_HANDLER_SECONDS
    if interrupted:
        return _INTERRUPT_SILENCE
    return link.IMPORT_SECONDS if said.get("importing") else float(said.get("patience", _FOREVER))


def _explain(code: int, stalled: bool, asked: bool, interrupted: bool) -> tuple[str, str]:
    if interrupted:
        return "interrupt", "was interrupted"
    if asked:
        return "restart", "asked for a restart"
    if stalled:
        return "stall", "timed out and held the whole interpreter"
    if code >= 0:
        return "crash", f"ended the process with exit code {code}"
    return "killed" if code == -9 else "crash", f"ended the process: {signal.strsignal(-code)}"
