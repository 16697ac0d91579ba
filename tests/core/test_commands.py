import json
import os
import pty
import subprocess
import sys
import time

import pytest
from support.project import ECHO
from support.servers import free_port

PASSING = {"name": "good", "input": "free garage", "expect": {"contains": "garage"}}
FAILING = {"name": "bad", "input": "paid garage", "expect": {"contains": ["garage", "free"]}}


def test_init_makes_a_project_that_passes_and_overwrites_nothing(project):
    assert project.run("init", "--json").data["written"] == ["passbar.toml", "evals/basic.jsonl", "agent.py"]
    assert project.eval().statuses == {"greets": "pass"}
    project.write("evals/basic.jsonl", "// mine\n")
    assert project.run("init", "--json").data["written"] == []
    assert project.read("evals/basic.jsonl") == "// mine\n"


def test_init_with_an_agent_writes_no_starter_and_an_echo_fails_its_case(project):
    project.write("mine.py", ECHO)
    project.run("init", "--agent", "mine.py:reply")
    assert not (project.root / "agent.py").exists()
    assert project.eval().statuses == {"greets": "fail"}


def test_init_leaves_an_existing_agent_file_alone(project):
    project.write("agent.py", "raise SystemExit\n")
    project.run("init")
    assert project.run("eval").code == 0


def test_a_red_run_says_which_check_failed_why_and_the_reply(project):
    project.agent()
    project.cases(PASSING, FAILING, {"name": "later", "input": "x", "skipReason": "not built"})
    done = project.run("eval")
    assert done.code == 1
    assert done.out.startswith("Running 3 cases against target main (agent.py:reply)\n")
    for text in ("✓ good", "✗ bad", 'contains: missing "free"', "agent: paid garage", "– later  not built"):
        assert text in done.out
    assert done.out.splitlines()[-1].startswith("1/3 passed · 1 failed · 1 skipped · p50 ")
    assert "\x1b" not in done.text


def test_the_results_have_the_documented_shape(project):
    project.agent()
    project.cases(FAILING)
    done = project.eval("--out", "out/results.json")
    data = json.loads(project.read("out/results.json"))
    assert done.envelope == {"ok": False, "command": "eval", "data": data}
    assert (data["schemaVersion"], data["target"], data["judgeModel"]) == (1, "main", None)
    assert (data["gate"]["passed"], data["gate"]["reasons"]) == (False, ["1 case failed"])
    counts = {
        "total": 1,
        "passed": 0,
        "failed": 1,
        "errors": 0,
        "skipped": 0,
        "skippedChecks": 0,
        "trials": 1,
    }
    assert counts.items() <= data["summary"].items()
    place = {"name": "bad", "file": "evals/cases.jsonl", "line": 1, "status": "fail", "skipReason": None}
    assert place.items() <= data["cases"][0].items()
    trial = done.trial("bad")
    assert trial["conversationId"].startswith("eval-bad-") and trial["error"] is None
    check = {"name": "contains", "status": "fail", "score": 0.5, "threshold": 1, "reason": 'missing "free"'}
    turn = {
        "input": "paid garage",
        "reply": "paid garage",
        "runId": None,
        "toolCalls": None,
        "checks": [check],
    }
    assert turn.items() <= trial["turns"][0].items()


def test_json_output_is_one_envelope_whatever_user_code_prints(project):
    project.agent("""
        import atexit, os, subprocess
        print("on import")
        atexit.register(print, "at exit")
        def reply(text):
            print("from python"); os.write(1, b"from a descriptor"); subprocess.run(["echo", "from a child"])
            return text
    """)
    project.cases(PASSING)
    done = project.eval()
    assert done.envelope["ok"] is True
    assert "from a child" in done.err and "at exit" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--concurrency", "0"], "--concurrency must be a whole number >= 1"),
        (["--concurrency", "1025"], "<= 1024"),
        (["--timeout", "nan"], "--timeout must be"),
        (["--threshold", "2"], "--threshold must be"),
        (["--ci", "--no-fail"], "--ci gates and --no-fail does not"),
        (["--concurency", "2"], "did you mean --concurrency"),
        (["goood"], "did you mean good?"),
        (["--tag", "smoke"], "no case has the tag smoke"),
        (["--local"], '[targets.dev]\n        type = "http"'),
        (["--compare", "absent.json"], "absent.json: cannot be read"),
        (["--compare", "agent.py"], "is not a results file"),
        (["--out", "agent.py/out.json"], "cannot be written"),
        (["--out", "evals/out.json"], "would be read as cases"),
        (["--agent", "absent.py:reply"], "there is no file absent.py"),
        (["--agent", "agent.py:repli"], "did you mean reply?"),
        (["--agent", "no.such.module:reply"], "there is no module no.such.module"),
    ],
)
def test_usage_errors_exit_2_before_any_case_runs(project, arguments, message):
    project.agent("def reply(text):\n    open('called', 'w')\n    return text\n")
    project.cases(PASSING)
    done = project.eval(*arguments)
    assert done.code == 2
    assert done.envelope["ok"] is False and message in done.envelope["error"]["message"]
    assert not (project.root / "called").exists()


def test_no_fail_and_ci_decide_whether_outcomes_gate(project):
    project.agent(config="fail = false")
    project.cases(FAILING)
    assert [project.run("eval", *flags).code for flags in ([], ["--ci"], ["--no-fail"])] == [0, 1, 0]


def test_an_empty_project_needs_allow_empty(project):
    assert [project.run("eval", *flags).code for flags in ([], ["--allow-empty"])] == [2, 0]


@pytest.mark.parametrize("kind", ["refused", "raises", "exits"])
def test_an_unreachable_agent_is_said_once_and_fails_even_with_no_fail(project, kind):
    project.write(
        "agent.py", "raise RuntimeError('no key')" if kind == "raises" else "import os; os._exit(0)"
    )
    project.cases(*({"input": f"m{n}", "expect": {"contains": "m"}} for n in range(30)))
    agent = f"http://127.0.0.1:{free_port()}/chat" if kind == "refused" else "agent.py:reply"
    done = project.run("eval", "--agent", agent, "--no-fail")
    assert done.code == 1
    assert done.text.count("cannot be reached") == 1
    cases = project.eval("--agent", agent).cases.values()
    assert {(case["status"], case["trials"][0]["error"]["source"]) for case in cases} == {("error", "agent")}


def test_selectors_and_tags(project):
    project.agent()
    project.cases(PASSING | {"tags": ["smoke"]}, FAILING, file="evals/parking/garage.jsonl")
    project.cases(PASSING | {"name": "parking", "tags": "slow"}, file="evals/other.jsonl")
    project.cases(PASSING | {"name": "draft"}, file="evals/_draft.jsonl")
    project.cases(PASSING | {"name": "outside"}, file="scratch/try.jsonl")

    def names(*arguments, **options):
        return [case["name"] for case in project.run("list", "--json", *arguments, **options).data["cases"]]

    assert names() == ["parking", "good", "bad"]
    assert names("evals/parking") == names("gara") == names("parking", cwd="evals") == ["good", "bad"]
    assert names("parking") == ["parking"]
    assert names("bad", "other.jsonl") == ["parking", "bad"]
    assert names("scratch/try.jsonl") == ["outside"]
    assert names("--tag", "smoke", "--tag", "slow") == ["parking", "good"]
    assert names("--skip-tag", "slow") == ["good", "bad"]


def test_compare_matches_unnamed_cases_by_content_and_leaves_the_exit_code_alone(project):
    project.agent("import os\ndef reply(text):\n    return os.environ['SAYS']\n")
    cases = [{"input": word, "expect": {"contains": word}} for word in ("alpha", "beta", "gone")]
    project.cases(*cases)
    project.write("before.json", project.eval(env={"SAYS": "alpha"}).out)
    project.cases({"name": "fresh", "input": "x", "expect": {"contains": "beta"}}, *cases[:2])
    done = project.run("eval", "--compare", "before.json", "--out", "before.json", env={"SAYS": "beta"})
    assert done.code == 1
    assert "newly failing: cases-2\nfixed: cases-3\nnew: fresh\nnot run: cases-3\n" in done.out
    again = project.eval("--compare", "before.json", env={"SAYS": "beta"})
    dead = project.eval("--compare", "before.json", "--agent", f"http://127.0.0.1:{free_port()}")
    assert dead.data["compare"]["newlyFailing"] == ["fresh", "cases-3"]
    assert again.data["compare"] == {"newlyFailing": [], "fixed": [], "new": [], "notRun": [], "changed": []}


def test_dry_run_counts_calls_and_makes_none(project):
    address = f"http://127.0.0.1:{free_port()}"
    project.write("passbar.toml", f'[judge]\nmodel = "m"\nbase_url = "{address}"')
    rubric = [{"name": "a", "criteria": "A"}, {"name": "b", "criteria": "B"}]
    project.cases({"input": ["one", "two"], "always": {"judge": "Polite."}, "expect": {"rubric": rubric}})
    done = project.run("eval", "--dry-run", "--repeat", "3", "--agent", address)
    assert done.code == 0
    assert address in done.out and "6 agent calls · 12 judge calls" in done.out


def test_invoke_and_show(project):
    project.agent("""
        def reply(text, context):
            if text == "boom":
                raise KeyError("order")
            call = {"name": "find", "arguments": context, "result": "found"}
            return {"text": "line one\\nline two", "tool_calls": [call]}
    """)
    done = project.run("invoke", "hi", "--context", '{"user": 7}')
    assert (
        done.code == 0 and 'tool:  find({"user":7}) -> "found"\nagent: line one\n       line two' in done.out
    )
    failed = project.run("invoke", "boom", "--json")
    assert (failed.code, failed.data["error"]) == (1, {"source": "agent", "message": "KeyError: 'order'"})
    assert project.run("show").code == 2
    project.cases({"name": "finds", "input": "hi", "expect": {"tool": "find", "contains": "three"}})
    project.run("eval")
    assert "0/1 passed · 1 failed" in project.run("show").out
    shown = project.run("show", "finds").out
    assert "user:  hi\ntool:  find" in shown and '✗ contains: missing "three"' in shown and "✓ tool" in shown
    assert "did you mean finds" in project.run("show", "find").err


def test_failed_reruns_only_the_last_failures(project):
    project.agent()
    project.cases(PASSING, FAILING)
    project.run("eval")
    assert project.eval("--failed").statuses == {"bad": "fail"}


def test_repeat_and_min_pass_rate(project):
    project.agent("""
        import itertools
        counts = {"a": itertools.count(), "b": itertools.count()}
        async def reply(text):
            return "no" if next(counts[text]) == 1 else "yes"
    """)
    case = {"name": "a", "input": "a", "expect": {"equals": "yes"}}
    project.cases(case, case | {"name": "b", "input": "b", "critical": True})
    done = project.eval("--repeat", "4", "--min-pass-rate", "0.75")
    assert done.statuses == {"a": "pass", "b": "fail"}
    assert done.data["summary"]["passK"] == {"1": 0.75, "2": 0.5, "3": 0.25, "4": 0}
    assert done.data["summary"]["passAtK"] == {"1": 0.75, "2": 1, "3": 1, "4": 1}
    assert len({trial["conversationId"] for case in done.cases.values() for trial in case["trials"]}) == 8


@pytest.mark.parametrize(
    ("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"CI": "true"}, False)]
)
def test_only_a_plain_terminal_gets_colour_and_progress(project, env, coloured):
    project.agent()
    project.cases(PASSING)
    ours, theirs = pty.openpty()
    process = project.start("eval", stdout=theirs, env=env | {"TERM": "xterm"})
    assert project.finish(process).code == 0
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "1/1 passed" in shown and ("\x1b[32m" in shown) is coloured and ("trials" in shown) is coloured


def test_a_plain_run_imports_nothing_heavy(project):
    project.agent("import sys\ndef reply(text):\n    return ' '.join(sys.modules)\n")
    project.cases({"name": "modules", "input": "x", "expect": {"regex": "passbar"}})
    loaded = {name.partition(".")[0] for name in project.eval().trial("modules")["turns"][0]["reply"].split()}
    heavy = {
        "aiohttp",
        "yaml",
        "jsonschema",
        "jmespath",
        "dotenv",
        "sqlite3",
        "regress",
        "difflib",
    }
    assert "msgspec" in loaded and not loaded & heavy


def test_importing_the_package_loads_nothing_else():
    code = "import passbar, sys; print([m for m in sys.modules if m.startswith(('passbar.', 'msgspec'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("said", ["Good morning!", "Greetings.", "What can I help you with?"])
def test_the_first_case_takes_any_greeting(project, said):
    project.write("mine.py", f"def reply(text):\n    return {said!r}\n")
    project.run("init", "--agent", "mine.py:reply")
    assert project.run("eval").code == 0


def test_an_edit_within_the_same_second_is_seen(project):
    project.cases({"input": "x", "expect": {"equals": "good"}})
    codes, second = [], time.time() + 5
    for word in ("good", "evil"):
        os.utime(project.write("agent.py", f"def reply(text):\n    return {word!r}\n"), (second, second))
        done = project.run("eval", "--agent", "agent.py:reply", env={"PYTHONDONTWRITEBYTECODE": ""})
        codes.append(done.code)
    assert codes == [0, 1]
