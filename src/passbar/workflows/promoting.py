"""`promote`: a recorded conversation, or a trial of a run, into a case file."""

import os
import re
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import msgspec

from passbar import files, jsondata, limits, redaction
from passbar.cases.discovery import EVALS_FOLDER
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.recorded.promotion import draft_case
from passbar.recorded.reading import Traffic
from passbar.recorded.recording import Recording
from passbar.results import Results
from passbar.store import case_named
from passbar.text import plural

_NOT_IN_A_NAME = re.compile(r"[^\w-]+")


class Promoted(msgspec.Struct):
    name: str
    file: str
    case: dict[str, Any]
    redacted: bool


def from_file(source: str) -> Recording | None:
    """`FILE:KEY`, as `score` names a conversation, or a file with only one. None if it names no file."""
    file, _, key = (source, "", "") if os.path.exists(source) else source.rpartition(":")
    if not os.path.exists(file):
        return None
    found = list(islice((each for each in Traffic([file]) if key in ("", each.key)), 1 if key else 2))
    if not found:
        hint = "give its line number, its place in an array or its trace id, as `passbar score` prints it"
        raise UsageError(f"has no conversation {key}".rstrip(), hint, file=file, code="selector")
    if len(found) > 1:
        hint = f"name one, as in {file}:{found[0].key}"
        raise UsageError("holds several conversations", hint, file=file, code="selector")
    return found[0].read()


def from_run(name: str, results: Results, number: int | None, session: Session) -> Recording:
    """Trial `number`, counted from 1; by default the first that did not pass, or else the first."""
    result = case_named(name, results)
    trials = [trial for trial in result.trials if number in (None, trial.number + 1)]
    if not trials:
        raise UsageError(f"{name} has {plural(len(result.trials), 'trial')} in that run", code="selector")
    trial = min(trials, key=lambda each: each.status == "pass")
    case = next((case for case in session.cases if case.name == name), None)
    return Recording(
        file=name,
        line=result.line,
        key=f"trial-{trial.number + 1}",
        turns=[turn for turn in trial.turns if not turn.from_run],
        history=case.history if case else (),
        context=jsondata.plain(case.context) if case else None,
    )


def promote(
    recording: Recording, session: Session, name: str | None, turn: int | None, out: str | None
) -> Promoted:
    """`session` has the project's cases loaded, and loses them."""
    name = name or _file_name(f"{PurePath(recording.file).name.partition('.')[0]}-{recording.key[:12]}")
    if taken := next((case for case in session.cases if case.name == name), None):
        raise UsageError(f"a case is already named {name}", "pass --name", file=taken.file, line=taken.line)
    path = Path(out or os.path.relpath(session.project.root / EVALS_FOLDER / f"{_file_name(name)}.json"))
    if path.suffix not in (".json", ".jsonl"):
        raise UsageError("--out must end in .json or .jsonl")
    case = redaction.redacted(draft_case(recording, name, turn))
    line = msgspec.json.encode(case)
    content = line if path.suffix == ".jsonl" else msgspec.json.format(b"[" + line + b"]")
    if len(content) > limits.CASE_BYTES:
        message = f"the case would be over the limit of {limits.CASE_BYTES // limits.MEGABYTE} MB"
        raise UsageError(message, "promote one turn, with --turn")
    session.load_objects([case])
    if os.path.lexists(path):
        raise UsageError("already exists", "pass another --name or --out", file=str(path), code="file")
    with files.explained("written", str(path)):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content + b"\n")
    return Promoted(name, str(path), case, redaction.MASK.encode() in line)


def _file_name(name: str) -> str:
    """A file whose name starts with _ or . is not read as cases."""
    return _NOT_IN_A_NAME.sub("-", name).strip("_-")[:50] or "promoted"
