"""User code that hangs, exits or crashes harms only its own case."""

import subprocess
import sys

import pytest

AGENT = """
import asyncio, ctypes, os, re, sys, threading, time

def misbehave(text):
    if text == "sleep": time.sleep(600)
    if text == "spin":
        while True: pass
    if text == "hold": re.match("(a+)+$", "a" * 60 + "!")
    if text == "exit": sys.exit(0)
    if text == "_exit": os._exit(0)
    if text == "segfault": ctypes.string_at(0)
    if text == "interrupt": raise KeyboardInterrupt
    if text == "cancelled": raise asyncio.CancelledError
    if text == "thread": threading.Thread(target=time.sleep, args=[600]).start()

def note(conversation_id):
    with open("conversations", "a") as log:
        log.write(conversation_id + "\\n")

def sync(text, conversation_id):
    note(conversation_id)
    time.sleep(0.05 if text == "fine" else 0.01)
    misbehave(text)
    return "ok"

async def coroutine(text, conversation_id):
    note(conversation_id)
    await asyncio.sleep(600 if text == "await" else 0.05 if text == "fine" else 0.01)
    misbehave(text)
    return "ok"

def scorer(run):
    misbehave(run.context["does"])
    return True
"""
CHECK = {"equals": "ok"}


def run_with(project, guilty, agent):
    project.write("agent.py", AGENT)
    fine = [{"name": f"fine{n}", "input": "fine", "expect": CHECK} for n in range(5)]
    project.cases(*fine[:2], {"name": "guilty", "input": "fine", "expect": CHECK} | guilty, *fine[2:])
    done = project.eval("--agent", f"agent.py:{agent}", "--timeout", "1.5")
    assert done.code == 1
    assert done.statuses == {case["name"]: "pass" for case in fine} | {"guilty": "error"}
    conversations = project.read("conversations").split()
    assert len(set(conversations)) == len(conversations)
    return done


@pytest.mark.parametrize(
    ("agent", "does", "message"),
    [
        ("sync", "sleep", "timed out after 1.5s"),
        ("coroutine", "await", "timed out after 1.5s"),
        ("coroutine", "sleep", "timed out after 1.5s"),
        pytest.param("sync", "spin", "timed out after 1.5s", marks=pytest.mark.slow),
        pytest.param("coroutine", "spin", "timed out after 1.5s", marks=pytest.mark.slow),
        pytest.param("sync", "hold", "timed out", marks=pytest.mark.slow),
        ("sync", "exit", "sys.exit(0)"),
        ("coroutine", "exit", "sys.exit(0)"),
        ("coroutine", "interrupt", "KeyboardInterrupt"),
        ("coroutine", "cancelled", "CancelledError"),
        ("sync", "_exit", "exit code 0"),
        ("coroutine", "segfault", "Segmentation fault"),
    ],
)
def test_an_agent_that_hangs_or_dies(project, agent, does, message):
    error = run_with(project, {"input": does}, agent).trial("guilty")["error"]
    assert error["source"] == "agent" and message in error["message"]


@pytest.mark.parametrize("does", ["sleep", "exit", "_exit"])
def test_a_scorer_that_hangs_or_dies_costs_no_second_reply(project, does):
    done = run_with(project, {"context": {"does": does}, "expect": {"python": "agent.py:scorer"}}, "sync")
    assert done.trial("guilty")["error"]["source"] == "scorer"
    assert done.trial("guilty")["turns"][0]["reply"] == "ok"
    assert project.read("conversations").count("guilty") == 1


def test_a_regex_that_never_ends(project):
    project.agent()
    fine = [{"name": f"fine{n}", "input": "aaa", "expect": {"regex": "(a+)+$"}} for n in range(6)]
    project.cases(*fine[:1], fine[0] | {"name": "guilty", "input": "a" * 60 + "!"}, *fine[1:])
    done = project.eval("--timeout", "1")
    assert done.statuses == {case["name"]: "pass" for case in fine} | {"guilty": "error"}
    assert done.trial("guilty")["error"] == {"source": "scorer", "message": "regex (a+)+$ timed out after 1s"}


@pytest.mark.parametrize(("expected", "code"), [("ok", 0), ("other", 1)])
def test_a_thread_or_exit_handler_left_behind_changes_nothing(project, expected, code):
    project.write("agent.py", AGENT + "import atexit\natexit.register(os._exit, 0)")
    project.cases({"input": "thread", "expect": {"equals": expected}})
    assert project.run("eval", "--agent", "agent.py:sync").code == code


def test_a_crash_that_no_case_repeats_is_still_red(project):
    project.agent("""
        import asyncio, os
        async def reply(text):
            await asyncio.sleep(0.02)
            if not os.path.exists("crashed"):
                open("crashed", "w").close()
                os._exit(0)
            return text
    """)
    project.cases(*({"input": f"m{n}", "expect": {"contains": "m"}} for n in range(3)))
    done = project.eval()
    assert done.code == 1 and set(done.statuses.values()) == {"pass"}
    assert "no case did so alone" in done.data["gate"]["reasons"][0]
    assert [case["trials"][0]["reruns"] for case in done.cases.values()] == [1, 1, 1]


def test_blocking_the_loop_fails_no_other_cases_max_ms_and_hides_no_slow_one(project):
    project.agent("""
        import asyncio, time
        async def reply(text):
            if text == "blocks":
                await asyncio.sleep(0.001)
                time.sleep(1.2)
            await asyncio.sleep(0.8 if text == "slow" else 0.01)
            return text
    """)
    project.cases(
        *({"name": text, "input": text, "expect": {"maxMs": 600}} for text in ("quick", "slow", "blocks"))
    )
    done = project.eval()
    assert done.statuses == {"quick": "pass", "slow": "fail", "blocks": "fail"}
    assert done.data["gate"]["notes"][0].startswith("blocks blocked the event loop")


def test_a_crash_is_survived_where_children_are_spawned_and_not_forked(project):
    project.write("agent.py", AGENT)
    project.cases(*({"name": text, "input": text, "expect": {"regex": "^ok"}} for text in ("fine", "_exit")))
    main = "from passbar.isolation import process; process.FORKS = False\n"
    main += "from passbar.__main__ import main; main()"
    command = [sys.executable, "-c", main, "eval", "--agent", "agent.py:sync"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 1 and "1/2 passed · 1 error" in done.stdout


def test_without_a_supervisor_a_hard_exit_is_not_green(project):
    project.write("agent.py", AGENT)
    project.cases({"input": "_exit", "expect": CHECK})
    command = [sys.executable, "-c", "import passbar; passbar.evaluate(agent='agent.py:sync')"]
    assert subprocess.run(command, cwd=project.root).returncode == 1


def test_a_restart_repeats_no_trial_whose_name_holds_a_secret_or_whose_input_is_random(project):
    project.agent("""
        import os
        def reply(text):
            with open("calls", "a") as log:
                log.write(text.split()[0] + " ")
            return os._exit(0) if text.startswith("reset") else text
    """)
    project.write(
        "evals/random.py",
        """
        import uuid
        from passbar import contains, define_eval
        names = ("first", "reset-password", "last")
        evals = [define_eval(name, f"{name} {uuid.uuid4()}", [contains(name)]) for name in names]
        """,
    )
    done = project.eval("--concurrency", "1", env={"DB_PASSWORD": "password"})
    assert list(done.statuses.values()) == ["pass", "error", "pass"]
    assert project.read("calls") == "first reset-password last "
    assert done.data["summary"]["spend"]["agent"]["calls"] == 3


def test_an_agent_that_changes_the_working_folder_moves_no_output(project):
    project.agent("import os\ndef reply(text):\n    os.chdir('evals')\n    return 'ok'\n")
    project.cases({"input": "x", "expect": CHECK})
    assert project.run("eval", "--out", "out.json").code == 0 and (project.root / "out.json").exists()
