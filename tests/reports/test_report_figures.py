import pytest
from reports.sample_results import case, results, trial

from passbar.intervals import wilson
from passbar.reports import figures
from passbar.reports.outcomes import lined_up, run_names


def test_wilson_agrees_with_its_definition():
    for bound in wilson(81, 263):
        assert abs(81 / 263 - bound) / (bound * (1 - bound) / 263) ** 0.5 == pytest.approx(1.96, abs=1e-3)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_every_case_weighs_the_same_however_many_trials_it_got():
    run = results(case("a", *["fail"] * 20), case("b", "pass"), case("c", skip_reason="later"))
    ((_, (rate,)),) = figures.pass_rates([run])[0]["groups"]
    assert (rate["share"], rate["cases"]) == (0.5, 2)
    assert (rate["low"], rate["high"]) == wilson(1, 2)


def test_the_weakest_groups_are_shown_first():
    run = results(*(case(f"c{n}", "fail" if n == 7 else "pass", tags=(f"t{n}",)) for n in range(9)))
    by_tag = figures.pass_rates([run])[1]
    assert by_tag["title"] == "By tag, lowest 5 of 9"
    assert [name for name, _ in by_tag["groups"]] == ["t7", "t0", "t1", "t2", "t3"]


def test_a_share_is_never_rounded_to_all_or_nothing():
    assert [figures.percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == [
        "0%",
        "1%",
        "50%",
        "99%",
        "100%",
    ]


def test_an_outlier_is_counted_without_stretching_the_scale():
    run = results(case("a", *(trial(ms=ms) for ms in [*range(0, 990, 10), 120_000])))
    latency = figures.histograms([run])[0]
    assert latency["edges"][-1] == "1.0s+"
    assert latency["counts"] == [[5] * 20]


def test_what_is_unknown_is_not_charted():
    assert figures.histograms([results(case("a", "error"))]) == []


def test_cases_with_the_same_content_each_keep_a_row():
    twins = results(case("basic-1", "pass", id="same"), case("basic-2", "fail", id="same"))
    assert [[side.name for side in row.sides] for row in lined_up([twins, twins])] == [
        ["basic-1", "basic-1"],
        ["basic-2", "basic-2"],
    ]


def test_runs_are_named_by_what_tells_them_apart():
    assert run_names([results(target="a"), results(target="b")]) == ["a", "b"]
    assert run_names([results()] * 2) == ["before", "now"]
    assert run_names([results()] * 3) == ["run 1", "run 2", "run 3"]
