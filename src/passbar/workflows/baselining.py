"""`baseline`: record how often each case passes, unless that would hide a regression."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from passbar import files
from passbar.engine.run import Observer, Run
from passbar.engine.session import Session
from passbar.gate.baseline import (
    DEFAULT_REPEAT,
    Baseline,
    entry_of,
    read_baseline,
    read_merged,
    write_baseline,
)
from passbar.gate.evidence import is_spoiled, mark
from passbar.gate.ledger import unchanged
from passbar.gate.recording import RecordingPlan, awaits_judge
from passbar.gate.regression import RegressionPlan, Terms
from passbar.gate.rule import DEFAULT_MAX_TRIALS, Rule
from passbar.gate.tally import Tally
from passbar.gate.verdict import counts
from passbar.reports import wording
from passbar.results import CaseResult, Fault, Gate, Results
from passbar.settings import Settings
from passbar.text import listing
from passbar.workflows import terms
from passbar.workflows.evaluation import source_for
from passbar.workflows.outputs import Outputs


class Count(Struct):
    name: str
    passes: int
    trials: int


class Recording(Struct, rename="camel"):
    """What the command did."""

    file: str
    written: bool = False
    cases: list[Count] = []
    kept: int = 0
    dropped: list[str] = []
    # Why the file was not written, and what to do about it.
    reasons: list[str] = []
    hint: str | None = None
    regressed: list[str] = []
    warnings: list[str] = []
    stopped: Fault | None = None


class _Withheld(Exception):
    """Leaves the run unfinished, so that `--resume` can use the trials that were paid for."""


class Recorder:
    def __init__(self, session: Session, *, update: bool, accept: bool, resume: Path | None) -> None:
        """After `session.prepare`. The config's `out` and `repeat` are for `eval`, so only flags count."""
        self._session = session
        self._accept = accept
        self._repeat = int(session.flags.get("repeat", DEFAULT_REPEAT))
        self._journal = resume
        self._plan = RecordingPlan(self._repeat, replaces=resume is not None)
        self._path = (
            Path(session.flags["out"]).absolute() if "out" in session.flags else terms.default_path(session)
        )
        self._command = terms.record_command(session, self._path)
        self._resume = f"{self._command}{' --update' * update}{' --accept' * accept} --resume"
        files.check_writable(self._path)
        keeps_some = update or terms.is_filtered(session)
        reads = self._path.is_file() and self._path.stat().st_size and (keeps_some or not accept)
        old, disputed = self._read_old() if reads else ({}, set())
        self._old = terms.under_todays_ids(session, old)
        gone = terms.gone_ids(session, self._old) if update or not keeps_some else []
        entries = [entry for entry in session.entries if not entry.case.skip_reason]
        if update:
            entries = [e for e in entries if e.result.id in disputed or not unchanged(self._old, e.result)]
        session.keep(entries)
        leaving = {*gone, *(entry.result.id for entry in session.entries)}
        self._kept = {key: entry for key, entry in self._old.items() if key not in leaving}
        dropped = sorted(self._old[key].name or key for key in gone)
        self._recording = Recording(terms.shown(self._path), kept=len(self._kept), dropped=dropped)

    def _read_old(self) -> tuple[Baseline, set[str]]:
        """Only a run of every case can settle what a merge left."""
        if terms.is_filtered(self._session):
            return read_baseline(self._path, self._command), set()
        fingerprints = {case.id: case.fingerprint for case in self._session.all_results}
        return read_merged(self._path, self._command, fingerprints)

    def record(self, observer: Observer) -> Recording:
        run = Run(self._session, source_for(self._session), self._plan, observer, self._journal)
        with suppress(_Withheld):
            run.execute(self._publish)
        return self._recording

    def _publish(self, results: Results) -> None:
        session, recording = self._session, self._recording
        new = {
            e.result.id: entry_of(e.result, e.case.scorers, session.judge_model if e.may_judge else None)
            for e in session.entries
        }
        baseline = self._kept | new
        recording.cases = [Count(case.name, *new[case.id].tally) for case in results.cases]
        recording.stopped = results.stopped
        recording.reasons, recording.hint = self._refusal(results, baseline)
        if not recording.reasons:
            write_baseline(self._path, baseline.values())
            recording.written = True
            recording.warnings = results.gate.notes + self._warnings(baseline, new)
        if results.cases:
            results.gate = Gate(recording.written, recording.reasons, recording.regressed, recording.warnings)
            Outputs(Settings(), session.runtime.store).write(results)
        if recording.hint:
            raise _Withheld

    def _refusal(self, results: Results, baseline: Baseline) -> tuple[list[str], str | None]:
        """Reasons not to write; with a hint if the trials can still be used."""
        if results.stopped:
            return [f"the run is unfinished: {results.stopped.message}"], f"`{self._resume}` finishes it"
        if short := [case for case in results.cases if self._plan.lacking(case)]:
            spoiled = [trial for case in short for trial in case.trials if is_spoiled(trial)]
            why = "; ".join(wording.trial_problems(spoiled[0]))
            can_go_on = self._journal is None or all(map(awaits_judge, spoiled))
            hint = f"`{self._resume}` tries those again, and keeps the others" if can_go_on else None
            return [f"trials could not be scored in {listing([case.name for case in short])}: {why}"], hint
        if baseline and not any(entry.passes for entry in baseline.values()):
            return [
                "no trial passed, so a baseline would protect nothing; `passbar show` has the trials"
            ], None
        if self._accept:
            return [], None
        hint = f"if that is meant, `{self._resume} --accept` saves these trials with no further call"
        if reasons := self._regressions(results.cases):
            return [f"the agent has regressed from the old one: {reason}" for reason in reasons], hint
        # An agent that is down must not turn new cases into known failures.
        trials = [trial for case in results.cases for trial in case.trials]
        if trials and all(trial.status == "error" for trial in trials):
            return [f"every trial ended in an error: {'; '.join(wording.trial_problems(trials[0]))}"], hint
        return [], None

    def _regressions(self, cases: list[CaseResult]) -> list[str]:
        """The gate's own test, on the trials at hand. A critical case is held to no more than the others."""
        old, settings = self._old, self._session.settings
        same = [
            replace(case, critical=False)
            for case in cases
            if (entry := unchanged(old, case)) and entry.trials
        ]
        rule = Rule(settings.false_alarm, terms.noise_of(old), self._repeat, self._repeat, one_look=True)
        gate = RegressionPlan(Terms(rule, old, [], self._command), 1.0, strict=False).decide(same)
        self._recording.regressed = gate.regressed
        # Too few trials to call any case broken must not be a way round --accept.
        return gate.reasons + [
            f"{case.name} may have broken ({counts(before, now)}); --repeat {self._repeat} is too few to tell"
            for case in same
            if not (before := old[case.id].tally).failures
            and not (now := Tally.of("".join(map(mark, case.trials)))).passes
            and not rule.line(before).reachable
        ]

    def _warnings(self, baseline: Baseline, new: Baseline) -> list[str]:
        settings, warnings = self._session.settings, []
        critical = ((case, baseline.get(case.id)) for case in self._session.all_results if case.critical)
        if flaky := [f"{case.name} ({e.tally})" for case, e in critical if e and e.passes < e.trials]:
            warnings.append(
                f"critical, but flaky or failing, so each failure will fail the gate: {listing(flaky)}"
            )
        failing = (e for e in new.values() if e.trials and not e.passes and e.id in self._old)
        if fallen := [e.name or e.id for e in failing if self._old[e.id].passes]:
            warnings.append(f"passed in the old baseline, and is now a known failure: {listing(fallen)}")
        if forbidden := [e.name or e.id for e in baseline.values() if e.forbidden]:
            warnings.append(
                f"took a forbidden action, which the gate will now let pass as noise: {listing(forbidden)}"
            )
        if skipped := [e.name or e.id for e in baseline.values() if e.skipped]:
            warnings.append(f"a check never ran, and guards nothing: {listing(skipped)}")
        rule = Rule(
            settings.false_alarm,
            terms.noise_of(baseline),
            max_trials=settings.max_trials or DEFAULT_MAX_TRIALS,
        )
        if thin := terms.too_thin(rule, {entry.trials for entry in baseline.values()} - {0}, self._command):
            warnings.append("the baseline {}; {}".format(*thin))
        return warnings
