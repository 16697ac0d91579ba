import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.project import Done

LOGGING = """
    import asyncio, os

    async def reply(text):
        with open("calls.log", "a") as log:
            log.write(text + "\\n")
        if text == "crash":
            os._exit(3)
        await asyncio.sleep(600 if text == "slow" else 0)
        return text
"""


def run_pytest(project, *arguments, cwd="."):
    plugins = ["-p", "pytest_passbar", *(["-p", "xdist.plugin"] if "-n" in arguments else [])]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    ended = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "-rA", *arguments],
        cwd=project.root / cwd,
        env=environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    done = Done(ended.returncode, ended.stdout, ended.stderr)
    assert "INTERNALERROR" not in done.text, done
    return done


def counts(done):
    return {word: int(count) for count, word in re.findall(r"(\d+) (\w+)", done.out.splitlines()[-1])}


def case(name, wanted=None, **more):
    return {"name": name, "input": name, "expect": {"contains": wanted or name}} | more


def calls(project):
    return sorted(project.read("calls.log").split())


@pytest.fixture
def suite(project):
    project.agent(LOGGING)
    project.cases(
        case("good", tags=["smoke"]), case("bad", "free"), case("later", skipReason="not built yet")
    )
    project.write("evals/build/sheet.csv", "name,input,contains\nsheet,sheet,sheet\n")
    project.write("evals/conftest.py", "")
    project.write(
        "app/code.eval.py",
        """
        from passbar import contains, define_eval
        with open("imports.log", "a") as log:
            log.write("x")
        one = define_eval(name="coded", input="coded", scorers=[contains("coded")])
        """,
    )
    project.write("tests/test_plain.py", "def test_plain():\n    assert True\n")
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = --strict-markers\n")
    return project


def test_without_the_flag_nothing_is_collected_or_imported(suite):
    suite.write(
        "tests/test_plain.py", "import sys\ndef test_plain():\n    assert 'passbar' not in sys.modules\n"
    )
    assert counts(run_pytest(suite, ".")) == {"passed": 1}


def test_every_kind_of_case_is_a_test_whatever_testpaths_says(suite):
    done = run_pytest(suite, "--passbar", "--junitxml=junit.xml")
    assert (done.code, counts(done)) == (1, {"failed": 1, "passed": 4, "skipped": 1}), done
    assert 'contains: missing "free"\n\nuser:  bad\nagent: bad\n\nevals/cases.jsonl:2' in done.out
    assert 'FAILED evals/cases.jsonl::bad - contains: missing "free"' in done.out
    assert "evals/cases.jsonl:3: not built yet" in done.out
    assert "Gate failed: 3/5 passed" in done.out
    assert (calls(suite), suite.read("imports.log")) == (["bad", "coded", "good", "sheet"], "x")
    assert len(ElementTree.parse(suite.root / "junit.xml").findall(".//failure")) == 1
    assert suite.run("show", "--json").statuses["bad"] == "fail"


@pytest.mark.parametrize(
    ("arguments", "called"),
    [
        (["-k", "smoke or coded"], ["coded", "good"]),
        (["evals/cases.jsonl::good", "app/code.eval.py"], ["coded", "good"]),
        (["-m", "passbar", "--ignore=evals/cases.jsonl"], ["coded", "sheet"]),
        (["--passbar-flags=--tag smoke --repeat 2"], ["good", "good"]),
    ],
)
def test_only_the_selected_cases_are_paid_for(suite, arguments, called):
    done = run_pytest(suite, "--passbar", *arguments)
    assert (done.code, calls(suite), suite.read("imports.log")) == (0, called, "x"), done


def test_collecting_needs_no_agent_and_running_says_so_once(project):
    project.cases(case("a"), case("b"))
    assert "evals/cases.jsonl::b" in run_pytest(project, "--passbar", "--collect-only", "-q").out
    done = run_pytest(project, "--passbar")
    assert counts(done) == {"failed": 1, "skipped": 1}
    assert "there is no agent" in done.out


def test_a_load_error_in_any_file_is_a_collection_error(suite):
    suite.write("evals/broken.yaml", "- input: a\n  expect: {contain: a}\n")
    done = run_pytest(suite, "--passbar", "evals/cases.jsonl")
    assert (done.code, counts(done)) == (2, {"error": 1})
    assert "evals/broken.yaml:1: unknown check expect.contain" in done.out
    assert not (suite.root / "calls.log").exists()


def test_a_project_with_no_cases_is_not_green(project):
    project.write("test_plain.py", "def test_plain():\n    assert True\n")
    done = run_pytest(project, "--passbar")
    assert done.code == 2
    assert "there are no cases" in done.out


@pytest.mark.parametrize("flags", ["--stric", "--dry-run", "'open"])
def test_a_bad_flag_is_a_usage_error(suite, flags):
    assert run_pytest(suite, "--passbar", f"--passbar-flags={flags}").code == 4


def test_x_stops_the_run_at_the_first_failure(project):
    project.agent(LOGGING, config="concurrency = 2")
    project.cases(case("slow"), case("bad", "free"), *(case(f"c{n}", input="slow") for n in range(20)))
    done = run_pytest(project, "--passbar", "-x")
    assert counts(done) == {"failed": 1, "skipped": 1}, done
    assert len(calls(project)) <= 3


SOMETIMES_TOOLS = "def reply(text):\n    return {'text': text, 'tool_calls': []} if text == 'a' else text\n"
UNSEEN = {"name": "b", "input": "b", "expect": {"contains": "b", "noTool": "drop"}}
GATES = {
    "--strict": {"config": "strict = true", "cases": [UNSEEN]},
    "critical case was skipped": {"cases": [UNSEEN | {"critical": True}]},
    "reported tool calls elsewhere": {"cases": [UNSEEN, case("a")]},
    "the run is unfinished": {"config": "budget_calls = 1\nfail = false", "cases": [case("a"), case("b")]},
    "cannot be imported": {"agent": "raise KeyError('key')", "cases": [case("a"), case("b")]},
}


@pytest.mark.parametrize("reason", GATES)
def test_pytest_is_red_when_the_gate_is(project, reason):
    setup = GATES[reason]
    project.agent(setup.get("agent", SOMETIMES_TOOLS), config=setup.get("config", ""))
    project.cases(*setup["cases"])
    done = run_pytest(project, "--passbar")
    assert (done.code, project.eval().code) == (1, 1), done
    assert reason in done.out


def test_a_report_only_project_shows_failures_as_expected_ones(suite):
    done = run_pytest(suite, "--passbar", "--passbar-flags=--no-fail", "-x")
    assert (done.code, counts(done)["xfailed"]) == (0, 1)


def test_a_baseline_in_the_config_decides(project):
    project.agent()
    steady = [case(f"c{n}") for n in range(3)]
    project.cases(case("known", "never"), *steady)
    assert project.run("baseline").code == 0
    project.agent(config='baseline = "passbar.baseline.json"')
    done = run_pytest(project, "--passbar")
    assert (done.code, counts(done)) == (0, {"passed": 3, "xfailed": 1}), done
    project.cases(*steady)
    assert run_pytest(project, "--passbar").code == 1
    assert run_pytest(project, "--passbar", "-k", "c1").code == 0
    project.agent(
        "def reply(text):\n    return text.replace('c1', 'no')\n", config='baseline = "passbar.baseline.json"'
    )
    assert "FAILED evals/cases.jsonl::c1" in run_pytest(project, "--passbar", "-k", "c1").out


def test_names_and_replies_stay_text(project):
    project.agent("def reply(text):\n    return '\\x1b[2J ##[error]x'\n")
    project.cases(case("a::b\x1b\0", "free"))
    done = run_pytest(project, "--passbar")
    assert counts(done) == {"failed": 1}
    assert not re.search(r"\x1b|##\[", done.out)


MEETING = """
    import asyncio
    meeting, inside = asyncio.Barrier(4), []

    async def reply(text):
        with open("calls.log", "a") as log:
            log.write(text + "\\n")
        if text.startswith("free"):
            await meeting.wait()
            return text
        inside.append(text)
        await asyncio.sleep(0.01)
        return inside.pop() if len(inside) == 1 else "overlap"
"""


@pytest.mark.parametrize("mode", ["load", "loadfile", pytest.param("worksteal", marks=pytest.mark.slow)])
def test_under_xdist_cases_run_once_side_by_side_and_locks_hold(project, mode):
    project.agent(MEETING, config="concurrency = 8\ntimeout = 30")
    for n in range(4):
        project.cases(case(f"free{n}"), case(f"locked{n}", lock="db"), file=f"evals/{n}.jsonl")
        project.write(f"a_tests/test_{n}.py", "def test_plain():\n    assert True\n")
    done = run_pytest(project, "--passbar", "-n", "2", "--dist", mode)
    assert (done.code, counts(done)) == (0, {"passed": 12}), done
    assert len(calls(project)) == 8
    assert "Gate passed: 8/8 passed" in done.out


@pytest.mark.slow
def test_under_xdist_a_crashed_worker_is_red_and_nothing_is_sent_again(project):
    project.agent(LOGGING, config="concurrency = 1")
    project.cases(case("a"), case("crash"), case("b"), case("c"))
    done = run_pytest(project, "--passbar", "-n", "2")
    assert (done.code, calls(project)) == (1, ["a", "crash"]), done


@pytest.mark.parametrize(("paths", "cwd"), [(["tests"], "."), ([], "tests"), (["--passbar-flags=-h"], ".")])
def test_asking_for_cases_and_running_none_is_not_green(suite, paths, cwd):
    done = run_pytest(suite, "--passbar", *paths, cwd=cwd)
    assert (done.code, "hint:" in done.err) == (pytest.ExitCode.USAGE_ERROR, True), done


def test_github_gets_its_annotations_and_summary(suite, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    done = run_pytest(suite, "--passbar", "-n", "1")
    assert "\n::error file=evals/cases.jsonl,line=2,title=bad" in done.out
    assert suite.read("summary.md").count("gate failed") == 1
