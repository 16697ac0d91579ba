from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st
from junitparser import JUnitXml
from reports.sample_results import HOSTILE, against_baseline, case, everywhere, results

from passbar.reports import junit


def read(*runs):
    """The suite and each test's outcome, as an independent parser sees them."""
    (suite,) = JUnitXml.fromstring(junit.render(runs).encode())
    return suite, {test.name: [type(result).__name__ for result in test.result] for test in suite}


def test_each_outcome_has_its_element_and_the_totals_agree():
    suite, outcomes = read(
        results(
            case("a", "pass"), case("b", "pass", "fail"), case("c", "error"), case("d", skip_reason="later")
        )
    )
    assert outcomes == {"a": [], "b": ["Failure"], "c": ["Error"], "d": ["Skipped"]}
    assert (suite.tests, suite.failures, suite.errors, suite.skipped, suite.time) == (4, 1, 1, 1, 0.3)


def test_a_failure_has_its_reason_and_reply_in_the_text_that_gitlab_shows():
    report = junit.render([results(case("a", "fail", file="evals/v1.2/shop.eval.py", line=7))])
    test = ElementTree.fromstring(report).find(".//testcase")
    assert test.get("classname") == "evals.v1_2.shop_eval"
    assert (test.get("file"), test.get("line")) == ("evals/v1.2/shop.eval.py", "7")
    assert 'missing "free"' in test[0].get("message")
    assert 'missing "free"' in test[0].text
    assert "agent: Hello" in test[0].text


def test_noise_and_known_failures_are_neither_failed_nor_passed():
    assert read(against_baseline())[1] == {"steady": [], "flaky": ["Skipped"], "hard": ["Skipped"]}


def test_a_red_gate_with_no_red_case_is_a_failure():
    suite, outcomes = read(against_baseline(["the suite dropped"]))
    assert (suite.failures, outcomes["gate"]) == (1, ["Failure"])
    assert list(suite)[-1].result[0].message == "the suite dropped"


def test_an_unfinished_case_is_not_passed():
    run = results(case("a", "pass", status="error", unfinished=True), reasons=["stopped"])
    assert read(run)[1] == {"a": ["Skipped"], "gate": ["Failure"]}


def test_an_empty_run_still_has_a_test():
    assert read(results())[1] == {"gate": []}


def test_only_the_last_run_counts():
    assert read(results(case("a", "fail")), results(case("a", "pass")))[1] == {"a": []}


@given(st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("\ud800\ufffe\uffff\u2028😀")))
@example(HOSTILE)
def test_any_text_leaves_the_xml_well_formed_and_its_shape_alone(text):
    root = ElementTree.fromstring(junit.render(everywhere(text)).encode())
    assert [[child.tag for child in test] for test in root.iter("testcase")] == [
        ["failure"],
        ["error"],
        ["skipped"],
    ]
