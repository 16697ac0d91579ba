"""Runs an eval's own `run` function in place of its turns."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from passbar.clock import Clock
from passbar.engine.dialogue import Approval, Dialogue
from passbar.engine.transcript import output_at
from passbar.errors import Disturbed, Stop, Trouble, UnknownEvidence
from passbar.isolation.usercode import Raised, UserCode
from passbar.model import Case, Reply
from passbar.replies import read_reply
from passbar.results import Exchange, Trial
from passbar.runtime import Runtime
from passbar.scorers.context import AgentRunOutput
from passbar.text import encodable


class Input(dict[str, Any]):
    """An eval's `prompt` and `history`, as keys or as attributes."""

    @property
    def prompt(self) -> str:
        return str(self["prompt"])

    @property
    def history(self) -> list[dict[str, str]]:
        return list(self["history"])


class RunContext:
    """What `run` is given: the eval's `input` and `context`, and a way to talk to the agent."""

    def __init__(
        self,
        case: Case,
        context: dict[str, Any],
        ask: Callable[[str, Approval], Any],
        user_code: UserCode,
    ) -> None:
        history = [{"role": each.role, "text": each.text} for each in case.history]
        self.input = Input(prompt=case.turns[0].text, history=history)
        self.context = context
        self._ask = ask
        self._user_code = user_code

    def run_agent(self, prompt: str | Input | None = None, approval: Approval = None) -> Any:
        """The next turn of one conversation, as an AgentRunOutput. In an async `run`, await it."""
        text = self.input.prompt if prompt is None or prompt is self.input else prompt
        if not isinstance(text, str):
            raise TypeError(f"run_agent takes text, not {type(text).__name__}")
        answer = self._user_code.on_engine(self._ask(encodable(text), approval))
        try:
            return asyncio.wrap_future(answer, loop=asyncio.get_running_loop())
        except RuntimeError:
            return answer.result()


class OwnRun:
    def __init__(
        self, case: Case, trial: Trial, dialogue: Dialogue, runtime: Runtime, after_turn: Callable[[], None]
    ) -> None:
        self._case, self._trial, self._dialogue, self._runtime = case, trial, dialogue, runtime
        self._after_turn = after_turn
        self._in_order = asyncio.Lock()
        self._turns: set[asyncio.Task[Any]] = set()
        # What `run` may not handle, however it catches exceptions.
        self._fatal: Exception | None = None
        self._last: tuple[AgentRunOutput, Exchange] | None = None

    async def drive(self, context: dict[str, Any]) -> None:
        run, user_code = self._case.run, self._runtime.user_code
        assert run
        try:
            with self._runtime.timers.clock("scorer") as clock:
                given = RunContext(self._case, context, partial(self._ask, clock), user_code)
                returned = await user_code.call(partial(run, given), clock)
        except Raised as raised:
            if isinstance(raised.error, UnknownEvidence):
                raise Trouble("scorer", f"run read tool calls, but {raised.error}") from None
            raise self._fatal or Trouble("scorer", f"run raised {raised}") from None
        finally:
            self._fatal, fatal = Trouble("scorer", "run has ended"), self._fatal
            for task in self._turns:
                task.cancel()
        if fatal:
            raise fatal
        self._keep(returned)

    async def _ask(self, clock: Clock, text: str, approval: Approval) -> AgentRunOutput:
        if self._fatal:
            raise self._fatal
        task = asyncio.current_task()
        assert task
        self._turns.add(task)
        with clock.paused():
            async with self._in_order:
                try:
                    turn = await self._dialogue.turn(text, approval)
                except Trouble as trouble:
                    if trouble.source != "agent":
                        self._fatal = trouble
                        raise
                    turn = self._trial.turns[-1]
                    turn.raised = trouble.message
                except (Stop, Disturbed) as fatal:
                    self._fatal = fatal
                    raise
        self._after_turn()
        self._last = output_at(self._case, self._trial, len(self._trial.turns) - 1), turn
        return self._last[0]

    def _keep(self, returned: Any) -> None:
        if isinstance(returned, asyncio.Future):
            returned.get_loop().call_soon_threadsafe(returned.add_done_callback, _ignore)
            raise Trouble("scorer", "run did not await run_agent")
        if not isinstance(returned, AgentRunOutput):
            returned = _as_output(returned)
        try:
            reply = read_reply(Reply(returned.text, returned.known_calls, returned.usage, returned.run_id))
        except Trouble as trouble:
            raise Trouble("scorer", f"run returned what cannot be scored: {trouble}") from None
        error = returned.error and encodable(str(returned.error))
        output, turn = self._last or (None, None)
        if (
            turn
            and returned is output
            and (reply.text, reply.tool_calls, error) == (turn.reply, turn.tool_calls, turn.raised)
        ):
            if turn.unanswered:
                raise Trouble("agent", turn.raised or "")
            return
        ms = self._trial.ms if returned.duration_ms is None else round(returned.duration_ms)
        text = turn.input if turn else self._case.turns[0].text
        self._trial.turns.append(
            Exchange(
                text, reply.text, reply.run_id, ms, reply.tool_calls, [], reply.usage, error, from_run=True
            )
        )


def _ignore(future: "asyncio.Future[Any]") -> None:
    """Looking at its outcome keeps asyncio from logging it."""
    if not future.cancelled():
        future.exception()


def _as_output(returned: Any) -> AgentRunOutput:
    if isinstance(returned, dict) and "text" in returned:
        fields = {key: returned[key] for key in ("ok", "error", "duration_ms") if key in returned}
        returned = returned | {"error": None}
    else:
        fields = {}
    try:
        reply = read_reply(returned)
    except Trouble:
        kind = type(returned).__name__
        raise Trouble("scorer", f"run returned {kind}; return what run_agent gave, or text") from None
    return AgentRunOutput(reply.text, reply.tool_calls, run_id=reply.run_id, usage=reply.usage, **fields)
