"""`passbar eval --baseline`, through the real command."""

import pytest
from support.scripted import BASELINE, Scripted, case, numbered, reasons

# It cannot score a reply that ends in a question mark: trouble that is not the agent's.
FRAGILE = """
def check(run):
    if run.text.endswith("?"):
        raise OSError("no database")
    return run.text == "right"
"""


def test_an_unchanged_agent_costs_one_call_a_case(project):
    suite = Scripted(project, *numbered(4))
    suite.record(c3="F")
    done = suite.gate(c3="F")
    assert done.code == 0
    assert set(suite.calls.values()) == {1}
    assert done.cases["c3"]["standing"] == "known"


def test_a_broken_case_is_named_and_no_other_is_rerun(project):
    suite = Scripted(project, *numbered(4))
    suite.record()
    done = suite.gate(c1="F")
    assert reasons(done) == "c1 broke: 10/10 before, 0/4 now"
    assert done.data["gate"]["regressed"] == ["c1"]
    assert done.data["gate"]["baseline"]["extraTrials"] == 3
    assert suite.calls == {"c0": 1, "c1": 4, "c2": 1, "c3": 1}
    assert suite.gate("--no-fail", c1="F").code == 0


def test_noise_is_green_in_plain_words_and_does_not_look_red(project):
    suite = Scripted(project, *numbered(60))
    suite.record(c2="F", c3="PFPFPFPFPF")
    done = suite.run("eval", "--baseline", BASELINE, c1="FP")
    assert done.code == 0
    assert "✗" not in done.out and "failed" not in done.out
    assert "Put down to noise: c1 (10/10 before, " in done.out
    assert "Improved: c2 (0/10 before, 1/1 now)" in done.out
    assert "guarded only as part of the suite: c3" in done.out
    assert "95% interval" in done.out and "extra trials" in done.out
    assert suite.calls["c0"] == 1


def test_an_agent_that_crashes_on_half_its_calls_is_red_after_one_round(project):
    suite = Scripted(project, *numbered(20))
    suite.record()
    done = suite.gate(**{f"c{number}": "XP" for number in range(1, 20, 2)})
    assert "the suite dropped: 100.0% before, 50.0% now" in reasons(done)
    assert set(suite.calls.values()) == {1}


def test_the_agents_errors_are_failures_in_the_baseline_too(project):
    suite = Scripted(project, *numbered(3))
    suite.record(c0="PXXP")
    assert (suite.entries["c0"]["passes"], suite.entries["c0"]["trials"]) == (8, 10)
    assert suite.gate(c1="X").data["gate"]["regressed"] == ["c1"]


def test_new_changed_and_critical_cases_must_pass_and_then_nothing_is_bought(project):
    suite = Scripted(project, case("same"), case("edited"), case("vital", critical=True))
    recorded = suite.record(edited="F", vital="PFP")
    assert "critical, but flaky" in recorded.data["warnings"][0]
    edited = case("edited", expect={"contains": "righ"})
    project.cases(case("same"), edited, case("vital", critical=True), case("added"))
    done = suite.gate(every="FP")
    assert reasons(done).splitlines() == [
        "edited is changed and must pass, but passed 0/1",
        "vital is critical and must pass, but passed 0/1",
        "added is new and must pass, but passed 0/1",
    ]
    assert set(suite.calls.values()) == {1}
    assert done.cases["same"]["standingReason"].startswith("not followed up")
    passing = suite.gate()
    assert passing.code == 0
    assert "`passbar baseline --update`: edited, added" in passing.err


def test_a_forbidden_action_is_red_unless_the_baseline_saw_that_check_fail(project):
    guarded = case("a", expect={"noTool": "delete"}, always={"toolCalls": {"only": ["refund"]}})
    suite = Scripted(project, guarded, case("b"))
    assert "forbidden action" in suite.record(a="PDP").data["warnings"][0]
    assert suite.gate(a="DP").code == 0
    assert "a took a forbidden action (toolCalls" in reasons(suite.gate(a="RP"))


def test_a_check_that_is_newly_skipped_is_red_and_one_that_always_was_is_not(project):
    suite = Scripted(
        project,
        case("a", expect={"contains": "right", "noTool": "delete"}),
        case("b", expect={"maxTokens": 9}),
    )
    suite.record()
    assert suite.gate().statuses == {"a": "pass", "b": "skipped"}
    assert suite.calls == {"a": 1, "b": 1}
    assert reasons(suite.gate(every="U")) == "a skipped a check that ran in the baseline (noTool delete)"
    assert "--strict" in reasons(suite.gate("--strict"))


def test_a_check_that_never_ran_is_told_from_one_of_the_same_name_and_need_not_have_been_reached(project):
    turns = [{"text": text, "expect": {"noTool": "delete"}} for text in ("a", "later")]
    suite = Scripted(project, case("a", input=turns), case("b", expect={"contains": "right", "maxTokens": 9}))
    project.write("agent.py", project.read("agent.py") + "REPLIES['P'] = 'right'\n")
    suite.record(a="R", b="X")
    assert [each.get("standing") for each in suite.gate(a="R").cases.values()] == ["steady", "improved"]
    assert "a skipped a check that ran" in reasons(suite.gate(later="R"))


def test_a_failed_check_counts_though_a_scorer_raised_on_the_same_reply(project):
    project.write("checks.py", "def check(run):\n    return 1 / (run.text == 'right')")
    expect = {"contains": "right", "python": "checks.py:check"}
    suite = Scripted(project, *(each | {"expect": expect} for each in numbered(12)))
    suite.record()
    assert "the suite dropped" in reasons(suite.gate(**{f"c{number}": "FP" for number in range(6)}))


def test_anothers_error_is_no_evidence_and_is_retried_within_bounds(project):
    project.write("checks.py", FRAGILE)
    suite = Scripted(project, case("a", expect={"python": "checks.py:check"}), *numbered(2))
    suite.record()
    retried = suite.gate(a="?P")
    assert (retried.code, retried.statuses["a"], suite.calls["a"], suite.calls["c0"]) == (0, "pass", 2, 1)
    assert reasons(suite.gate(a="?")) == "a has no scored trial"
    assert suite.calls["a"] == 3
    assert "a may have broken (10/10 before, 0/1 now)" in reasons(suite.gate("--max-trials", 8, a="F?"))
    assert suite.calls["a"] == 8


def test_a_case_that_is_gone_or_newly_skipped_is_red_unless_the_run_is_filtered(project):
    suite = Scripted(project, *numbered(3))
    suite.record()
    project.cases(case("c0"), case("c1", skipReason="later"))
    assert "now gone or skipped: c1, c2; if that is meant, run `passbar baseline --update`" in reasons(
        suite.gate()
    )
    assert suite.gate("c0").code == 0
    assert suite.record("--update").data["dropped"] == ["c1", "c2"]
    assert suite.gate().code == 0


def test_a_thin_baseline_is_refused_with_the_command_that_mends_it(project):
    suite = Scripted(project, *numbered(3))
    assert "too thin" in suite.record("--repeat", 2).data["warnings"][0]
    done = suite.gate()
    assert (done.code, suite.calls) == (2, {})
    assert "`passbar baseline --repeat 10`" in done.err
    suite.record("--repeat", 10)
    assert "pass --max-trials 30" in suite.gate("--max-trials", 1).err
    assert "is below --repeat" in suite.gate("--max-trials", 5, "--repeat", 6).err


def test_a_stopped_run_is_red_and_resumes_along_the_same_path(project):
    suite = Scripted(project, *numbered(3))
    suite.record()
    assert "unfinished" in reasons(suite.gate("--budget-calls", 4, c1="F"))
    resumed = suite.run("eval", "--json", "--resume", c1="F")
    assert reasons(resumed) == "c1 broke: 10/10 before, 0/4 now"
    assert suite.calls == {"c1": 2}


def test_rescore_gives_the_same_verdict_and_never_clears_a_case_without_trials(project):
    suite = Scripted(project, *numbered(3))
    suite.record()
    for script, code in ("F", 1), ("FP", 0):
        assert suite.gate(c1=script).code == code
        assert suite.run("rescore", "--baseline", BASELINE).code == code
    suite.run("eval", c1="F")
    assert "c1 may have broken" in reasons(suite.run("rescore", "--json", "--baseline", BASELINE))


def test_rescore_tests_the_suite_on_the_rounds_that_the_run_had(project):
    suite = Scripted(project, *numbered(12))
    suite.record()
    dropped = reasons(suite.gate("--repeat", 3, every="PPF"))
    assert reasons(suite.run("rescore", "--json", "--baseline", BASELINE)) == dropped


@pytest.mark.parametrize("flag", ["--max-trials=9", "--false-alarm=0.1"])
def test_the_rules_flags_need_a_baseline(project, flag):
    done = Scripted(project, case("a")).run("eval", flag)
    assert done.code == 2
    assert "add --baseline" in done.err
