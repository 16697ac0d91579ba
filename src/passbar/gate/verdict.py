"""The rule's finding in plain words: each case's standing, the reasons for red, and the notes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from passbar.gate import suite_guard
from passbar.gate.rule import Finding, Rule, paired
from passbar.gate.tally import Tally, Tape, fisher
from passbar.results import Against, CaseResult, Standing, SuiteChange
from passbar.text import listing, plural

_MOST_NAMED = 10
# "Improved" is a pointer for people, not a tested claim: one pass after 0/10 is enough.
_IMPROVED_P_VALUE = 0.1


class Subject(NamedTuple):
    """A case that the baseline covers."""

    case: CaseResult
    before: Tally
    tape: Tape

    @property
    def now(self) -> Tally:
        return Tally.of(self.tape)

    def __str__(self) -> str:
        return f"{self.case.name} ({counts(self.before, self.now)})"


def counts(before: Tally, now: Tally) -> str:
    return f"{before} before, {now} now"


def set_standings(subjects: Sequence[Subject], finding: Finding) -> None:
    broken = set(finding.broken)
    for index, (case, before, tape) in enumerate(subjects):
        if index in broken:
            case.standing, case.standing_reason = "broken", counts(before, Tally.of(tape))
        elif not case.unfinished:
            is_open = bool(finding.suspects.get(index))
            case.standing, case.standing_reason = _standing(before, tape, finding.dropped, is_open)


@lru_cache(maxsize=4096)
def _standing(before: Tally, tape: Tape, suite_dropped: bool, is_open: bool) -> tuple[Standing, str | None]:
    now = Tally.of(tape)
    shown = counts(before, now)
    if not now.trials:
        return "steady", None
    if now.rate > before.rate and fisher(now, before) <= _IMPROVED_P_VALUE:
        return "improved", f"improved: {shown}"
    if not now.failures:
        return "steady", None
    if not before.passes:
        return "known", f"known failure: {shown}"
    if suite_dropped and now.rate < before.rate:
        return "dropped", f"fell with the suite: {shown}"
    return ("dropped", f"not followed up: {shown}") if is_open else ("noise", f"noise: {shown}")


def block(faults: Sequence[tuple[CaseResult, str]]) -> list[str]:
    """Mark the cases that fail outright, and give the reasons."""
    for case, fault in faults:
        if case.standing != "broken":
            case.standing, case.standing_reason = "blocking", fault
    return _capped([f"{case.name} {fault}" for case, fault in faults], "failed outright")


def figures(
    rule: Rule, subjects: Sequence[Subject], finding: Finding, cases: Sequence[CaseResult], whole_suite: bool
) -> Against:
    baseline = [each.before for each in subjects]
    suite = None
    if whole_suite and (pairs := paired(baseline, [each.tape for each in subjects], finding.rounds)):
        suite = SuiteChange(*suite_guard.mean_rates(pairs), suite_guard.interval(pairs), finding.dropped)
    unguarded = {before for before in set(baseline) if before.passes and not rule.line(before).reachable}
    return Against(
        rule.false_alarm,
        sum(max(0, len(case.trials) - rule.rounds) for case in cases),
        suite,
        noise=[each.case.name for each in subjects if each.case.standing == "noise"],
        improved=[each.case.name for each in subjects if each.case.standing == "improved"],
        unprotected=[each.case.name for each in subjects if each.before in unguarded],
    )


def regressions(broken: Sequence[Subject], subjects: Sequence[Subject], against: Against) -> list[str]:
    reasons = _capped([f"{each.case.name} broke: {each.case.standing_reason}" for each in broken], "broke")
    if against.suite and against.suite.dropped:
        fallen = [each for each in subjects if each.case.standing == "dropped"]
        fallen.sort(key=lambda each: each.now.rate - each.before.rate)
        most = f"; it fell most in {listing(list(map(str, fallen)), 3)}" if fallen else ""
        reasons.append(f"the suite dropped: {_change(against.suite)}{most}")
    return reasons


def notes(against: Against, subjects: Sequence[Subject]) -> list[str]:
    lines = [f"Suite: {_change(against.suite)}"] if against.suite and not against.suite.dropped else []
    for heading, standing in ("Put down to noise", "noise"), ("Improved", "improved"):
        if some := [str(each) for each in subjects if each.case.standing == standing]:
            lines.append(f"{heading}: {listing(some, 5)}")
    if against.unprotected:
        why = "Too flaky or thin in the baseline to protect alone, so guarded only as part of the suite"
        lines.append(f"{why}: {listing(against.unprotected, 5)}")
    rate = f"{against.false_alarm * 100:g}%"
    return [*lines, f"{plural(against.extra_trials, 'extra trial')}; false alarms are held to {rate} of runs"]


def _change(suite: SuiteChange) -> str:
    change, low, high = (
        f"{round(share * 100, 1) or 0:+.1f}" for share in (suite.now - suite.before, *suite.interval)
    )
    return f"{suite.before:.1%} before, {suite.now:.1%} now ({change} points, 95% interval {low} to {high})"


def _capped(reasons: list[str], verb: str) -> list[str]:
    more = len(reasons) - _MOST_NAMED
    return [*reasons[:_MOST_NAMED], f"{plural(more, 'more case')} {verb}"] if more > 0 else reasons
