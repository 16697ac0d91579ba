"""The rule's promises, by seeded simulation. bench/gate_rates.py measures the same with more worlds."""

import runpy
from pathlib import Path

import pytest

measure = runpy.run_path(str(Path(__file__).parents[2] / "bench/gate_rates.py"))["measure"]


@pytest.mark.parametrize("worlds", [100, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("profile", ["airline", "cruxeval", "mature"])
def test_the_goals_are_met(profile, worlds):
    figures = measure(profile, worlds, ("unchanged", "one broken", "15 points down"))
    false_alarms, calls = figures["unchanged"]
    assert false_alarms <= 0.02
    assert calls <= 1.5
    assert figures["one broken"][0] >= 0.98
    assert figures["15 points down"][0] >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("baseline_trials", [5, 30])
@pytest.mark.parametrize("rate", [0.5, 0.7, 0.9])
@pytest.mark.parametrize(("size", "worlds"), [(1, 1000), (5, 1000), (1000, 200)])
def test_false_alarms_are_rare_whatever_the_true_rates(size, worlds, rate, baseline_trials):
    assert measure(f"{size},{rate}", worlds, ("unchanged",), baseline_trials)["unchanged"][0] <= 0.02


def test_a_small_suite_gets_more_rounds_and_finds_smaller_changes():
    figures = measure("12,4,0.2", 150, ("one halved", "15 points down"))
    assert figures["one halved"][0] >= 0.35
    assert figures["15 points down"][0] >= 0.8


def test_max_trials_buys_power():
    caught = [
        measure("12,4,0.2", 150, ("one halved",), max_trials=most)["one halved"][0] for most in (8, 30, 90)
    ]
    assert caught[0] < caught[1] < caught[2]
