"""`calibrate`: judges against people's labels, and the export of a run's replies to be labelled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from passbar.engine.run import INTERRUPTED, Observer, Run
from passbar.engine.session import Session
from passbar.engine.sources import Progress
from passbar.engine.transcript import output_at, scorers_at, whole_output
from passbar.errors import UsageError
from passbar.gate.fixed import FixedPlan
from passbar.judging.agreement import Agreement, agreement
from passbar.judging.labels import Rejudge, Row
from passbar.model import Case, Turn, Usage
from passbar.results import CaseResult, Exchange, Fault, Results, Spend, Trial
from passbar.scorers.judged import Verdict
from passbar.text import excerpt, plural
from passbar.workflows.label_files import read_labels, write_labels
from passbar.workflows.rescoring import RecordedSource


class Disagreement(Struct):
    line: int
    label: str
    verdict: str
    reason: str | None
    criterion: str
    reply: str


class Unjudged(Struct):
    line: int
    message: str


class Measured(Agreement, rename="camel"):
    judge_model: str | None
    # The rows behind the figures: those with a label and a verdict.
    judged: int
    calls: int
    cached: int
    tokens: Usage | None
    duration_ms: int
    stopped: Fault | None
    errors: list[Unjudged]
    disagreements: list[Disagreement]


class Calibration(Measured, rename="camel"):
    """The first judge's figures stand at the top; `judges` has every judge's."""

    # Why it is not green.
    reasons: list[str]
    labelled: int
    unlabelled: int
    judges: list[Measured]


class Exported(Struct, rename="camel"):
    file: str
    rows: int
    # Judged cases of the run that have since been removed, or given another input.
    left_out: list[str]


class _RowSource:
    is_live = False

    async def talk(self, case: Case, result: CaseResult, number: int, progress: Progress) -> Trial:
        return Trial("error", "", None, [Exchange("", "", None, None, None, [])], number)


def calibrate(
    path: Path,
    sessions: Sequence[Session],
    min_kappa: float | None,
    observe: Callable[[Session], AbstractContextManager[Observer]],
) -> Calibration:
    """Each session has one of the judges. All are found before any is paid."""
    everything = read_labels(path)
    rows = [(line, row) for line, row in everything if row.label]
    if not rows:
        raise UsageError("has no labelled row", "write pass or fail as each row's label", file=str(path))
    cases = [_case(row, str(path), line) for line, row in rows]
    for session in sessions:
        session.use(cases)
        session.prepare()
    judges: list[Measured] = []
    calls = tokens = 0
    for session in sessions:
        # One budget covers them all.
        meter = session.runtime.meter
        meter.calls, meter.tokens = calls, tokens
        with observe(session) as observer:
            results = Run(session, _RowSource(), FixedPlan(1), observer).execute()
        calls, tokens = meter.calls, meter.tokens
        judges.append(_measured(rows, results))
        if results.stopped and results.stopped.message == INTERRUPTED:
            break
    reasons = [f"{judge.judge_model} {reason}" for judge in judges for reason in _reasons(judge, min_kappa)]
    return Calibration(*astuple(judges[0]), reasons, len(rows), len(everything) - len(rows), judges)  # type: ignore[call-arg]


def _case(row: Row, file: str, line: int) -> Case:
    scorer = Rejudge(name="judge", threshold=row.judge_context.threshold, row=row)
    return Case(f"line {line}", (Turn("", (scorer,)),), file, line)


def _measured(rows: Sequence[tuple[int, Row]], results: Results) -> Measured:
    pairs, errors, disagreements = [], [], []
    for (line, row), case in zip(rows, results.cases, strict=True):
        for trial in case.trials:
            if trial.error:
                errors.append(Unjudged(line, trial.error.message))
                continue
            pairs.append((row.label == "pass", trial.status == "pass"))
            if trial.status != row.label:
                reason = trial.checks[0].reason
                disagreements.append(
                    Disagreement(line, row.label, trial.status, reason, row.criterion, row.reply)
                )
    spend = results.summary.spend.get("judge", Spend(0, None))
    return Measured(  # type: ignore[call-arg]
        *astuple(agreement(pairs)), results.judge_model, len(pairs), spend.calls, spend.cached,
        spend.tokens, results.duration_ms, results.stopped, errors, disagreements,
    )  # fmt: skip


def _reasons(judge: Measured, min_kappa: float | None) -> Iterator[str]:
    if judge.stopped:
        yield f"did not finish: {judge.stopped.message}"
    elif judge.errors:
        yield f"gave no verdict on {plural(len(judge.errors), 'row')}: {excerpt(judge.errors[0].message)}"
    if min_kappa is None or not judge.judged:
        return
    if judge.kappa is None:
        yield "has no kappa to hold to --min-kappa: label both passes and fails"
    elif judge.kappa < min_kappa:
        habit = ""
        for verdict, wrong, right in (
            ("passed", judge.false_pass_rate, judge.false_fail_rate),
            ("failed", judge.false_fail_rate, judge.false_pass_rate),
        ):
            habit += f": it {verdict} every reply" if wrong == 1 and not right else ""
        yield f"has kappa {judge.kappa:.3f}, under --min-kappa {min_kappa:g}{habit}"


def export(session: Session, recorded: Results, path: Path) -> Exported:
    """The judge's own verdicts are left out, so that they cannot sway whoever labels."""
    if path.exists():
        raise UsageError("is already there, and may hold labels", "name a new file", file=str(path))
    source, found = RecordedSource(recorded), set()
    rows: dict[bytes, tuple[str, Row]] = {}
    for entry in session.entries:
        recording = source.recording_of(entry.result)
        if recording and recording.input_digest == entry.result.input_digest:
            found.add(recording.input_digest)
            for row in (row for trial in recording.trials for row in _judged_rows(entry.case, trial)):
                rows.setdefault(msgspec.json.encode(row), (entry.case.name, row))
    if not rows:
        hint = "run `passbar eval` on cases with a judge, rubric or llm_judge check"
        raise UsageError(f"run {recorded.run_id} has no reply that today's cases judge", hint, code="no_run")
    write_labels(path, list(rows.values()))
    judged = (case for case in recorded.cases if any(c.criterion for t in case.trials for c in t.checks))
    return Exported(str(path), len(rows), [case.name for case in judged if case.input_digest not in found])


def _judged_rows(case: Case, trial: Trial) -> Iterator[Row]:
    for index, turn in enumerate(trial.turns):
        if any(check.criterion for check in turn.checks):
            last = index == len(trial.turns) - 1
            groups = [(scorers_at(case, trial, index, last=last), output_at(case, trial, index))]
            groups += [(case.overall, whole_output(case, trial))] if last and case.overall else []
            for scorers, run in groups:
                yield from (Row.unlabelled(scorer, run) for scorer in scorers if isinstance(scorer, Verdict))
