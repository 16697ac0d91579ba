"""Reads a trial's turns the way its case means them: what each scorer sees, and which ones apply."""

from collections.abc import Sequence
from typing import Any

from passbar.model import Case, ChatMessage, Scorer, ToolCall, Usage
from passbar.results import Exchange, Trial
from passbar.scorers.context import AgentRunOutput
from passbar.scorers.text import Raises


def scorers_at(case: Case, trial: Trial, index: int, *, last: bool) -> tuple[Scorer, ...]:
    if case.run:
        is_answer = index == 0 or not trial.turns[index].from_run
        return (case.turns[0].scorers if last else ()) + (case.always if is_answer else ())
    return case.turns[index].scorers + case.always if case.turns else case.always


def expects_error(case: Case, trial: Trial, index: int, *, last: bool) -> bool:
    scorers = scorers_at(case, trial, index, last=last) + case.overall
    return any(isinstance(scorer, Raises) for scorer in scorers)


def output_at(case: Case, trial: Trial, index: int) -> AgentRunOutput:
    turn = trial.turns[index]
    earlier = trial.turns[:index]
    # What `run` returned stands in for the agent's last answer.
    shown = earlier[:-1] if turn.from_run else earlier
    run = AgentRunOutput(
        turn.reply, None, True, turn.raised, turn.run_id, turn.ms, turn.usage,
        _messages(case, [*shown, turn]), _context(case, trial),
    )  # fmt: skip
    run.known_calls = None if turn.tool_calls is None else list(turn.tool_calls)
    run.delay_ms = turn.delay_ms
    if shown:
        run.earlier_calls = [call for each in shown for call in each.tool_calls or ()]
    return run


def whole_output(case: Case, trial: Trial) -> AgentRunOutput:
    turns = [turn for turn in trial.turns if not turn.from_run] or trial.turns
    run = AgentRunOutput(
        "\n".join(turn.reply for turn in turns),
        error=next((turn.raised for turn in turns if turn.raised), None),
        run_id=turns[-1].run_id,
        duration_ms=trial.ms,
        usage=total_usage([turn.usage for turn in turns]),
        messages=_messages(case, turns),
        context=_context(case, trial),
    )
    run.known_calls = _all_calls(
        [turn for turn in turns if turn.tool_calls is not None or not turn.unanswered]
    )
    run.delay_ms = sum(turn.delay_ms for turn in turns)
    run.whole = True
    return run


def total_usage(parts: Sequence[Usage | None]) -> Usage | None:
    known = [part for part in parts if part is not None]
    return sum(known, Usage()) if len(known) == len(parts) else None


def _all_calls(turns: Sequence[Exchange]) -> list[ToolCall] | None:
    if not turns or any(turn.tool_calls is None for turn in turns):
        return None
    return [call for turn in turns for call in turn.tool_calls or ()]


def _context(case: Case, trial: Trial) -> dict[str, Any]:
    return {**(case.context or {}), **(trial.context or {})}


def _messages(case: Case, turns: Sequence[Exchange]) -> list[ChatMessage]:
    messages = [{"role": each.role, "content": each.text} for each in case.history] if case.history else []
    for turn in turns:
        messages += ({"role": "user", "content": turn.input}, {"role": "assistant", "content": turn.reply})
    return messages
