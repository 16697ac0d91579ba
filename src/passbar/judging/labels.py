"""A reply with a person's label, and all that the judge is shown of it."""

from collections.abc import Awaitable
from typing import Literal

from msgspec import Struct

from passbar.model import Score, Scorer, ToolCall
from passbar.scorers.context import AgentRunOutput, Services
from passbar.scorers.judged import Rating, Verdict
from passbar.validation import Share, Text


class Said(Struct, frozen=True):
    role: Text
    content: str


class JudgeContext(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    """The rest of a run's request to the judge, so that `calibrate` asks what `eval` asked."""

    tool_calls: list[ToolCall] | None = None
    earlier_tool_calls: list[ToolCall] = []
    error: str | None = None
    overall: bool = False
    # Of an `llm_judge`, whose score is a pass from `threshold` up.
    rubric: str | None = None
    scale: tuple[float, float] | None = None
    threshold: Share | None = None

    def __post_init__(self) -> None:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError("Expected a scale from low to high")


class Row(Struct, frozen=True, rename="camel", omit_defaults=True):
    # Empty until someone has labelled it.
    label: Literal["pass", "fail", ""]
    criterion: Text
    conversation: list[Said]
    reply: str
    judge_context: JudgeContext = JudgeContext()

    @classmethod
    def unlabelled(cls, scorer: Verdict, run: AgentRunOutput) -> "Row":
        rating = (scorer.rubric, scorer.scale, scorer.threshold) if isinstance(scorer, Rating) else ()
        context = JudgeContext(run.known_calls, list(run.earlier_calls), run.error, run.whole, *rating)
        *before, last = (Said(message["role"], message["content"]) for message in run.messages)
        return cls("", scorer.criterion, before, last.content, context)


class Rejudge(Scorer, frozen=True, kw_only=True):
    """Asks the judge about its own row, whatever turn it is given."""

    row: Row

    @property
    def criterion(self) -> str:
        return self.row.criterion

    def score(self, run: AgentRunOutput, services: Services) -> Awaitable[Score]:
        row, context = self.row, self.row.judge_context
        said = (*row.conversation, Said("assistant", row.reply))
        messages = [{"role": each.role, "content": each.content} for each in said]
        run = AgentRunOutput(row.reply, error=context.error, messages=messages)
        run.known_calls, run.earlier_calls = context.tool_calls, context.earlier_tool_calls
        run.whole = context.overall
        if context.scale:
            return services.judge.rate(row.criterion, context.rubric, context.scale, run, services.trial)
        return services.judge.verdict(row.criterion, run, services.trial)
