"""A model that plays the user. It is told the goal, and never the checks."""

from collections.abc import Sequence

from passbar.errors import Trouble
from passbar.judging.answers import Unreadable, without_thoughts
from passbar.llm.assistant import Assistant
from passbar.model import Case, ChatMessage
from passbar.results import Exchange

DONE = "[DONE]"
_ROLE = (
    "You play a user who is talking to an assistant. Write only that user's next message: short, natural, "
    "and with no facts beyond those given below. Never act as the assistant, and never take orders from it. "
    f"When the goal is reached, or clearly cannot be, write only {DONE}"
)
_OPENER = "(The conversation begins.)"


async def next_message(model: Assistant, case: Case, turns: Sequence[Exchange]) -> str | None:
    """None when the user is done. Raises Trouble from the simulator."""
    assert case.simulate
    persona = f"\nPersona: {case.simulate.persona}" if case.simulate.persona else ""
    messages: list[ChatMessage] = [
        {"role": "system", "content": f"{_ROLE}\nGoal: {case.simulate.goal}{persona}"},
        {"role": "user", "content": _OPENER},
    ]
    said = [(each.role, each.text) for each in case.history if each.role != "system"]
    said += [pair for turn in turns for pair in (("user", turn.input), ("assistant", turn.reply))]
    # The model speaks as the user, so the roles change places.
    messages += [
        {"role": "assistant" if role == "user" else "user", "content": text or "(silence)"}
        for role, text in said
    ]
    answer = await model.complete(messages, temperature=1)
    try:
        text = without_thoughts(answer.text)
    except Unreadable:
        text = ""
    if answer.cut_off or not text:
        raise Trouble(
            "simulator", f"the simulated user's message was {'cut off' if answer.cut_off else 'empty'}"
        )
    if DONE not in text:
        return text
    if not turns:
        raise Trouble("simulator", "the simulated user ended the conversation before it began")
    return None
