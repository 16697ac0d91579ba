"""Checks on what a turn cost."""

from passbar.model import Score, Scorer
from passbar.scorers.context import PASSED, AgentRunOutput, Services


class MaxMs(Scorer, frozen=True, kw_only=True):
    limit: float

    def in_doubt(self, ms: int, delay_ms: int) -> bool:
        """Late, but perhaps only because other conversations blocked the event loop."""
        return ms - delay_ms <= self.limit < ms

    def score(self, run: AgentRunOutput, services: Services) -> Score:
        if run.duration_ms is None:
            return Score(None, "needs the time that the reply took", "timing")
        if self.in_doubt(run.duration_ms, run.delay_ms):
            return Score(None, f"other cases blocked the event loop for {run.delay_ms}ms", "timing")
        late = run.duration_ms > self.limit
        return Score(0, f"took {run.duration_ms}ms, over {self.limit:g}ms") if late else PASSED


class MaxTokens(Scorer, frozen=True, kw_only=True):
    limit: int

    def score(self, run: AgentRunOutput, services: Services) -> Score:
        if run.usage is None:
            return Score(None, "needs usage", "usage")
        used = run.usage.total_tokens
        return Score(0, f"used {used} tokens, over {self.limit}") if used > self.limit else PASSED
