"""`passbar report`, and the reports of real runs."""

import json
from xml.etree import ElementTree

import pytest
from reports.sample_results import HOSTILE

ALL_REPORTS = ("--junit", "junit.xml", "--markdown", "report.md", "--html", "report.html")
PARKING = {"name": "parking", "input": "Where can I park?", "expect": {"contains": "free"}}


def answering(project, text):
    project.write("reply.txt", text.encode())
    project.agent('def reply(text):\n    return open("reply.txt", encoding="utf-8", newline="").read()\n')


def junit_outcomes(project):
    tests = ElementTree.fromstring(project.read("junit.xml")).iter("testcase")
    return {test.get("name"): [detail.tag for detail in test] for test in tests}


@pytest.fixture
def red_run(project):
    project.cases(PARKING)
    answering(project, "Use the garage.")
    assert project.run("eval", "--out", "old.json", *ALL_REPORTS).code == 1
    return project


def test_saved_results_give_the_same_reports_as_the_run(red_run):
    from_eval = {name: red_run.read(name) for name in ALL_REPORTS[1::2]}
    done = red_run.run("report", "old.json", "--json", *(word.replace(".", "2.") for word in ALL_REPORTS))
    assert (done.code, done.data["gate"]["passed"]) == (0, False)
    assert done.data["written"]["html"] == "report2.html"
    assert {name: red_run.read(name.replace(".", "2.")) for name in from_eval} == from_eval
    assert red_run.run("report", "old.json").out == red_run.run("report").out == from_eval["report.md"]


def test_several_runs_are_side_by_side(red_run):
    answering(red_run, "It is free.")
    red_run.write("new.json", red_run.eval("--compare", "old.json", "--markdown", "compared.md").out)
    row = "<br>`Use the garage.` | ✅ passed"
    for report, names in [
        (red_run.read("compared.md"), "| `before` | `now` |"),
        (red_run.run("report", "old.json", "new.json").out, "| `old` | `new` |"),
    ]:
        for text in "gate passed", "fixed: parking", names, row:
            assert text in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.json"], "missing.json: cannot be read"),
        (["passbar.toml"], "passbar.toml: is not a results file"),
        (["old.json", "--html", "./old.json"], "would overwrite the results"),
        (["old.json", "--html", "a", "--junit", "a"], "name the same file"),
        (["old.json", "--html", "evals"], "is a folder"),
    ],
)
def test_bad_arguments(red_run, arguments, message):
    done = red_run.run("report", *arguments)
    assert done.code == 2
    assert message in done.err
    assert json.loads(red_run.read("old.json"))["cases"]


def test_a_stopped_run_fails_once_and_passes_nothing_unchecked(project):
    project.cases(PARKING, PARKING | {"name": "second"})
    answering(project, "It is free.")
    assert project.run("eval", "--budget-calls", 1, "--concurrency", 1, *ALL_REPORTS).code == 1
    assert junit_outcomes(project) == {"parking": [], "second": ["skipped"], "gate": ["failure"]}
    assert "| `second` | ➖ unfinished |" in project.read("report.md")


def test_reports_follow_the_baselines_verdict(project):
    hard = {"name": "hard", "input": "Hi", "expect": {"contains": "never said"}}
    project.cases(PARKING, hard, PARKING | {"name": "deleted"})
    answering(project, "It is free.")
    assert project.run("baseline").code == 0
    gated = ("eval", "--baseline", "passbar.baseline.json", *ALL_REPORTS)

    assert project.run(*gated).code == 0
    assert junit_outcomes(project) == {"parking": [], "hard": ["skipped"], "deleted": []}
    assert "❌" not in project.read("report.md")

    project.cases(PARKING, hard)
    assert project.run(*gated).code == 1
    assert junit_outcomes(project) == {"parking": [], "hard": ["skipped"], "gate": ["failure"]}


def test_a_hostile_reply_stays_text_in_every_report_and_in_the_log(project):
    project.cases(PARKING)
    answering(project, HOSTILE)
    runner = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
    log = project.run("eval", *ALL_REPORTS, env=runner).text + project.run("show", "parking").text
    reports = [project.read(name) for name in (*ALL_REPORTS[1::2], "summary.md")]
    for text in log, *reports:
        assert "forged" in text
        assert not [unsafe for unsafe in ("\0", "\x1b", "\r", "\u202e", "##[") if unsafe in text]
        commands = [line for line in text.splitlines() if line.lstrip().startswith("::")]
        assert [line[:13] for line in commands] == (["::error file=", "::error title"] if text is log else [])
    assert junit_outcomes(project) == {"parking": ["failure"]}
    assert "<img" not in project.read("report.html")
