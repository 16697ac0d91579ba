"""Has the suite as a whole dropped? An exact test, stratified by case, on whole rounds."""

from collections import Counter
from functools import lru_cache
from math import exp, lgamma, sqrt

from passbar.gate.tally import Tally, deals

# How many cases have each pair of tallies: before, and now.
Pairs = Counter[tuple[Tally, Tally]]

_HEAVIEST = 5
# Past this the exact sum is slow, and so many trials leave power to spare for a bound.
_EXACT_WORK = 100_000
_NEGLIGIBLE = 1e-18


def p_value(pairs: Pairs) -> float:
    """The chance of so low a weighted count of passes, were each case's trials dealt at random."""
    shortfall = variance = terms = 0.0
    for (before, now), cases in pairs.items():
        pool = before.pooled(now)
        shortfall += cases * weight(pool) * (now.trials * pool.rate - now.passes)
        variance += cases * weight(pool) ** 2 * pool.noise * before.trials * now.trials / pool.trials
        terms += cases * min(pool.passes, pool.failures, before.trials, now.trials)
    if terms * sqrt(variance) <= _EXACT_WORK:
        return _exact(tuple(pairs.items()))
    # Bernstein's inequality.
    return exp(-(shortfall**2) / (2 * (variance + _HEAVIEST * shortfall / 3))) if shortfall > 0 else 1.0


def weight(pool: Tally) -> int:
    """A failure says more in a case that seldom fails. Dealing the trials anew leaves this unchanged."""
    return min(pool.trials // max(pool.failures, 1), _HEAVIEST)


@lru_cache(maxsize=4096)
def _steps(pool: Tally, drawn: int) -> list[tuple[int, float]]:
    return [
        (weight(pool) * passes, chance)
        for passes, chance in deals(pool, drawn).items()
        if chance > _NEGLIGIBLE
    ]


@lru_cache(maxsize=16)
def _exact(pairs: tuple[tuple[tuple[Tally, Tally], int], ...]) -> float:
    """Remembered, because every wave of suspects asks again about the same rounds."""
    # `chances[i]` is the chance that dealing scores `lead + i` more than the trials really did.
    lead, chances = 0, [1.0]
    for (before, now), cases in pairs:
        pool = before.pooled(now)
        if not (pool.passes and pool.failures):
            continue
        steps = _steps(pool, now.trials)
        for _ in range(cases):
            spread = [0.0] * (len(chances) + steps[-1][0] - steps[0][0])
            for score, chance in steps:
                for index, earlier in enumerate(chances, score - steps[0][0]):
                    spread[index] += earlier * chance
            kept = [index for index, chance in enumerate(spread) if chance > _NEGLIGIBLE]
            chances = spread[kept[0] : kept[-1] + 1]
            lead += steps[0][0] + kept[0] - weight(pool) * now.passes
    # Taken from 1, so that what was left out as negligible can only raise the p-value.
    return max(0.0, 1 - sum(chances[max(0, 1 - lead) :]))


def log_odds(pairs: Pairs, drop: float) -> float:
    """How much better a fall by `drop` explains the trials than no change. It only guides buying."""
    mean = min(max(mean_rates(pairs)[0], 0.01), 0.99)
    keep = max(1 - drop / mean, 0.3)
    noise = sum(cases * before.noise for (before, _), cases in pairs.items()) / pairs.total()
    # The more alike the cases are, the more trials the suite's mean is worth as a guess at one's rate.
    likeness = min(max(noise / max(mean * (1 - mean) - noise, 1e-9), 1), 20)
    odds = 0.0
    for (before, now), cases in pairs.items():
        passes, trials = before.passes + likeness * mean, before.trials + likeness
        odds += cases * (_log_chance(now, keep * passes, trials) - _log_chance(now, passes, trials))
    return odds


def _log_chance(now: Tally, passes: float, trials: float) -> float:
    """Beta-binomial, but for the terms that don't depend on `passes`."""
    failures = trials - passes
    return lgamma(passes + now.passes) - lgamma(passes) + lgamma(failures + now.failures) - lgamma(failures)


def mean_rates(pairs: Pairs) -> tuple[float, float]:
    size = pairs.total()
    before = sum(cases * before.rate for (before, _), cases in pairs.items())
    return before / size, sum(cases * now.rate for (_, now), cases in pairs.items()) / size


def interval(pairs: Pairs) -> tuple[float, float]:
    """About 95% for the change in these cases' mean pass rate. It is for reading, and decides nothing."""
    before, now = mean_rates(pairs)
    change = now - before
    # As if one more trial had gone each way, so that a few cases that agree don't look certain.
    variance = 2 / min(min(old.trials, new.trials) for old, new in pairs) ** 2
    for (old, new), cases in pairs.items():
        within = old.noise / old.trials + new.noise / new.trials
        # One trial shows no noise of its own, so the spread between the cases stands in for it.
        variance += cases * (within if new.trials > 1 else (new.rate - old.rate - change) ** 2)
    margin = 1.96 * sqrt(variance) / pairs.total()
    return max(change - margin, -1.0), min(change + margin, 1.0)
