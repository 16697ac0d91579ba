"""Digests that find a case again in another run, and tell whether it was edited since."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from passbar.jsondata import digest
from passbar.model import Case
from passbar.results import CaseResult

if TYPE_CHECKING:
    from passbar.cases.source import Sources


def _encoder(root: Path) -> Callable[[Any], bytes]:
    @cache
    def sources() -> "Sources":
        from passbar.cases.source import Sources

        return Sources(root)

    # The hook gives what stands for a function, or another object that JSON has no form for.
    return msgspec.json.Encoder(
        enc_hook=lambda value: sources().describe(value), order="deterministic"
    ).encode


def blank_results(cases: Sequence[Case], judge: str | None, root: Path) -> list[CaseResult]:
    """A result with no trials yet for each case. `judge` is part of the fingerprint of those that ask it."""
    encode = _encoder(root)
    results = [_blank(case, encode) for case in cases]
    unnamed = [result for case, result in zip(cases, results, strict=True) if not case.named]
    inputs = Counter(result.input_digest for result in unnamed)
    repeats: Counter[str] = Counter()
    # An unnamed case is known by its input; if that is shared, by its checks too, then by its order.
    for result in unnamed:
        result.id = "#" + result.input_digest
        if inputs[result.input_digest] > 1:
            repeats[result.fingerprint] += 1
            result.id += f"-{result.fingerprint[:8]}-{repeats[result.fingerprint]}"
    for case, result in zip(cases, results, strict=True) if judge else ():
        if any(scorer.may_judge for scorer in case.scorers):
            result.fingerprint = digest(encode((result.fingerprint, judge)))
    return results


def _blank(case: Case, encode: Callable[[Any], bytes]) -> CaseResult:
    said = [(turn.text, turn.approval) for turn in case.turns]
    sent = digest(encode((said, case.history, case.context, case.simulate, case.run)))
    checks = digest(encode((sent, [turn.scorers for turn in case.turns], case.always, case.overall)))
    return CaseResult(
        case.name, case.file, case.line, "skipped", case.skip_reason, [],
        case.name, sent, checks, case.critical, case.tags,
    )  # fmt: skip
