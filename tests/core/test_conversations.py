import json

import pytest
from support.servers import completion, judge_config

WATCHER = """
import asyncio, collections
running, most = collections.Counter(), collections.Counter()
async def reply(text):
    running[text] += 1
    most[text] = max(most[text], running[text])
    await asyncio.sleep(0.02)
    running[text] -= 1
    return str(most[text])
"""


def most_at_once(done, prefix):
    return max(int(done.trial(name)["turns"][0]["reply"]) for name in done.cases if name.startswith(prefix))


def test_concurrency_is_kept_and_used_and_a_lock_is_never_shared(project):
    project.agent(WATCHER)
    case = {"expect": {"regex": "."}}
    locked = [case | {"name": f"locked{n}", "input": "locked", "lock": "db"} for n in range(6)]
    project.cases(*locked, *(case | {"name": f"free{n}", "input": "free"} for n in range(12)))
    done = project.eval("--concurrency", "4")
    assert most_at_once(done, "locked") == 1
    assert most_at_once(project.eval("--concurrency", "3", *(f"free{n}" for n in range(12))), "free") == 3


HOOKS = """
def note(text):
    with open("log", "a") as log:
        log.write(text + " ")
def setup(context):
    note("setup")
    if context["fails"] == "setup":
        raise OSError("no database")
    context["list"].append(1)
    return {"row": 7}
async def teardown(context):
    note(f"teardown{context['row']}")
    if context["fails"] == "teardown":
        raise OSError("locked")
def reply(text, context):
    note(text)
    if context["fails"] == "agent":
        raise OSError("down")
    return f"{context['row']} {context['list']}"
def look(run):
    note(f"look{run.context['row']}")
    return True
"""


@pytest.mark.parametrize(
    ("fails", "log", "error"),
    [
        ("", "setup one look7 two look7 teardown7 ", None),
        ("agent", "setup one teardown7 ", {"source": "agent", "message": "OSError: down"}),
        ("setup", "setup ", {"source": "setup", "message": "setup raised OSError: no database"}),
        (
            "teardown",
            "setup one look7 two look7 teardown7 ",
            {"source": "setup", "message": "teardown raised OSError: locked"},
        ),
    ],
)
def test_setup_and_teardown_go_round_each_trial_and_its_python_checks(project, fails, log, error):
    project.agent(HOOKS, target='setup = "agent.py:setup"\nteardown = "agent.py:teardown"')
    checks = {"python": "agent.py:look", "equals": "7 [1]"}
    project.cases(
        {"name": "a", "input": ["one", "two"], "context": {"fails": fails, "list": []}, "always": checks}
    )
    done = project.eval("--repeat", "2", "--concurrency", "1")
    assert project.read("log") == log * 2
    assert (done.trial("a", 1)["error"], done.statuses["a"]) == (error, "error" if error else "pass")


def test_history_is_an_error_on_a_target_that_cannot_take_it(project):
    project.agent()
    project.cases({"input": "x", "history": [{"role": "user", "text": "y"}], "expect": {"contains": "x"}})
    done = project.eval()
    assert done.statuses == {"cases-1": "error"} and done.trial("cases-1")["turns"] == []
    assert "the case has a history" in done.trial("cases-1")["error"]["message"]


def simulated(project, serve, says, **keys):
    server = serve(lambda seen: completion(says[min(len(seen.json["messages"]) // 2 - 1, len(says) - 1)]))
    project.agent("def reply(text):\n    return 'heard ' + text\n", target=judge_config(server))
    simulate = {"goal": "Get a refund", "persona": "terse", **keys}
    project.cases({"name": "a", "simulate": simulate, "expect": {"contains": ["heard one", "heard two"]}})
    return project.eval(), server


def test_a_simulated_user_talks_until_done_and_never_sees_the_checks(project, serve):
    done, server = simulated(project, serve, ["one", "<think>hm</think>two", "[DONE]"])
    assert done.statuses == {"a": "pass"}
    assert [turn["input"] for turn in done.trial("a")["turns"]] == ["one", "two"]
    first = json.dumps(server.requests[0].json)
    assert "Get a refund" in first and "terse" in first and "heard" not in first
    assert done.data["summary"]["spend"]["simulator"]["calls"] == 3


def test_a_simulated_user_stops_at_max_turns(project, serve):
    done, _ = simulated(project, serve, ["one"], maxTurns=3)
    assert (done.statuses["a"], len(done.trial("a")["turns"])) == ("fail", 3)


@pytest.mark.parametrize("says", [["[DONE]"], ["one", ""]])
def test_the_simulators_trouble_is_its_own_error(project, serve, says):
    done, _ = simulated(project, serve, says)
    assert (done.statuses["a"], done.trial("a")["error"]["source"]) == ("error", "simulator")
