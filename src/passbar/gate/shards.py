"""One part of a suite, and what it must tell `merge`."""

import re
from collections.abc import Sequence

from msgspec import Struct

from passbar.errors import UsageError
from passbar.gate.fixed import FixedPlan
from passbar.gate.plan import Plan
from passbar.gate.regression import RegressionPlan, Terms
from passbar.jsondata import digest
from passbar.results import CaseResult, Gate
from passbar.text import quoted

MOST_SHARDS = 10_000


class Shard(Struct, kw_only=True, rename="camel"):
    index: int
    count: int
    # Digests of what the shards of one run have in common, by a name for messages.
    shared: dict[str, str]
    # How many cases the whole run has, and where this shard's stand among them.
    total: int
    positions: list[int]
    filtered: bool
    repeat: int
    min_pass_rate: float
    strict: bool
    # With only this shard's part of the baseline.
    terms: Terms | None
    # What the run added to its plan's verdict, which the cases alone don't show.
    reasons: list[str] = []
    notes: list[str] = []

    def plan(self, *, whole_suite: bool) -> Plan:
        if self.terms is None:
            return FixedPlan(self.repeat, self.min_pass_rate, self.strict)
        return RegressionPlan(self.terms, self.min_pass_rate, self.strict, whole_suite=whole_suite)


class ShardPlan:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._plan = shard.plan(whole_suite=False)
        self._own: set[str] = set()

    def wanted(self, cases: Sequence[CaseResult]) -> list[int]:
        return self._plan.wanted(cases)

    def decide(self, cases: Sequence[CaseResult]) -> Gate:
        gate = self._plan.decide(cases)
        gate.notes.append(
            f"Shard {self._shard.index} of {self._shard.count}; `passbar merge` gives the verdict"
        )
        self._own = {*gate.reasons, *gate.notes}
        return gate

    def shard_after(self, gate: Gate) -> Shard:
        self._shard.reasons = [reason for reason in gate.reasons if reason not in self._own]
        self._shard.notes = [note for note in gate.notes if note not in self._own]
        return self._shard


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MOST_SHARDS:
        raise UsageError(
            f"--shard cannot be {quoted(text)}",
            f"write I/N, with I from 1 to N and N at most {MOST_SHARDS:,}",
        )
    return int(found[1]), int(found[2])


def shard_of(key: str, count: int) -> int:
    """By the case alone, so that adding or moving other cases never moves it."""
    return int(digest(key.encode(errors="replace")), 16) % count + 1
