"""Counts of passes, and how they would fall by chance."""

from math import exp, lgamma
from typing import NamedTuple

# A case's trials in order, one letter each.
Tape = str
PASS, FAIL, UNSCORED = "P", "F", "-"


class Tally(NamedTuple):
    passes: int
    trials: int

    @classmethod
    def of(cls, tape: Tape) -> "Tally":
        return cls(tape.count(PASS), len(tape) - tape.count(UNSCORED))

    @property
    def failures(self) -> int:
        return self.trials - self.passes

    @property
    def rate(self) -> float:
        return self.passes / self.trials

    @property
    def noise(self) -> float:
        """An unbiased estimate of p(1 - p), the variance of one trial. It takes two trials."""
        return self.passes * self.failures / (self.trials * max(self.trials - 1, 1))

    def pooled(self, other: "Tally") -> "Tally":
        return Tally(self.passes + other.passes, self.trials + other.trials)

    def __str__(self) -> str:
        return f"{self.passes}/{self.trials}"


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def deals(pool: Tally, drawn: int) -> dict[int, float]:
    """The chance of each number of passes among `drawn` trials dealt at random from `pool`."""
    hands = log_choose(pool.trials, drawn)
    return {
        passes: exp(log_choose(pool.passes, passes) + log_choose(pool.failures, drawn - passes) - hands)
        for passes in range(max(0, drawn - pool.failures), min(drawn, pool.passes) + 1)
    }


def fisher(before: Tally, now: Tally) -> float:
    """Fisher's exact p-value for `now` being lower than `before`."""
    return sum(
        chance for passes, chance in deals(before.pooled(now), now.trials).items() if passes <= now.passes
    )
