"""Conversations with the real agent: set up, talk, look at the world, tear down."""

import asyncio
import inspect
import os
import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from passbar import jsondata, redaction
from passbar.agents.protocol import Agent, Opening
from passbar.engine.dialogue import Dialogue
from passbar.engine.grading import Grader
from passbar.engine.sources import Progress
from passbar.engine.transcript import expects_error
from passbar.errors import Stop, Trouble, Unreachable, UsageError
from passbar.isolation.usercode import Raised
from passbar.model import Case
from passbar.results import CaseResult, Fault, Trial
from passbar.runtime import Runtime

if TYPE_CHECKING:
    from passbar.llm.assistant import Assistant

_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_.-]+")
# Statuses that say the target is set up wrongly, and how many in a row stop the run.
_REFUSALS_AT_FIRST = {401: 1, 402: 1, 403: 3, 404: 3, 405: 3}
_REFUSALS_ONCE_WORKING = {401: 5, 402: 1}


class Hook:
    """A target's `setup` or `teardown`."""

    def __init__(self, name: str, reference: str, runtime: Runtime) -> None:
        self._name = name
        self._runtime = runtime
        self._function: Callable[..., Any] = runtime.importer.reference(reference)
        if not callable(self._function):
            raise UsageError(f"{name} {reference} is not a function")
        self._takes_context = bool(inspect.signature(self._function).parameters)

    async def __call__(self, context: dict[str, Any]) -> Any:
        call = partial(self._function, context) if self._takes_context else self._function
        try:
            with self._runtime.timers.clock("setup") as clock:
                return await self._runtime.user_code.call(call, clock)
        except Raised as raised:
            raise Trouble("setup", f"{self._name} raised {raised}") from None
        except Trouble:
            raise Trouble("setup", f"{self._name} timed out after {self._runtime.timers.limit:g}s") from None


class LiveSource:
    is_live = True

    def __init__(self, agent: Agent | None, runtime: Runtime, grader: Grader) -> None:
        self.setup: Hook | None = None
        self.teardown: Hook | None = None
        self.simulator: Assistant | None = None
        self._agent = agent
        self._runtime = runtime
        self._grader = grader
        self._starting: asyncio.Task[None] | None = None
        self._nonces = (f"{prefix}{n:x}" for prefix in [os.urandom(4).hex()] for n in count())
        self._refusals, self._most_refusals = 0, _REFUSALS_AT_FIRST

    async def talk(self, case: Case, result: CaseResult, number: int, progress: Progress) -> Trial:
        self._starting = self._starting or asyncio.create_task(self._start())
        await (self._starting if self._starting.done() else asyncio.shield(self._starting))
        conversation_id = f"eval-{_NOT_IN_AN_ID.sub('-', case.name)[:80]}-{next(self._nonces)}"
        trial = Trial("error", conversation_id, None, [], number)
        context = _copied(case.context) if case.context else {}
        has_live = any(scorer.live for scorer in case.scorers)
        if self.setup and not await self._set_up(self.setup, trial, context, keep=has_live):
            progress.talked(trial, live_done=True)
            return trial
        dialogue = Dialogue(
            self._agent, Opening(conversation_id, context, case.history), trial, self._runtime
        )
        try:
            try:
                await self._drive(case, trial, dialogue, context, progress, has_live)
            except Trouble as trouble:
                trial.error = Fault(trouble.source, trouble.message)
                trial.not_taken = isinstance(trouble, Unreachable)
            progress.talked(trial, live_done=not has_live)
            if has_live:
                vacate = None if self.setup or self.teardown else progress.vacate
                await self._grader.grade_live(case, trial, context, last=True, vacate=vacate)
        finally:
            await dialogue.close()
            torn_down = await self._tear_down(self.teardown, trial, context) if self.teardown else True
        if has_live or not torn_down:
            progress.talked(trial, live_done=True)
        return trial

    async def _start(self) -> None:
        if self._agent:
            self._runtime.on_close(self._agent.stop)
            try:
                await self._agent.start()
            except Trouble as trouble:
                raise Stop(trouble.source, f"the agent cannot be reached: {trouble}") from None

    async def _drive(
        self,
        case: Case,
        trial: Trial,
        dialogue: Dialogue,
        context: dict[str, Any],
        progress: Progress,
        has_live: bool,
    ) -> None:
        if case.run:
            from passbar.engine.own_run import OwnRun

            await OwnRun(
                case, trial, dialogue, self._runtime, lambda: progress.replied(trial.turns[-1])
            ).drive(context)
            return
        for index in range(case.simulate.max_turns if case.simulate else len(case.turns)):
            if index:
                progress.replied(trial.turns[-1])
            text = await self._simulated(case, trial) if case.simulate else case.turns[index].text
            if text is None:
                return
            if index and has_live:
                await self._grader.grade_live(case, trial, context, last=False)
            if index == len(case.turns) - 1 and not (has_live or self.setup or self.teardown):
                dialogue.opening.vacate = progress.vacate
            turn = await dialogue.turn(text, None if case.simulate else case.turns[index].approval)
            if turn.raised is None:
                self._refusals, self._most_refusals = 0, _REFUSALS_ONCE_WORKING
            elif not expects_error(case, trial, index, last=False):
                self._note_refusal(trial, turn.raised, dialogue.status)
                return

    async def _simulated(self, case: Case, trial: Trial) -> str | None:
        from passbar.engine.simulator import next_message

        assert self.simulator
        return await next_message(self.simulator, case, trial.turns)

    def _note_refusal(self, trial: Trial, error: str, status: int | None) -> None:
        # A model's SDK, inside a Python agent, reports spent quota as a 429.
        status = 402 if status == 429 and "insufficient_quota" in error else status
        if status is not None and status in self._most_refusals:
            trial.not_taken = True
            self._refusals += 1
            if self._refusals >= self._most_refusals[status]:
                raise Stop("agent", f"the agent cannot be reached: {error}")

    async def _set_up(self, setup: Hook, trial: Trial, context: dict[str, Any], *, keep: bool) -> bool:
        try:
            added = await setup(context)
        except Trouble as trouble:
            trial.error = Fault(trouble.source, trouble.message)
            return False
        if isinstance(added, dict):
            context.update(added)
            redaction.add_named(added)
            with suppress(jsondata.TooDeep):
                trial.context = jsondata.plain(added) if keep else None
        return True

    async def _tear_down(self, teardown: Hook, trial: Trial, context: dict[str, Any]) -> bool:
        try:
            await teardown(context)
        except Trouble as trouble:
            trial.error = trial.error or Fault(trouble.source, trouble.message)
            return False
        return True


def _copied(context: dict[str, Any]) -> dict[str, Any]:
    """No trial sees what another did to its context. Objects that are not JSON data are shared."""
    return {
        key: deepcopy(value) if isinstance(value, dict | list) else value for key, value in context.items()
    }
