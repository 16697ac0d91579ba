"""Drafts a case from a conversation that happened: the same messages, expecting the same deeds."""

from collections.abc import Sequence
from typing import Any

from passbar.errors import UsageError
from passbar.model import Message, ToolCall
from passbar.recorded.recording import Recording
from passbar.results import Exchange
from passbar.text import plural


def draft_case(recording: Recording, name: str, turn_number: int | None = None) -> dict[str, Any]:
    """With `turn_number`, that turn alone is sent, and the earlier ones are its history."""
    turns, history = recording.turns, []
    if turn_number is not None:
        if not 1 <= turn_number <= len(turns):
            raise UsageError(f"--turn cannot be {turn_number}: it has {plural(len(turns), 'turn')}")
        # The agent under test has a system prompt of its own.
        history = [each for each in recording.history if each.role != "system"]
        for turn in turns[: turn_number - 1]:
            history += (Message("user", turn.input), Message("assistant", turn.reply))
        turns = [turns[turn_number - 1]]
    if not turns or not all(turn.input.strip() for turn in turns):
        hint = "a trace holds it only if its instrumentation records content"
        raise UsageError(f"{recording.name} lacks the text of a user's message, or any answer", hint)
    inputs = list(map(_turn, turns))
    case: dict[str, Any] = {"name": name}
    if recording.context:
        case["context"] = recording.context
    if said := [{"role": each.role, "text": each.text} for each in history if each.text.strip()]:
        case["history"] = said
    case["input"] = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], str) else inputs
    if not any("expect" in each for each in inputs if isinstance(each, dict)):
        case |= _without_calls(turns[-1])
    return case


def _turn(turn: Exchange) -> str | dict[str, Any]:
    calls = turn.tool_calls or []
    keys: dict[str, Any] = {}
    if asked := [call for call in calls if call.approval in ("approved", "rejected")]:
        keys["approval"] = "approve" if asked[0].ran else "reject"
    if expected := _expected(calls):
        keys["expect"] = {"toolCalls": expected}
    return {"text": turn.input, **keys} if keys else turn.input


def _expected(calls: Sequence[ToolCall]) -> list[dict[str, Any]]:
    return [
        {"name": call.name}
        | ({"args": _literal(call.arguments)} if call.arguments and isinstance(call.arguments, dict) else {})
        for call in calls
        if call.ran and not call.error
    ]


def _literal(value: Any) -> Any:
    """A recorded key with a $ is data, not an operator."""
    if isinstance(value, dict):
        if any(key.startswith("$") for key in value):
            return {"$exact": value}
        return {key: _literal(item) for key, item in value.items()}
    return list(map(_literal, value)) if isinstance(value, list) else value


def _without_calls(last: Exchange) -> dict[str, Any]:
    if last.reply.strip():
        return {"expect": {"equals": last.reply}}
    return {"skipReason": "no reply was recorded: write what to expect, then remove this"}
