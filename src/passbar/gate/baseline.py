"""The baseline file: how often each case passed, one line a case."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from passbar import files, jsondata
from passbar.errors import UsageError
from passbar.gate.evidence import label, mark, numbered_checks
from passbar.gate.tally import Tally
from passbar.model import Scorer
from passbar.results import CaseResult
from passbar.text import quoted

DEFAULT_FILE = "passbar.baseline.json"
DEFAULT_REPEAT = 10
VERSION = 1

# Git's markers, with the common ancestor's lines that the diff3 style puts between them.
_CONFLICT_MARKS = re.compile(r"(?m)^(?:<{7}|={7}|>{7}).*|^\|{7}.*(?:\n\{.*)*")
_Trials = Annotated[int, msgspec.Meta(ge=0, le=10_000)]


class Entry(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    id: str
    passes: _Trials
    # Scored trials only: 0 if every check was skipped.
    trials: _Trials
    fingerprint: str
    # For an unnamed case, whose id is a digest.
    name: str | None = None
    judge: str | None = None
    # The checks that found a forbidden action, and those that never ran.
    forbidden: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.passes > self.trials:
            raise ValueError(f"{quoted(self.id)} has more passes than trials")

    @property
    def tally(self) -> Tally:
        return Tally(self.passes, self.trials)


Baseline = dict[str, Entry]


class _Header(msgspec.Struct):
    baseline: int


class _File(msgspec.Struct):
    cases: list[Entry | None]


def entry_of(case: CaseResult, scorers: Iterable[Scorer], judge: str | None) -> Entry:
    checks = list(numbered_checks(case.trials))
    ran = {
        name for check, numbered in checks if check.status != "skipped" for name in (label(check), numbered)
    }
    # From the scorers, since a case that always ended early has checks that no trial shows.
    idle = {label(scorer) for scorer in scorers} - ran
    idle |= {numbered for check, numbered in checks if label(check) in ran} - ran
    return Entry(
        case.id,
        *Tally.of("".join(map(mark, case.trials))),
        fingerprint=case.fingerprint,
        name=None if case.name == case.id else case.name,
        judge=judge,
        forbidden=tuple(sorted({label(check) for check, _ in checks if check.forbidden})),
        skipped=tuple(sorted(idle)),
    )


def write_baseline(path: Path, entries: Iterable[Entry]) -> None:
    # The closing null lets every case's line end in a comma, so that no line depends on the next.
    lines = [f"{jsondata.dumps(entry)},\n" for entry in sorted(entries, key=lambda entry: entry.id)]
    files.write_whole(path, f'{{"baseline":{VERSION},"cases":[\n{"".join(lines)}null]}}\n')


def read_baseline(path: Path, record: str) -> Baseline:
    """`record` is the command that would write this file."""
    if not path.exists():
        raise _refusal(path, "there is no such baseline", f"record it with `{record}`")
    text, settle = files.read_text(path), f"`{record} --update` settles it"
    if conflict := _CONFLICT_MARKS.search(text):
        raise _refusal(path, "has a merge conflict", settle, text.count("\n", 0, conflict.start()) + 1)
    entries = _entries(path, text, record)
    baseline = {entry.id: entry for entry in entries}
    if len(baseline) < len(entries):
        [(twice, _)] = Counter(entry.id for entry in entries).most_common(1)
        line = text.count("\n", 0, max(text.rfind(f'"id":{jsondata.dumps(twice)}'), 0)) + 1
        raise _refusal(path, f"has the case {quoted(twice)} twice", settle, line)
    return baseline


def read_merged(path: Path, record: str, fingerprints: Mapping[str, str]) -> tuple[Baseline, set[str]]:
    """A file as a merge may leave it, and the ids that have several lines for today's `fingerprints`.

    Of those lines the best is kept, so that settling a conflict accepts no regression.
    """
    lines = set(_entries(path, _CONFLICT_MARKS.sub("", files.read_text(path)), record))
    current = {entry for entry in lines if entry.fingerprint == fingerprints.get(entry.id)}
    ranked = sorted(lines, key=lambda e: (e in current, e.trials and e.tally.rate, jsondata.dumps(e)))
    disputed = {key for key, count in Counter(entry.id for entry in current).items() if count > 1}
    return {entry.id: entry for entry in ranked}, disputed


def _entries(path: Path, text: str, record: str) -> list[Entry]:
    try:
        if msgspec.json.decode(text, type=_Header).baseline > VERSION:
            raise _refusal(path, "was written by a newer passbar", "upgrade passbar")
        return [entry for entry in msgspec.json.decode(text, type=_File).cases if entry]
    except (msgspec.DecodeError, RecursionError) as error:
        hint = f"restore it, or record it again with `{record} --accept`"
        if '"schemaVersion"' in text[:200]:
            hint = "this is a run's results, which --compare takes; `passbar baseline` records a baseline"
        raise _refusal(path, f"is not a baseline: {error}", hint) from None


def _refusal(path: Path, message: str, hint: str, line: int | None = None) -> UsageError:
    return UsageError(message, hint, file=str(path), line=line, code="baseline")
