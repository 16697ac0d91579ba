"""Begins a run's journal, or takes up an earlier one: after a crash, or for `--resume`."""

import os
import time
from pathlib import Path
from typing import Any

from passbar import jsondata, redaction
from passbar.engine.replay import Replay
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.isolation import link
from passbar.journal import VERSION, Header, Journal, Resumed, has_ended, new_run_id, read_facts
from passbar.settings import PATH_SETTINGS
from passbar.store import Store, in_use
from passbar.text import listing

# A resumed run gets a budget of its own, or none.
_NOT_INHERITED = ("budget_calls", "budget_tokens", "max_time")
_CRASHES_WITHOUT_A_SUSPECT = 3


def latest_unfinished(store: Store, command: str) -> tuple[Path, Header]:
    for path in store.journals():
        is_ours = link.recovery is not None and link.recovery.run_id == path.stem
        header = next(read_facts(path), None) if is_ours or not (has_ended(path) or in_use(path)) else None
        if isinstance(header, Header) and header.command == command:
            return path, header
    raise UsageError("there is no unfinished run to resume", "run without --resume", code="no_run")


def inherited_flags(header: Header, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags of the run to resume, under those given now."""
    replaced = ("agent", "target") if "agent" in flags or "target" in flags else ()
    kept = {key: value for key, value in header.flags.items() if key not in (*replaced, *flags)}
    for key in (key for key, value in kept.items() if redaction.MASK in str(value)):
        raise UsageError(f"--{key.replace('_', '-')} held a secret, and was not saved", "pass it again")
    return kept | flags


def begin(session: Session, resume: Path | None, *, live: bool) -> tuple[Header, Journal, Replay | None]:
    store, recovery = session.runtime.store, link.recovery
    digest = session.target_digest() if live else ""
    path = store.journal(recovery.run_id) if recovery else resume
    if path is None:
        run_id = f"{new_run_id()}-{session.command}".removesuffix("-eval")
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        selectors, flags = jsondata.plain([session.selectors, _flags(session)])
        header = Header(VERSION, run_id, now, session.command, selectors, flags, digest)
        journal = Journal(store.journal(run_id))
        journal.append(header)
        journal.flush()
        return header, journal, None
    journal = Journal(path)
    replay = Replay(read_facts(path))
    if replay.header is None:
        raise UsageError("the run cannot go on: its journal is damaged", "is the disk full?", file=str(path))
    header = replay.header
    if recovery is None:
        changed = session.runtime.provenance.changed(replay.files)
        replay = _resumed(replay, journal, header, digest, changed, live=live)
    elif recovery.cause != "interrupt":
        _record_crash(replay, journal, recovery, {entry.result.id for entry in session.entries})
    journal.flush()
    if spent := replay.spent:
        meter = session.runtime.meter
        meter.spend = spent.spend
        session.runtime.late_tools |= spent.late_tools
        meter.calls, meter.tokens = (spent.calls, spent.tokens) if recovery else (0, 0)
    return header, journal, replay


def _flags(session: Session) -> dict[str, Any]:
    flags = {key: getattr(session.settings, key) for key in session.flags if key not in _NOT_INHERITED}
    return {
        key: os.path.abspath(value) if key in PATH_SETTINGS and value else value
        for key, value in flags.items()
    }


def _resumed(
    replay: Replay, journal: Journal, header: Header, digest: str, changed: list[str], *, live: bool
) -> Replay:
    if live and not replay.has_replies:
        # Nothing was answered, so whatever was mended since, there is nothing to keep.
        header.target_digest = digest
        return Replay([journal.append(header)])
    if changed or header.target_digest != digest:
        journal.close()
        hint = "its replies came from the old one; run without --resume"
        what = f"the agent's code ({listing(changed)})" if changed else "the target"
        raise UsageError(f"{what} has changed since the unfinished run", hint, code="changed")
    replay.add(journal.append(Resumed()))
    return replay


def _record_crash(replay: Replay, journal: Journal, recovery: link.Recovery, ids: set[str]) -> None:
    replay.add(journal.append(replay.crash(recovery.cause, recovery.ending)))
    recent = replay.crashes[-_CRASHES_WITHOUT_A_SUSPECT:]
    if len(recent) == _CRASHES_WITHOUT_A_SUSPECT and not any(
        id in ids for crash in recent for id, _ in crash.suspects
    ):
        journal.close()
        raise UsageError(
            f"user code keeps ending the run, and no case can be blamed: it {recovery.ending}", code="crash"
        )
