"""Has one case broken? Fisher's test after each trial, at a cutoff that allows for all the looks.

docs/statistics.md has the proof. Only `Line.crossed` and `_risk` bear on false alarms: which trials
are bought changes the power and the cost, never the bound.
"""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from math import exp, log
from operator import add
from typing import NamedTuple

from passbar.gate.tally import FAIL, PASS, UNSCORED, Tally, Tape, fisher, log_choose

# A case is guarded alone if it has this many trials in the baseline, and passed this share of them.
FEWEST_TRIALS = 3
RELIABLE = 0.7
# These keep the sums quick: a longer baseline is scaled down, and later trials count for the suite only.
LONGEST_BASELINE = 50
LONGEST_TAPE = 100

_CUTOFFS = [2 ** (-step / 4) for step in range(4, 260)]
_CELLS = list(pairwise(step / 100 for step in range(101)))
# A suspect that passes more often than this is not worth following.
_FASTEST_PACE = 0.6


class Line(NamedTuple):
    """After t scored trials, a case with at most `most_passes[t]` passes is broken; -1 is never."""

    most_passes: tuple[int, ...]

    @property
    def reachable(self) -> bool:
        return self.most_passes[-1] >= 0

    def crossed(self, tape: Tape) -> bool:
        passes = accumulate((mark == PASS for mark in tape.replace(UNSCORED, "")), initial=0)
        return any(count <= most for count, most in zip(passes, self.most_passes, strict=False))

    def suspects(self, now: Tally) -> bool:
        """Whether a case has failed, and passes seldom enough that it may yet cross."""
        last, most = len(self.most_passes) - 1, self.most_passes[-1]
        if now.trials >= last or now.passes > most or not now.failures:
            return False
        head_start = last / 6
        return now.passes <= min(most / last, _FASTEST_PACE) * (now.trials + head_start)

    def wanted(self, tape: Tape) -> int:
        """The fewest further trials that could settle a suspect either way, so that none is wasted."""
        more = 0
        while self.suspects(Tally.of(tape + PASS * more)) and not self.crossed(tape + FAIL * more):
            more += 1
        return more


def total_noise(baseline: Iterable[Tally]) -> float:
    """What the cases' false-alarm budget is divided by: their noise, plus the most that one can have."""
    counted = [before for before in baseline if before.trials >= FEWEST_TRIALS]
    fewest = min((before.trials for before in counted), default=FEWEST_TRIALS)
    return sum(before.noise for before in counted) + fewest / (4 * (fewest - 1))


@lru_cache(maxsize=4096)
def line_for(before: Tally, max_trials: int, level: float) -> Line:
    """An unchanged case of true rate p crosses its line with a chance of at most `level` * p(1 - p)."""
    horizon = min(max_trials, LONGEST_TAPE)
    if not _guarded(before):
        return Line((-1,))
    step = bisect_left(_CUTOFFS, True, key=lambda cutoff: _risk(before.trials, horizon, cutoff) <= level)
    return _line(_scaled(before), horizon, _CUTOFFS[step]) if step < len(_CUTOFFS) else Line((-1,))


def _guarded(before: Tally) -> bool:
    return before.trials >= FEWEST_TRIALS and before.rate >= RELIABLE


def _scaled(before: Tally) -> Tally:
    trials = min(before.trials, LONGEST_BASELINE)
    return Tally(before.passes * trials // before.trials, trials)


_fisher = cache(fisher)


@cache
def _line(before: Tally, horizon: int, cutoff: float) -> Line:
    # Spend the budget where a fall short of total can be seen: on clean records, and on late looks.
    cutoff *= before.rate**10
    most_passes = [-1]
    for trials in range(1, horizon + 1):
        most = most_passes[-1]
        most_passes.append(most + (_fisher(before, Tally(most + 1, trials)) <= cutoff * trials / horizon))
    return Line(tuple(most_passes))


@cache
def _risk(baseline_trials: int, horizon: int, cutoff: float) -> float:
    """An upper bound, over every true rate p, on the chance of ever crossing divided by p(1 - p)."""
    risks = [0.0] * len(_CELLS)
    for before, chances in _baseline_chances(baseline_trials).items():
        crossings = _crossing_chances(_line(before, horizon, cutoff))
        risks = [risk + a * b for risk, a, b in zip(risks, chances, crossings, strict=True)]
    return max(risks)


@cache
def _baseline_chances(trials: int) -> dict[Tally, list[float]]:
    """For each guarded baseline, a bound in each cell on its chance divided by p."""
    terms: dict[Tally, list[list[float]]] = {}
    for before in filter(_guarded, (Tally(passes, trials) for passes in range(trials + 1))):
        peaks = _peaks(log_choose(trials, before.passes), before.passes - 1, before.failures)
        terms.setdefault(_scaled(before), []).append(peaks)
    return {before: list(map(sum, zip(*peaks, strict=True))) for before, peaks in terms.items()}


def _crossing_chances(line: Line) -> list[float]:
    """A bound in each cell on the chance of crossing `line`, divided by 1 - p."""
    chances = [0.0] * len(_CELLS)
    # The number of tapes that have not crossed yet, by their passes.
    tapes = [1] + [0] * line.most_passes[-1]
    for trials, (earlier, most) in enumerate(pairwise(line.most_passes), 1):
        tapes = list(map(add, tapes, [0, *tapes]))
        if most > earlier:
            chances = list(map(add, chances, _peaks(log(tapes[most]), most, trials - most - 1)))
            tapes[most] = 0
    return chances


def _peaks(log_ways: float, passes: int, failures: int) -> list[float]:
    """The highest value of ways * p^passes * (1 - p)^failures in each cell of p."""
    best = passes / (passes + failures or 1)
    nearest = (low if best < low else high if best > high else best for low, high in _CELLS)
    return [
        exp(log_ways + (passes and passes * log(p)) + (failures and failures * log(1 - p))) for p in nearest
    ]
