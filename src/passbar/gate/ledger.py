"""A run's trials read against a baseline: tapes for the rule, and what fails with no appeal to chance."""

from collections.abc import Sequence

from passbar.gate.baseline import Baseline, Entry
from passbar.gate.evidence import is_spoiled, label, mark, numbered_checks, telling
from passbar.gate.outcomes import ROUNDING
from passbar.gate.tally import Tally, Tape
from passbar.results import CaseResult, Trial
from passbar.text import listing


class Ledger:
    """Cases go by position. There may be many waves of a few trials, so `read` looks only at what is new."""

    def __init__(
        self, cases: Sequence[CaseResult], baseline: Baseline, rounds: int, tries: int, min_pass_rate: float
    ) -> None:
        """A case whose trials are spoiled by another's error may have `tries` in all."""
        self._baseline = baseline
        self._rounds = rounds
        self._tries = tries
        self._min_pass_rate = min_pass_rate
        self.tapes: list[Tape] = [""] * len(cases)
        self.faults: dict[int, str] = {}
        self.retries: set[int] = set()
        # The cases that the rule judges. The others must pass.
        self.covered = {
            position: entry.tally
            for position, case in enumerate(cases)
            if (entry := unchanged(baseline, case))
            and entry.trials
            and not (case.critical or case.skip_reason)
        }

    def read(self, cases: Sequence[CaseResult]) -> None:
        for position, case in enumerate(cases):
            if len(case.trials) > len(self.tapes[position]):
                self._read_case(case, position)

    def _read_case(self, case: CaseResult, position: int) -> None:
        fresh = case.trials[len(self.tapes[position]) :]
        self.tapes[position] += "".join(map(mark, fresh))
        entry, is_covered = unchanged(self._baseline, case), position in self.covered
        fault = check_fault(fresh, entry) or (None if is_covered else self._must_pass_fault(case, entry))
        scored = Tally.of(self.tapes[position]).trials
        self.retries.discard(position)
        if scored < (1 if is_covered else self._rounds) and not (fault or case.unfinished):
            spoiled = any(map(is_spoiled, case.trials))
            if spoiled and len(case.trials) < self._tries:
                self.retries.add(position)
            elif not scored and (spoiled or entry is None or entry.trials):
                fault = "has no scored trial"
        if fault:
            self.faults[position] = fault

    def _must_pass_fault(self, case: CaseResult, entry: Entry | None) -> str | None:
        statuses = [trial.status for trial in telling(case.trials)]
        now = Tally(statuses.count("pass"), len(statuses))
        if not now.trials or now.rate >= (1.0 if case.critical else self._min_pass_rate) - ROUNDING:
            return None
        uncovered = "unscored in the baseline" if entry else "changed" if case.id in self._baseline else "new"
        kind = "critical" if case.critical else uncovered
        return f"is {kind} and must pass, but passed {now}"


def unchanged(baseline: Baseline, case: CaseResult) -> Entry | None:
    entry = baseline.get(case.id)
    return entry if entry and entry.fingerprint == case.fingerprint else None


def check_fault(trials: Sequence[Trial], entry: Entry | None) -> str | None:
    """A forbidden action or a skipped check that the baseline didn't see. A new case has no `entry`."""
    forbidden, skipped = set(), set()
    notable = (t for t in trials if any(c.forbidden or c.status == "skipped" for c in t.checks))
    for check, numbered in numbered_checks(notable):
        if check.forbidden and not (entry and label(check) in entry.forbidden):
            forbidden.add(label(check))
        elif check.status == "skipped" and entry and {label(check), numbered}.isdisjoint(entry.skipped):
            skipped.add(label(check))
    if forbidden:
        return f"took a forbidden action ({listing(sorted(forbidden))})"
    return f"skipped a check that ran in the baseline ({listing(sorted(skipped))})" if skipped else None
