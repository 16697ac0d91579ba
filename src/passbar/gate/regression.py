"""The gate against a baseline: red for a regression, and not for noise."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from passbar.gate import verdict
from passbar.gate.baseline import Baseline
from passbar.gate.evidence import is_spoiled, telling
from passbar.gate.fixed import FixedPlan, skip_reasons
from passbar.gate.ledger import Ledger, unchanged
from passbar.gate.outcomes import case_status
from passbar.gate.rule import Finding, Rule
from passbar.gate.tally import UNSCORED, Tally, Tape
from passbar.results import CaseResult, Gate
from passbar.text import listing, plural

# Further tries for a case whose trials were spoiled by an error that is not the agent's.
_RETRIES = 2
_ONLY_EVAL = "only `passbar eval` can run the trials to tell"


class Terms(Struct, frozen=True):
    """What a verdict against a baseline depends on, besides the trials."""

    rule: Rule
    baseline: Baseline
    # The baseline's cases that an unfiltered run lacks or skips.
    gone: list[str]
    # The command that records this baseline, for hints.
    record: str


class RegressionPlan:
    def __init__(
        self,
        terms: Terms,
        min_pass_rate: float,
        strict: bool,
        *,
        whole_suite: bool = True,
        recorded: Mapping[str, int] | None = None,
    ) -> None:
        """A shard is not the `whole_suite`. With `recorded` trials, counted by id, no more can be had."""
        self._terms = terms
        self._rule = terms.rule
        self._min_pass_rate = min_pass_rate
        self._strict = strict
        self._whole_suite = whole_suite
        self._can_buy = recorded is None
        self._first_wave = FixedPlan(terms.rule.rounds if recorded is None else recorded)
        self._ledger: Ledger | None = None

    def wanted(self, cases: Sequence[CaseResult]) -> list[int]:
        if self._ledger is None:
            first = self._first_wave.wanted(cases)
            if first or not self._can_buy or self._terms.gone or skip_reasons(cases, self._strict):
                return first
            self._ledger = self._new_ledger(cases)
        ledger = self._ledger
        finding, tapes = self._assess(ledger, cases)
        if finding.red or ledger.faults or self._unsettled(ledger, finding):
            return []
        positions = list(ledger.covered)
        return sorted(ledger.retries) or [positions[index] for index in finding.wanted(tapes)]

    def decide(self, cases: Sequence[CaseResult]) -> Gate:
        ledger = self._new_ledger(cases)
        finding, tapes = self._assess(ledger, cases)
        for position, case in enumerate(cases):
            told = (
                replace(case, trials=telling(case.trials) or case.trials)
                if UNSCORED in ledger.tapes[position]
                else case
            )
            case.status = case_status(told, 1.0 if position in ledger.covered else self._min_pass_rate)
            case.standing = case.standing_reason = None
        covered = [cases[position] for position in ledger.covered]
        subjects = list(map(verdict.Subject, covered, ledger.covered.values(), tapes))
        verdict.set_standings(subjects, finding)
        broken = [subjects[index] for index in finding.broken]
        faults = self._unsettled(ledger, finding) | ledger.faults
        reasons = verdict.block([(cases[position], faults[position]) for position in sorted(faults)])
        figures = verdict.figures(self._rule, subjects, finding, cases, self._whole_suite)
        reasons = verdict.regressions(broken, subjects, figures) + reasons
        reasons += skip_reasons(cases, self._strict) + self._gone_reasons()
        if not (reasons or self._can_buy) and finding.rounds_wanted > finding.rounds:
            reasons.append(f"the suite may have dropped; {_ONLY_EVAL}")
        notes = verdict.notes(figures, subjects) + self._other_notes(ledger, cases)
        return Gate(not reasons, reasons, [each.case.name for each in broken], notes, figures)

    def _new_ledger(self, cases: Sequence[CaseResult]) -> Ledger:
        rounds = self._rule.rounds
        tries = min(rounds + _RETRIES, self._rule.max_trials) if self._can_buy else 0
        return Ledger(cases, self._terms.baseline, rounds, tries, self._min_pass_rate)

    def _assess(self, ledger: Ledger, cases: Sequence[CaseResult]) -> tuple[Finding, list[Tape]]:
        ledger.read(cases)
        tapes = [ledger.tapes[position] for position in ledger.covered]
        suite = self._whole_suite and min(map(len, tapes), default=0) >= self._rule.rounds
        return self._rule.assess(list(ledger.covered.values()), tapes, suite=suite), tapes

    def _unsettled(self, ledger: Ledger, finding: Finding) -> dict[int, str]:
        """Suspects that lack the evidence to clear them, and cannot get it."""
        positions, unsettled = list(ledger.covered), {}
        for index, more in finding.suspects.items():
            position = positions[index]
            tape = ledger.tapes[position]
            if more and not self._can_buy and not finding.red:
                why = _ONLY_EVAL
            elif not more and 2 * tape.count(UNSCORED) > len(tape):
                why = "most of its trials could not be scored"
            else:
                continue
            unsettled[position] = (
                f"may have broken ({verdict.counts(ledger.covered[position], Tally.of(tape))}); {why}"
            )
        return unsettled

    def _gone_reasons(self) -> list[str]:
        gone, mend = self._terms.gone, f"if that is meant, run `{self._terms.record} --update`"
        return [f"in the baseline, but now gone or skipped: {listing(gone)}; {mend}"] if gone else []

    def _other_notes(self, ledger: Ledger, cases: Sequence[CaseResult]) -> list[str]:
        notes, terms = [], self._terms
        if names := [
            case.name for case in cases if not (case.skip_reason or unchanged(terms.baseline, case))
        ]:
            notes.append(f"New or changed, so must pass until `{terms.record} --update`: {listing(names)}")
        patchy = (case for case, tape in zip(cases, ledger.tapes, strict=True) if UNSCORED in tape)
        if spoiled := sum(is_spoiled(trial) for case in patchy for trial in case.trials):
            notes.append(f"{plural(spoiled, 'trial')} could not be scored, and counted neither way")
        return notes
