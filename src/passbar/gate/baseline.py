"""The baseline file: how often each case passed, one line a case."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from passbar import files, jsondata
from passbar.errors import UsageError
from passbar.gate.evidence import checks_of, label, mark
from passbar.gate.tally import Tally
from passbar.results import CaseResult
from passbar.text import quoted

DEFAULT_FILE = "passbar.baseline.json"
DEFAULT_REPEAT = 10
VERSION = 1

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
    # The checks that found a forbidden action, and those that were always skipped.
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


def entry_of(case: CaseResult, judge: str | None) -> Entry:
    checks = checks_of(case.trials)
    ran = {label(check) for check in checks if check.status != "skipped"}
    return Entry(
        case.id,
        *Tally.of("".join(map(mark, case.trials))),
        fingerprint=case.fingerprint,
        name=None if case.name == case.id else case.name,
        judge=judge,
        forbidden=tuple(sorted({label(check) for check in checks if check.forbidden})),
        skipped=tuple(sorted({label(check) for check in checks if check.status == "skipped"} - ran)),
    )


def write_baseline(path: Path, entries: Iterable[Entry]) -> None:
    # The closing null lets every case's line end in a comma, so that no line depends on the next.
    lines = [f"{jsondata.dumps(entry)},\n" for entry in sorted(entries, key=lambda entry: entry.id)]
    files.write_whole(path, f'{{"baseline":{VERSION},"cases":[\n{"".join(lines)}null]}}\n')


def read_baseline(path: Path, record: str) -> Baseline:
    """`record` is the command that would write this file."""

    def refusal(message: str, hint: str, line: int | None = None) -> UsageError:
        return UsageError(message, hint, file=str(path), line=line, code="baseline")

    if not path.exists():
        raise refusal("there is no such baseline", f"record it with `{record}`")
    text = files.read_text(path)
    if conflict := re.search(r"(?m)^(<{7}|={7}$|>{7})", text):
        hint = f"delete the markers, keep one line for each case, then run `{record} --update`"
        raise refusal("has a merge conflict", hint, text.count("\n", 0, conflict.start()) + 1)
    try:
        if msgspec.json.decode(text, type=_Header).baseline > VERSION:
            raise refusal("was written by a newer passbar", "upgrade passbar")
        entries = [entry for entry in msgspec.json.decode(text, type=_File).cases if entry]
    except (msgspec.DecodeError, RecursionError) as error:
        hint = f"restore it, or record it again with `{record} --accept`"
        if '"schemaVersion"' in text[:200]:
            hint = "this is a run's results, which --compare takes; `passbar baseline` records a baseline"
        raise refusal(f"is not a baseline: {error}", hint) from None
    baseline = {entry.id: entry for entry in entries}
    if len(baseline) < len(entries):
        [(twice, _)] = Counter(entry.id for entry in entries).most_common(1)
        line = text.count("\n", 0, max(text.rfind(f'"id":{jsondata.dumps(twice)}'), 0)) + 1
        raise refusal(f"has the case {quoted(twice)} twice", "delete one of its lines", line)
    return baseline
