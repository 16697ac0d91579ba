"""Checks that ask the judge."""

from collections.abc import Awaitable

from passbar.model import Score, Scorer
from passbar.scorers.context import AgentRunOutput, Services


class Verdict(Scorer, frozen=True, kw_only=True):
    criteria: str

    @property
    def criterion(self) -> str:
        return self.criteria

    def score(self, run: AgentRunOutput, services: Services) -> Awaitable[Score]:
        return services.judge.verdict(self.criteria, run, services.trial)


class Rating(Verdict, frozen=True, kw_only=True):
    rubric: str | None = None
    scale: tuple[float, float] = (0, 1)

    def score(self, run: AgentRunOutput, services: Services) -> Awaitable[Score]:
        return services.judge.rate(self.criteria, self.rubric, self.scale, run, services.trial)
