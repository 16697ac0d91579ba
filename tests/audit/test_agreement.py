"""The figures, against scikit-learn and SciPy."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passbar.judging.agreement import agreement


@settings(max_examples=40)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=60))
def test_figures_and_intervals_agree_with_the_libraries(pairs):
    from scipy.stats import binomtest
    from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix

    pairs = [*pairs, (True, True), (False, True)]
    labels, verdicts = zip(*pairs, strict=True)
    found = agreement(pairs)
    assert found.kappa == pytest.approx(cohen_kappa_score(labels, verdicts))
    assert found.accuracy == pytest.approx(accuracy_score(labels, verdicts))
    assert found.intervals["kappa"][0] <= found.kappa <= found.intervals["kappa"][1]
    (right_fails, false_passes), (false_fails, right_passes) = confusion_matrix(labels, verdicts).tolist()
    for name, value, count, rest in (
        ("accuracy", found.accuracy, right_fails + right_passes, false_passes + false_fails),
        ("falsePassRate", found.false_pass_rate, false_passes, right_fails),
        ("falseFailRate", found.false_fail_rate, false_fails, right_passes),
    ):
        expected = binomtest(count, count + rest)
        assert value == pytest.approx(expected.statistic)
        assert found.intervals[name] == pytest.approx(tuple(expected.proportion_ci(method="wilson")))


def test_kappas_interval_is_close_to_a_bootstrap():
    from scipy.stats import bootstrap

    def kappa(labels, verdicts, axis):
        by_chance = labels.mean(axis) * verdicts.mean(axis) + (1 - labels.mean(axis)) * (
            1 - verdicts.mean(axis)
        )
        return ((labels == verdicts).mean(axis) - by_chance) / (1 - by_chance)

    pairs = [(True, True)] * 85 + [(True, False)] * 15 + [(False, True)] * 30 + [(False, False)] * 70
    expected = bootstrap(list(zip(*pairs, strict=True)), kappa, paired=True, rng=0).confidence_interval
    assert agreement(pairs).intervals["kappa"] == pytest.approx(tuple(expected), abs=0.02)


def test_a_few_rows_that_all_agree_leave_kappa_in_doubt():
    found = agreement([(True, True), (False, False)] * 3)
    assert found.kappa == 1 and found.intervals["kappa"][0] < 0.4
