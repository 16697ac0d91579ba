"""The pure rule, against SciPy and against sums done the slow way."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from passbar.gate import suite_guard
from passbar.gate.case_guard import line_for, total_noise
from passbar.gate.rule import Rule, paired
from passbar.gate.tally import Tally, fisher

quick = settings(max_examples=60, derandomize=True, deadline=None)
tallies = st.integers(1, 30).flatmap(lambda trials: st.builds(Tally, st.integers(0, trials), st.just(trials)))
RATES = np.linspace(0.0005, 0.9995, 667)


@quick
@given(tallies, tallies)
def test_fisher_agrees_with_scipy(before, now):
    table = [[now.passes, now.failures], [before.passes, before.failures]]
    assert fisher(before, now) == pytest.approx(stats.fisher_exact(table, alternative="less").pvalue)


def scipy_p_value(pairs):
    chances, observed = np.ones(1), 0
    for before, now in pairs.elements():
        pool = before.pooled(now)
        weight = suite_guard.weight(pool)
        spread = np.zeros(weight * now.trials + 1)
        spread[::weight] = stats.hypergeom.pmf(range(now.trials + 1), pool.trials, pool.passes, now.trials)
        chances, observed = np.convolve(chances, spread), observed + weight * now.passes
    return chances[: observed + 1].sum()


@quick
@given(st.lists(st.tuples(tallies, tallies), min_size=1, max_size=12))
def test_the_suite_p_value_agrees_with_scipy(pairs):
    assert suite_guard.p_value(Counter(pairs)) == pytest.approx(scipy_p_value(Counter(pairs)), abs=1e-10)


@pytest.mark.parametrize("failures", [60, 85, 100, 120])
def test_the_bound_for_large_suites_is_above_the_exact_p_value(failures, monkeypatch):
    pairs = Counter({(Tally(8, 10), Tally(0, 1)): failures, (Tally(8, 10), Tally(1, 1)): 400 - failures})
    exact = suite_guard.p_value(pairs)
    monkeypatch.setattr(suite_guard, "_EXACT_WORK", 0)
    assert exact < suite_guard.p_value(pairs) <= 1


def crossing_chance(line):
    alive, crossed = np.ones((1, len(RATES))), np.zeros(len(RATES))
    for most in line.most_passes[1:]:
        alive = np.pad(alive * (1 - RATES), ((0, 1), (0, 0))) + np.pad(alive * RATES, ((1, 0), (0, 0)))
        crossed += alive[: most + 1].sum(axis=0)
        alive[: most + 1] = 0
    return crossed


@pytest.mark.parametrize(("trials", "max_trials"), [(3, 30), (5, 30), (10, 8), (10, 30), (30, 60), (120, 30)])
@pytest.mark.parametrize("level", [0.04, 1e-3, 4e-5])
def test_a_case_stays_within_its_share_at_every_true_rate(trials, max_trials, level):
    red = sum(
        stats.binom.pmf(passes, trials, RATES)
        * crossing_chance(line_for(Tally(passes, trials), max_trials, level))
        for passes in range(trials + 1)
    )
    used = (red / (level * RATES * (1 - RATES))).max()
    assert used <= 1
    assert used > 0.2 or not line_for(Tally(trials, trials), max_trials, level).reachable


def test_a_smaller_share_never_gives_a_higher_line():
    levels = [0.04 / 1.3**step for step in range(50)]
    for before in Tally(10, 10), Tally(8, 10), Tally(29, 30):
        for loose, strict in itertools.pairwise(line_for(before, 30, level) for level in levels):
            assert all(a >= b for a, b in zip(loose.most_passes, strict.most_passes, strict=True))


@pytest.mark.parametrize("rate", [0.3, 0.7, 0.95])
def test_noise_is_unbiased(rate):
    mean = sum(stats.binom.pmf(passes, 10, rate) * Tally(passes, 10).noise for passes in range(11))
    assert mean == pytest.approx(rate * (1 - rate))


@pytest.mark.parametrize(("rounds", "max_trials"), [(1, 1), (1, 30), (3, 30), (4, 5), (100, 1000)])
def test_the_looks_share_half_the_budget(rounds, max_trials):
    looks = Rule(0.02, 1, rounds, max_trials).looks
    assert sum(looks.values()) == pytest.approx(0.01)
    assert min(looks) == rounds
    assert max(looks) <= max_trials


def test_trials_bought_for_a_suspect_stay_out_of_the_suites_test():
    baseline = [Tally(10, 10)] * 2
    assert paired(baseline, ["FFFFFF", "P"], 1) == paired(baseline, ["F", "P"], 1)


@pytest.mark.parametrize("size", [1, 5, 100_000])
def test_nothing_is_bought_when_nothing_failed(size):
    baseline, tapes = [Tally(10, 10)] * size, ["P"] * size
    finding = Rule(0.02, total_noise(baseline)).assess(baseline, tapes)
    assert not finding.red
    assert finding.wanted(tapes) == []


def test_one_dead_case_is_found_among_100_000_flaky_ones():
    baseline = [Tally(10, 10)] + [Tally(5, 10)] * 99_999
    tapes = ["F" * 30] + ["P", "F", "P"] * 33_333
    assert Rule(0.02, total_noise(baseline)).assess(baseline, tapes).broken == [0]


@quick
@given(
    st.lists(tallies, min_size=1, max_size=8), st.sampled_from(["PF-", "F-", "-", "PPPF"]), st.integers(1, 40)
)
def test_buying_ends_within_max_trials_whatever_comes_back(baseline, marks, max_trials):
    rng = random.Random(0)
    rule = Rule(0.02, total_noise(baseline), max_trials=max_trials)
    tapes = [rng.choice(marks) for _ in baseline]
    while wanted := rule.assess(baseline, tapes).wanted(tapes):
        for index in wanted:
            tapes[index] += rng.choice(marks)
        assert max(map(len, tapes)) <= max_trials


@pytest.mark.parametrize(("size", "rounds", "keep"), [(3, 1, 0.7), (12, 4, 1), (50, 1, 0.7), (50, 2, 1)])
def test_the_interval_covers_the_true_change(size, rounds, keep):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(500):
        rates = rng.beta(2, 0.6, size)
        counts = zip(
            rng.binomial(10, rates).tolist(), rng.binomial(rounds, rates * keep).tolist(), strict=True
        )
        low, high = suite_guard.interval(Counter((Tally(a, 10), Tally(b, rounds)) for a, b in counts))
        covered += low <= rates.mean() * (keep - 1) <= high
    assert covered / 500 >= 0.92
