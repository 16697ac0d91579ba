"""Applies a case's checks to a conversation, wherever that conversation came from."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from passbar.engine.transcript import expects_error, output_at, scorers_at, whole_output
from passbar.errors import Trouble
from passbar.gate.outcomes import ROUNDING, trial_status
from passbar.model import Case, Score, Scorer
from passbar.results import Check, Exchange, Fault, Trial
from passbar.runtime import Runtime
from passbar.scorers.context import AgentRunOutput, Judge, Services

# Where checks go, the scorers that make them, what they see, and whether the turn ended in an error.
_Stage = tuple[Exchange, Sequence[Scorer], AgentRunOutput, bool]


class Grader:
    def __init__(self, runtime: Runtime, judge: Judge) -> None:
        self._runtime = runtime
        self._judge = judge

    async def grade_live(
        self,
        case: Case,
        trial: Trial,
        context: dict[str, Any],
        *,
        last: bool,
        vacate: Callable[[], None] | None = None,
    ) -> None:
        """The user's own scorers on the newest turn, while the world is still as that turn left it."""
        services = Services(self._runtime, self._judge, trial.number, vacate)
        for turn, scorers, run, cut in _stages(case, trial, max(0, len(trial.turns) - 1), ended=last):
            run.context = context
            for scorer in scorers:
                if scorer.live and not cut:
                    turn.checks.append(await _awaited(scorer, run, scorer.score(run, services)))

    async def grade(self, case: Case, trial: Trial, *, live: bool) -> None:
        """Add the remaining checks, and the outcome. `live` includes the user's own scorers."""
        services = Services(self._runtime, self._judge, trial.number)
        waiting: list[tuple[list[Check], int, Awaitable[Check]]] = []
        for turn, scorers, run, cut in _stages(case, trial, 0, ended=True):
            for scorer in scorers:
                if (cut and not scorer.forbids) or (scorer.live and not live):
                    continue
                try:
                    score = scorer.score(run, services)
                except Trouble as trouble:
                    turn.checks.append(_check(scorer, run, trouble))
                    continue
                if not isinstance(score, Score):
                    waiting.append((turn.checks, len(turn.checks), _awaited(scorer, run, score)))
                    turn.checks.append(_UNSCORED)
                else:
                    turn.checks.append(_check(scorer, run, score))
        if len(waiting) == 1:
            [(checks, position, only)] = waiting
            checks[position] = await only
        elif waiting:
            for (checks, position, _), check in zip(
                waiting, await _all([w[2] for w in waiting]), strict=True
            ):
                checks[position] = check
        _conclude(case, trial)


_UNSCORED = Check("", "error", None, 1, "not scored")


async def _all(work: list[Awaitable[Check]]) -> list[Check]:
    # Let the others finish when one stops the run: their verdicts are paid for, and get cached.
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return [outcome for outcome in outcomes if isinstance(outcome, Check)]


def _stages(case: Case, trial: Trial, first: int, *, ended: bool) -> Iterator[_Stage]:
    final = len(trial.turns) - 1
    cut = trial.error is not None
    for index in range(first, final + 1):
        turn, last = trial.turns[index], ended and index == final
        failed = turn.unanswered or (
            turn.raised is not None and not expects_error(case, trial, index, last=last)
        )
        # An eval's own `run` that failed has returned nothing to score.
        failed = failed or (last and cut and case.run is not None)
        if scorers := scorers_at(case, trial, index, last=last):
            yield turn, scorers, output_at(case, trial, index), failed
        if last and case.overall:
            yield turn, case.overall, whole_output(case, trial), cut or failed


def _conclude(case: Case, trial: Trial) -> None:
    final = len(trial.turns) - 1
    if final >= 0 and (trial.error or trial.turns[final].raised is not None):
        turn = trial.turns[final]
        raised = turn.raised is not None and not expects_error(case, trial, final, last=True)
        if raised and not trial.error:
            trial.error = Fault("agent", turn.raised or "")
        if trial.error:
            # Of a turn that broke off, only a forbidden action is known for sure.
            whole = turn.unanswered or raised or case.run is not None
            turn.checks = [c for c in turn.checks if c.forbidden or not (whole or c.overall)]
    trial.status = trial_status(trial)
    if trial.error is None and trial.status != "pass":
        faults = (Fault(check.source, check.reason or "") for check in trial.checks if check.source)
        trial.error = next(faults, None)


def ungraded(trial: Trial) -> Trial:
    """A copy of the conversation alone, without what checks made of it."""
    from_checks = [Fault(check.source, check.reason or "") for check in trial.checks if check.source]
    from_raising = [Fault("agent", turn.raised) for turn in trial.turns[-1:] if turn.raised is not None]
    is_derived = trial.error in from_checks + from_raising or (trial.error and trial.error.source == "judge")
    error = None if is_derived else trial.error
    return replace(
        trial, status="error", error=error, turns=[replace(turn, checks=[]) for turn in trial.turns]
    )


async def _awaited(scorer: Scorer, run: AgentRunOutput, score: Score | Awaitable[Score]) -> Check:
    try:
        return _check(scorer, run, score if isinstance(score, Score) else await score)
    except Trouble as trouble:
        return _check(scorer, run, trouble)


def _check(scorer: Scorer, run: AgentRunOutput, score: Score | Trouble) -> Check:
    threshold = 1 if scorer.threshold is None else scorer.threshold
    check = Check(
        scorer.name, "error", None, threshold, None, run.whole, ", ".join(scorer.tools), scorer.criterion
    )
    if isinstance(score, Trouble):
        check.reason, check.source = score.message, score.source
    elif score.value is None:
        check.status, check.reason, check.needs = "skipped", score.reason, score.needs
    else:
        check.status = "pass" if score.value >= threshold - ROUNDING else "fail"
        check.score, check.reason = score.value, score.reason
        check.forbidden = score.forbidden and check.status == "fail"
    return check
