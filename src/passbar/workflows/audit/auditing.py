"""`audit`: each case's checks against junk, on the engine that runs `eval`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from passbar.engine.run import Observer, Run
from passbar.engine.session import Session
from passbar.engine.sources import Progress
from passbar.engine.trials import Entry
from passbar.gate.outcomes import case_status
from passbar.model import Case
from passbar.results import CaseResult, Gate, Results, Trial
from passbar.workflows.audit.findings import Attempt, Audit, Unaudited, findings, unchecked_tools
from passbar.workflows.audit.junk import Junk, OtherReplies, hurdles, junk_for, scripted


class JunkSource:
    is_live = False

    def __init__(self, junk: dict[str, Junk]) -> None:
        self._junk = junk

    async def talk(self, case: Case, result: CaseResult, number: int, progress: Progress) -> Trial:
        trial = Trial("error", "", None, self._junk[result.id].exchanges(case), number)
        if any(scorer.live for scorer in case.scorers):
            # So that a crash from here on is put down to the scorer.
            progress.talked(trial, live_done=False)
        return trial


class _Course(NamedTuple):
    """An attempt, and the positions among the run's entries of the hurdles that it has to clear."""

    attempt: Attempt
    positions: range


class _HurdlePlan:
    """First every free check. Then the judge, a call at a time for each junk that is still in the race."""

    def __init__(
        self, entries: list[Entry], races: list[list[_Course]], announce: Callable[[int], bool]
    ) -> None:
        """A race is one kind of junk on one case, and is over once any of its attempts has passed."""
        self._entries = entries
        self._races = races
        self._announce = announce
        self._may_pay: bool | None = None
        self.judge_calls = 0

    def wanted(self, cases: Sequence[CaseResult]) -> list[int]:
        if self._may_pay is None:
            free = [n for n, entry in enumerate(self._entries) if not (entry.may_judge or cases[n].trials)]
            if free:
                return free
            self.judge_calls = sum(len(left) for race in self._races for left in self._left(race, cases))
            self._may_pay = self._announce(self.judge_calls)
        if not self._may_pay:
            return []
        firsts = [(race, next(self._left(race, cases), None)) for race in self._races]
        self._races = [race for race, left in firsts if left]
        return [left[0] for _, left in firsts if left]

    def _left(self, race: list[_Course], cases: Sequence[CaseResult]) -> Iterator[list[int]]:
        """For each attempt that could still win the race, the hurdles ahead of it."""
        if not any(course.attempt.passed for course in race):
            for attempt, positions in race:
                if not attempt.rejected and (ahead := [n for n in positions if not cases[n].trials]):
                    yield ahead

    def decide(self, cases: Sequence[CaseResult]) -> Gate:
        for case in cases:
            case.status = case_status(case)
        return Gate(True, [], [], [])


def audit(
    session: Session,
    recorded: Results | None,
    observer: Observer,
    announce: Callable[[int], bool],
    *,
    strict: bool,
) -> Audit:
    """`announce` gets the most judge calls that can be needed, before any, and says whether to make them."""
    others, has_setup = OtherReplies(recorded), _has_setup(session)
    tried: list[tuple[Case, list[Attempt]]] = []
    left_out: list[Unaudited] = []
    entries: list[Entry] = []
    races: list[list[_Course]] = []
    junk_by_id: dict[str, Junk] = {}
    for entry in session.entries:
        case, result = scripted(entry.case), entry.result
        if case.skip_reason or case.run:
            why = f"it is skipped: {case.skip_reason}" if case.skip_reason else "audit does not call its run"
            left_out.append(Unaudited(case.name, case.file, case.line, why))
            continue
        # A scorer of the user's own may look at a world that no `setup` has made.
        is_partial = has_setup and any(scorer.live for scorer in case.scorers)
        steps = list(hurdles(case.only(lambda scorer: not scorer.live) if is_partial else case))
        judged = [step.scorers[0].may_judge for step in steps]
        by_kind: dict[str, list[_Course]] = {}
        attempts = []
        for junk in junk_for(case, others.for_case(case, result)):
            attempts.append(attempt := Attempt(junk, [], is_partial))
            positions = range(len(entries), len(entries) + len(steps))
            by_kind.setdefault(junk.kind, []).append(_Course(attempt, positions))
            for step, asks in zip(steps, judged, strict=True):
                blank = _blank(result, f"{result.id}/{len(attempts)}/{len(attempt.hurdles)}")
                junk_by_id[blank.id] = junk
                attempt.hurdles.append(blank)
                entries.append(Entry(step, blank, int(asks)))
        races += by_kind.values() if any(judged) else ()
        tried.append((case, attempts))
    session.keep(entries)
    plan = _HurdlePlan(entries, races, announce)
    results = Run(session, JunkSource(junk_by_id), plan, observer).execute()
    report = findings(tried, left_out, results, strict=strict)
    report.judge_calls = plan.judge_calls
    if recorded:
        report.recorded_run = recorded.run_id
        report.unchecked_tools = unchecked_tools(session.all_cases, recorded)
    # It served only to outlive a crash: junk is free, and verdicts are in the cache.
    session.runtime.store.journal(results.run_id).unlink(missing_ok=True)
    return report


def _blank(result: CaseResult, own_id: str) -> CaseResult:
    return CaseResult(
        result.name, result.file, result.line, "skipped", None, [],
        own_id, result.input_digest, result.fingerprint,
    )  # fmt: skip


def _has_setup(session: Session) -> bool:
    """With several targets and none chosen, whether any has."""
    settings, targets = session.settings, session.project.tables.targets
    if settings.agent or settings.target:
        target = session.project.target()
        return target is not None and "setup" in target.table
    return any("setup" in table for table in targets.values())
