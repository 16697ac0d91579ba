"""Compiles a case, as a file or `define_eval` gives it, to the one `Case` that the engine runs."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from msgspec import UNSET, Struct, UnsetType, structs

from passbar.cases.checks import scorers_for, several
from passbar.cases.schema import CaseSpec, Checks, TurnSpec
from passbar.errors import UsageError
from passbar.isolation.imports import Importer
from passbar.model import Case, Message, Scorer, Simulation, Turn
from passbar.scorers.custom import Custom, PythonReference


class Eval(Struct, frozen=True):
    """A case written in Python; `define_eval` makes one."""

    spec: CaseSpec
    scorers: tuple[Scorer, ...]
    threshold: float
    run: Callable[..., Any] | None
    path: str
    line: int


# While case files load, every eval that is made, so that none is left out unnoticed.
made_evals: ContextVar[list[Eval] | None] = ContextVar("made_evals", default=None)


class Compiler:
    def __init__(self, importer: Importer, always: Checks | UnsetType, threshold: float | None) -> None:
        self._importer = importer
        self._threshold = threshold
        self._always = self._scorers(always)

    def eval(self, written: Eval, default_name: str, file: str, line: int) -> Case:
        scorers = tuple(self._graded(self._resolved(scorer), written.threshold) for scorer in written.scorers)
        return self.case(written.spec, default_name, file, line, scorers, written.run)

    def case(
        self,
        spec: CaseSpec,
        default_name: str,
        file: str,
        line: int,
        scorers: tuple[Scorer, ...] = (),
        run: Callable[..., Any] | None = None,
    ) -> Case:
        last = self._scorers(spec.expect) + scorers
        always = self._scorers(spec.always) + self._always
        overall = self._scorers(spec.overall)
        turns: tuple[Turn, ...] = ()
        simulate = None
        if spec.simulate is not UNSET:
            if spec.input is not UNSET or run:
                raise UsageError("simulate cannot stand beside input or run", "keep one of them")
            simulate, overall = Simulation(*structs.astuple(spec.simulate)), last + overall
        elif isinstance(spec.input, str):
            turns = (Turn(spec.input, last),)
        elif spec.input is not UNSET:
            if run and len(spec.input) > 1:
                raise UsageError("an eval with run takes one input", "send the other turns with run_agent")
            turns = self._turns(spec.input, last)
        elif run or spec.skip_reason:
            turns = (Turn("", last),)
        else:
            raise UsageError("input is missing", 'give the message to send, as in "input": "Hello"')
        if not (last or always or overall or spec.skip_reason or any(turn.scorers for turn in turns)):
            raise UsageError(
                "the case has nothing to check", 'add a check, as in "expect": {"contains": "..."}'
            )
        return Case(
            default_name if spec.name is UNSET else spec.name,
            turns,
            file,
            line,
            named=spec.name is not UNSET,
            always=always,
            overall=overall,
            context=spec.context,
            history=tuple(Message(each.role, each.text) for each in spec.history) if spec.history else (),
            simulate=simulate,
            run=run,
            lock=spec.lock,
            tags=several(spec.tags),
            skip_reason=spec.skip_reason,
            accepts_junk=(spec.accepts_junk,) if isinstance(spec.accepts_junk, str) else spec.accepts_junk,
            critical=spec.critical,
        )

    def _turns(self, specs: Sequence[str | TurnSpec], last: tuple[Scorer, ...]) -> tuple[Turn, ...]:
        *earlier, final = (
            Turn(spec)
            if isinstance(spec, str)
            else Turn(spec.text, self._scorers(spec.expect), spec.approval)
            for spec in specs
        )
        return (*earlier, Turn(final.text, final.scorers + last, final.approval))

    def _scorers(self, checks: Checks | UnsetType) -> tuple[Scorer, ...]:
        if checks is UNSET:
            return ()
        if not (scorers := scorers_for(checks)):
            raise UsageError("a group of checks is empty", "add a check to it, or leave it out")
        return tuple(scorers if checks.python is UNSET else map(self._resolved, scorers))

    def _resolved(self, scorer: Scorer) -> Scorer:
        if not isinstance(scorer, PythonReference):
            return scorer
        found = self._importer.reference(scorer.reference)
        if isinstance(found, Scorer):
            return structs.replace(found, name=scorer.name)
        if not callable(found):
            raise UsageError(f"{scorer.reference} is neither a scorer nor a function")
        return Custom(name=scorer.name, generate_score=found)

    def _graded(self, scorer: Scorer, threshold: float) -> Scorer:
        if scorer.needs_all:
            return scorer
        chosen = next(each for each in (self._threshold, scorer.threshold, threshold) if each is not None)
        return structs.replace(scorer, threshold=float(chosen))
