"""Counts calls and tokens, and holds a run to its budgets."""

from passbar.errors import Stop
from passbar.model import Source, Usage
from passbar.results import Spend

UNMETERED = "--budget-tokens cannot be kept"


class Meter:
    def __init__(self, budget_calls: int | None = None, budget_tokens: int | None = None) -> None:
        self.spend: dict[Source, Spend] = {}
        self._budget_calls = budget_calls
        self._budget_tokens = budget_tokens
        self.calls = 0
        self.tokens = 0
        # Set once a call turns out to report no usage, under a budget of tokens.
        self.refusal: Stop | None = None

    def has_room(self, calls: int) -> bool:
        return self._budget_calls is None or self.calls + calls <= self._budget_calls

    def check(self, calls: int) -> None:
        """Raise Stop unless that many more calls fit the budgets."""
        if not self.has_room(calls):
            raise Stop("harness", f"--budget-calls {self._budget_calls} has no room for more")
        if self._budget_tokens is not None:
            if self.refusal:
                raise self.refusal
            if self.tokens >= self._budget_tokens:
                raise Stop("harness", f"--budget-tokens {self._budget_tokens} is spent")

    def begin_call(self, source: Source) -> None:
        """Before each paid call. Raises Stop when the budget has no room for it."""
        self.check(1)
        self.count_call(source)

    def count_call(self, source: Source) -> None:
        self.calls += 1
        self._of(source).calls += 1

    def end_call(self, source: Source, usage: Usage | None) -> None:
        """After each answered call."""
        if usage is None:
            if self._budget_tokens is not None:
                self.refusal = Stop("harness", f"{UNMETERED}: the {source} reports no usage")
            return
        self.tokens += usage.total_tokens
        spend = self._of(source)
        spend.tokens = spend.tokens + usage if spend.tokens else usage

    def cache_hit(self, source: Source) -> None:
        self._of(source).cached += 1

    def _of(self, source: Source) -> Spend:
        return self.spend.get(source) or self.spend.setdefault(source, Spend(0, None))
