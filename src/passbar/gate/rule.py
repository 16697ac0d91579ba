"""The regression rule: from a baseline's counts and the trials so far, a verdict or the trials to buy."""

from collections import Counter
from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

from msgspec import Struct

from passbar.gate import case_guard, suite_guard
from passbar.gate.tally import FAIL, UNSCORED, Tally, Tape

DEFAULT_MAX_TRIALS = 30
SHARD_ROUNDS = 3

# The part of the false-alarm budget that goes to single cases; the rest is the suite's.
_CASES_SHARE = 0.5
_MOST_LOOKS = 5
# At the default `max_trials`: the drop that further rounds are bought to find, and the odds of it that
# make one more call for each case worth while. A small suite's calls are cheap, so it asks for less.
_DROP = 0.15
_ODDS = 0.18
_SMALL_SUITE = (20, 50)
# No round is bought above this p-value, which is 1 when nothing failed.
_NO_SIGN = 0.9


class Finding(NamedTuple):
    """Cases are given by position."""

    broken: list[int]
    # Further trials for each case that is neither broken nor cleared; 0 once it has had `max_trials`.
    suspects: dict[int, int]
    dropped: bool
    # The whole rounds that the suite's test last looked at, and those that it wants, if more.
    rounds: int
    rounds_wanted: int

    @property
    def red(self) -> bool:
        return self.dropped or bool(self.broken)

    def wanted(self, tapes: Sequence[Tape]) -> list[int]:
        """Suspects go first: they are cheap, and a verdict that names a case is the more useful."""
        if self.red:
            return []
        suspects = [index for index, more in self.suspects.items() for _ in range(more)]
        if suspects or self.rounds_wanted == self.rounds:
            return suspects
        return [index for index, tape in enumerate(tapes) for _ in range(self.rounds_wanted - len(tape))]


class Rule(Struct, frozen=True, rename="camel"):
    false_alarm: float
    # `total_noise` of the whole baseline, so that a case has the same line in any shard or selection.
    noise: float
    rounds: int = 1
    max_trials: int = DEFAULT_MAX_TRIALS
    # No further rounds can be bought, so the suite's whole budget goes on one look.
    one_look: bool = False

    def line(self, before: Tally) -> case_guard.Line:
        return case_guard.line_for(before, self.max_trials, self.false_alarm * _CASES_SHARE / self.noise)

    @property
    def looks(self) -> dict[int, float]:
        """The rounds after which the suite is tested, each with its part of the budget."""
        doubled = (self.rounds * 2**step for step in range(1 if self.one_look else _MOST_LOOKS))
        looks = sorted({min(rounds, self.max_trials) for rounds in doubled})
        return {rounds: self.false_alarm * (1 - _CASES_SHARE) * rounds / sum(looks) for rounds in looks}

    def assess(self, baseline: Sequence[Tally], tapes: Sequence[Tape], *, suite: bool = True) -> Finding:
        """Without `suite`, as in a shard, only cases are tested. With it, each tape has `rounds` trials."""
        broken, suspects = self._test_cases(baseline, tapes)
        if not suite:
            return Finding(broken, suspects, False, self.rounds, self.rounds)
        if broken:
            # Red already. What is left to say is whether the other cases fell too.
            others = sorted(set(range(len(tapes))) - set(broken))
            baseline, tapes = [baseline[index] for index in others], [tapes[index] for index in others]
        return Finding(broken, suspects, *self._test_suite(baseline, tapes))

    def _test_cases(
        self, baseline: Sequence[Tally], tapes: Sequence[Tape]
    ) -> tuple[list[int], dict[int, int]]:
        alike: dict[tuple[Tally, Tape], list[int]] = {}
        for index, tape in enumerate(tapes):
            if FAIL in tape:
                alike.setdefault((baseline[index], tape), []).append(index)
        broken: list[int] = []
        suspects: dict[int, int] = {}
        for (before, tape), indexes in alike.items():
            line = self.line(before)
            if line.crossed(tape):
                broken += indexes
            elif more := line.wanted(tape):
                suspects |= dict.fromkeys(indexes, max(0, min(more, self.max_trials - len(tape))))
        return sorted(broken), suspects

    def _test_suite(self, baseline: Sequence[Tally], tapes: Sequence[Tape]) -> tuple[bool, int, int]:
        looks, whole = self.looks, min(map(len, tapes), default=0)
        for rounds, following in zip(looks, [*list(looks)[1:], None], strict=True):
            pairs = paired(baseline, tapes, rounds)
            if not pairs:
                return False, rounds, rounds
            p_value = suite_guard.p_value(pairs)
            before, now = suite_guard.mean_rates(pairs)
            if p_value <= looks[rounds] and now < before:
                return True, rounds, rounds
            if following and following > whole:
                is_open = p_value <= _NO_SIGN and self._worth(following - rounds, pairs)
                return False, rounds, following if is_open else rounds
        return False, rounds, rounds

    def _worth(self, more_rounds: int, pairs: suite_guard.Pairs) -> bool:
        effort = max(self.max_trials / DEFAULT_MAX_TRIALS, 1)
        fewest, most = _SMALL_SUITE
        price = _ODDS * more_rounds * min(max(pairs.total(), fewest), most) / most
        return suite_guard.log_odds(pairs, _DROP / sqrt(effort)) > log(price / effort)


def paired(baseline: Sequence[Tally], tapes: Sequence[Tape], rounds: int) -> suite_guard.Pairs:
    """Each case's first `rounds` trials. Later ones were bought for suspects, and would bias the mean."""
    # Where none of them was scored, the retry that was stands in.
    starts = [tape[:rounds].strip(UNSCORED) or tape.lstrip(UNSCORED)[:1] for tape in tapes]
    pairs: suite_guard.Pairs = Counter()
    for (before, tape), cases in Counter(zip(baseline, starts, strict=True)).items():
        if (now := Tally.of(tape)).trials:
            pairs[before, now] += cases
    return pairs
