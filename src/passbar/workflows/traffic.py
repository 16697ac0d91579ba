"""`score`: checks on recorded traffic. Conversations stream through the grader; totals stay behind."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from passbar import redaction
from passbar.engine.run import INTERRUPTED
from passbar.engine.session import Session
from passbar.errors import Stop, UsageError
from passbar.isolation.user_threads import current_case
from passbar.model import Case, Scorer, Status, Turn
from passbar.recorded.figures import Figures, Tally
from passbar.recorded.reading import Traffic
from passbar.recorded.recording import Recording
from passbar.recorded.sampling import Sample
from passbar.results import CaseResult, Check, Fault, Gate, Results, Summary, Trial
from passbar.scorers.budgets import MaxMs, MaxTokens
from passbar.scorers.text import Raises
from passbar.text import encodable, listing, plural

# Conversations in the grader at once: enough to fill a batch of regexes and the judge's pool.
_LEAST_WINDOW = 64
MOST_KEPT = 100
_WEIGHTS = ("skipped", "pass", "error", "fail")


class Scored(Results, rename="camel", kw_only=True):
    """`cases` has only the first that did not pass; the other fields count every conversation."""

    traffic: Figures
    # For each check, the conversations by their worst outcome of it.
    checks: dict[str, dict[Status, int]]


def load_checks(session: Session, groups: Mapping[str, Any], file: str | None) -> Case | None:
    """Compiles `expect`, `always` and `overall` as a case's, with the config's `[always]`."""
    if not groups and not session.project.tables.always:
        return None
    try:
        session.load_objects([{"name": "score", "input": "recorded", **groups}])
    except UsageError as error:
        ours = [p._replace(file=file, line=None) if p.file == "cases" else p for p in error.problems]
        raise UsageError.of(ours, error.code) from None
    session.use([replace(session.cases[0], file=file or "", line=0)])
    session.prepare()
    return session.cases[0]


class Scoring:
    def __init__(self, session: Session, checks: Case | None, each: Callable[[CaseResult], None]) -> None:
        """`each` is given every conversation's result, in order and free of secrets."""
        self._session = session
        self._checks = checks
        self._each = each
        self._tally = Tally()
        self._statuses: Counter[Status] = Counter()
        self._by_check: dict[str, Counter[Status]] = {}
        self._skipped_checks = self._flawed = 0
        self._kept: list[CaseResult] = []
        self._stop: Stop | None = None

    def run(self, files: Sequence[str], sample: Sample) -> Scored:
        began, traffic = time.perf_counter(), Traffic(files)
        try:
            asyncio.run(self._grade_all(_recordings(traffic, sample)))
        except KeyboardInterrupt:
            self._stop = Stop("harness", INTERRUPTED)
        figures = self._tally.figures(traffic.found)
        if not (figures.conversations or self._stop or self._session.settings.allow_empty):
            raise _nothing_to_score(traffic, files)
        counts, latency = self._statuses, figures.latency_ms
        p50, p95 = (latency.p50, latency.p95) if latency else (None, None)
        summary = Summary(
            counts.total(), counts["pass"], counts["fail"], counts["error"], counts["skipped"],
            self._skipped_checks, p50, p95, counts.total(),
            spend=self._session.runtime.meter.spend,
        )  # fmt: skip
        scored = Scored(
            run_id="score",
            agent=listing([encodable(file) for file in files], 3),
            target=None,
            judge_model=self._session.judge_model,
            duration_ms=round((time.perf_counter() - began) * 1000),
            filtered=figures.conversations < figures.found,
            finished=self._stop is None,
            stopped=Fault(self._stop.source, self._stop.message) if self._stop else None,
            gate=self._gate(figures, traffic),
            summary=summary,
            cases=self._kept,
            traffic=figures,
            checks={name: dict(counts) for name, counts in self._by_check.items()},
        )
        return redaction.redacted(scored)

    async def _grade_all(self, recordings: Iterator[Recording]) -> None:
        window: deque[asyncio.Task[CaseResult]] = deque()
        size = max(_LEAST_WINDOW, 2 * self._session.settings.concurrency)
        try:
            try:
                for recording in recordings:
                    self._tally.add(recording)
                    self._flawed += recording.flaw is not None
                    window.append(asyncio.create_task(self._graded(recording)))
                    if len(window) >= size:
                        self._count(await window.popleft())
                while window:
                    self._count(await window.popleft())
            except (Stop, UsageError):
                # Verdicts that are under way are paid for, and get cached.
                await asyncio.gather(*window, return_exceptions=True)
                raise
        except Stop as stop:
            self._stop = stop
        finally:
            for task in window:
                task.cancel()
            await self._session.runtime.close()

    async def _graded(self, recording: Recording) -> CaseResult:
        trial = Trial("skipped", recording.conversation_id, None, recording.turns)
        if checks := self._checks:
            current_case.set(recording.name)
            case = _as_case(recording, checks)
            if recording.flaw:
                trial.error = Fault("harness", recording.flaw)
            elif not recording.has_reply and any(map(_reads_text, checks.scorers)):
                trial.error = Fault("harness", "its trace does not hold the reply's text")
            if trial.error:
                # Of a broken recording, only a forbidden action is known for sure.
                for turn in trial.turns:
                    turn.unanswered = True
            await self._session.grader.grade(case, trial, live=True)
        why = None if checks else "no checks were given"
        return CaseResult(
            recording.name, recording.file, recording.line, trial.status, why, [trial], recording.name
        )

    def _count(self, result: CaseResult) -> None:
        result = redaction.redacted(result)
        self._statuses[result.status] += 1
        checks = result.trials[0].checks
        self._skipped_checks += sum(check.status == "skipped" for check in checks)
        in_rising_weight = sorted(checks, key=lambda check: _WEIGHTS.index(check.status))
        worst = {_label(check): check.status for check in in_rising_weight}
        for label in dict.fromkeys(map(_label, checks)):
            self._by_check.setdefault(label, Counter())[worst[label]] += 1
        if result.is_red and len(self._kept) < MOST_KEPT:
            self._kept.append(result)
        self._each(result)

    def _gate(self, figures: Figures, traffic: Traffic) -> Gate:
        failed, errors = self._statuses["fail"], self._statuses["error"]
        scorers = self._checks.scorers if self._checks else []
        named = dict.fromkeys(tool for scorer in scorers for tool in scorer.tools)
        unseen = [tool for tool in named if tool not in figures.tools]
        reasons = {
            f"the run is unfinished: {self._stop}": self._stop,
            f"{plural(failed, 'conversation')} failed": failed,
            f"{plural(errors, 'conversation')} could not be scored": errors,
            "a check was skipped under --strict": self._skipped_checks and self._session.settings.strict,
        }
        notes = {
            f"left out {plural(traffic.other_traces, 'trace')} with no GenAI or OpenInference span": (
                traffic.other_traces
            ),
            f"{plural(self._flawed, 'recording')} had spans or the answer missing": self._flawed,
            f"no conversation has a call of {listing(unseen)}: a check on a misspelt or unlogged tool "
            "sees no calls either": unseen,
        }
        said = [note for note, holds in notes.items() if holds] + list(self._session.runtime.notes)
        return Gate(not any(reasons.values()), [why for why, holds in reasons.items() if holds], [], said)


def _recordings(traffic: Traffic, sample: Sample) -> Iterator[Recording]:
    for found in sample.of(traffic):
        yield found.read()


def _as_case(recording: Recording, checks: Case) -> Case:
    turns = [Turn(turn.input) for turn in recording.turns]
    turns[-1:] = [Turn(last.text, checks.turns[0].scorers) for last in turns[-1:]]
    return replace(
        checks, name=recording.name, turns=tuple(turns), history=recording.history, context=recording.context
    )


def _reads_text(scorer: Scorer) -> bool:
    return not (scorer.tools or isinstance(scorer, MaxMs | MaxTokens | Raises))


def _label(check: Check) -> str:
    return f"overall {check.name}" if check.overall else check.name


def _nothing_to_score(traffic: Traffic, files: Sequence[str]) -> UsageError:
    if traffic.found:
        message, hint = f"the sample took none of {plural(traffic.found, 'conversation')}", "raise --sample"
    else:
        message, hint = f"there are no conversations in {listing(files)}", "--allow-empty accepts that"
        if traffic.other_traces:
            hint = "its traces have no GenAI or OpenInference span"
    return UsageError(message, hint, code="no_cases")
