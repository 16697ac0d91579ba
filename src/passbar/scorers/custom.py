"""Scorers that users write: a chain of up to four steps."""

import asyncio
import inspect
from collections.abc import Callable
from copy import copy
from functools import lru_cache, partial
from typing import Any

from passbar import limits
from passbar.clock import Clock
from passbar.errors import Stop, Trouble, UnknownEvidence, UsageError
from passbar.isolation.usercode import Raised
from passbar.model import Score, Scorer
from passbar.scorers.context import NEEDS_TRACES, AgentRunOutput, Services
from passbar.text import encodable, excerpt

Step = Callable[..., Any]
_REASON_PARAMETERS = ("run", "analysis", "score")


class AnalyzeContext:
    """The `ctx` of an `analyze` step."""

    def __init__(self, run: AgentRunOutput, services: Services, clock: Clock) -> None:
        self.run = run
        self._services = services
        self._clock = clock

    async def judge(self, prompt: str) -> str:
        """The configured judge's text for `prompt`."""
        return await asyncio.wrap_future(self._services.runtime.user_code.on_engine(self._ask(prompt)))

    async def _ask(self, prompt: str) -> str:
        if self._services.vacate:
            self._services.vacate()
        with self._clock.paused():
            return await self._services.judge.ask(encodable(prompt), self._services.trial)


class Custom(Scorer, frozen=True, kw_only=True):
    generate_score: Step
    preprocess: Step | None = None
    analyze: Step | None = None
    generate_reason: Step | None = None

    live = True

    def __post_init__(self) -> None:
        for step in ("generate_score", "preprocess", "analyze", "generate_reason"):
            function = getattr(self, step)
            if not callable(function) and (function is not None or step == "generate_score"):
                raise UsageError(f"{step} of the scorer {self.name} must be a function")
        if self.generate_reason:
            _reason_parameters(self.generate_reason)

    @property
    def may_judge(self) -> bool:
        return self.analyze is not None and _takes_context(self.analyze)

    async def score(self, run: AgentRunOutput, services: Services) -> Score:
        try:
            with services.runtime.timers.clock("scorer") as clock:
                return await self._chain(run, services, clock)
        except Raised as raised:
            if isinstance(raised.error, UnknownEvidence):
                return NEEDS_TRACES
            if isinstance(raised.error, Trouble | Stop):
                raise raised.error from None
            raise Trouble("scorer", f"the scorer {self.name} raised {raised}") from None

    async def _chain(self, run: AgentRunOutput, services: Services, clock: Clock) -> Score:
        call = partial(services.runtime.user_code.call, clock=clock)
        # What one scorer does to its run, the next must not see.
        run = copy(run)
        analysis: Any = run
        if self.preprocess:
            analysis = await call(partial(self.preprocess, run))
        if self.analyze:
            context = [AnalyzeContext(run, services, clock)] if self.may_judge else []
            analysis = await call(partial(self.analyze, analysis, *context))
        score = await call(partial(self.generate_score, analysis))
        score, reason = score if isinstance(score, tuple) and len(score) == 2 else (score, None)
        value = self._number(score)
        if self.generate_reason:
            known = {"run": run, "analysis": analysis, "score": value}
            wanted = {name: known[name] for name in _reason_parameters(self.generate_reason)}
            reason = await call(partial(self.generate_reason, **wanted))
        return Score(
            value, None if reason is None else encodable(excerpt(str(reason), limits.REASON_CHARACTERS))
        )

    def _number(self, score: Any) -> float:
        # __float__ also admits NumPy's numbers and booleans.
        try:
            if hasattr(score, "__float__") and not isinstance(score, str) and 0 <= float(score) <= 1:
                return float(score)
        except (TypeError, ValueError, OverflowError):
            pass
        shown = encodable(excerpt(repr(score), 60))
        raise Trouble("scorer", f"the scorer {self.name} gave {shown}, not a number from 0 to 1")


def _parameters(step: Step) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(step).parameters.values())
    except ValueError:
        # A builtin such as `int`.
        return []


@lru_cache(maxsize=1024)
def _takes_context(analyze: Step) -> bool:
    second = _parameters(analyze)[1:2]
    return any(
        p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) and (p.default is p.empty or p.name == "ctx")
        for p in second
    )


@lru_cache(maxsize=1024)
def _reason_parameters(generate_reason: Step) -> tuple[str, ...]:
    parameters = _parameters(generate_reason)
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return _REASON_PARAMETERS
    for p in parameters:
        if p.name not in _REASON_PARAMETERS and p.default is p.empty and p.kind is not p.VAR_POSITIONAL:
            raise UsageError(
                f"generate_reason cannot take {p.name}", "its parameters are run, analysis and score"
            )
    return tuple(p.name for p in parameters if p.name in _REASON_PARAMETERS)


class PythonReference(Scorer, frozen=True, kw_only=True):
    """The `python` check until it is loaded, when the scorer that it names takes its place."""

    reference: str
