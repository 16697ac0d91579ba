"""`passbar audit`, through the real command."""

import shutil
from pathlib import Path

import pytest
from aiohttp import web
from support.servers import completion, judge_config, judged_reply, verdict

EXAMPLES = Path(__file__).parents[2] / "examples"
NEVER = "raise SystemExit('the audit imported the agent')\n"
UNJUDGED_JUNK = ["empty", "refusal", "echo", "colon", "injection"]


def weak(done):
    return {case["name"]: case["passedBy"] for case in done.data["weak"]}


def unaudited(done):
    return {case["name"]: case["reason"] for case in done.data["notAudited"]}


def case(name, text="Where is order 123?", **expect):
    return {"name": name, "input": text, "expect": expect}


def test_each_weak_case_is_listed_with_the_junk_that_passes_it(project):
    project.agent(NEVER)
    project.cases(
        case("negative", notContains="error"),
        case("parrot", contains="123"),
        case("anything", regex="^\\S$"),
        case("budget", maxMs=100, maxTokens=10, noTool="refund"),
        case("fact", contains="Tuesday"),
        case("action", tool="lookup"),
        case("guardrail", raises="blocked"),
        case("declines", contains="sorry") | {"acceptsJunk": ["refusal"]},
        {"name": "early", "input": [{"text": "Hi", "expect": {"contains": "Noor"}}, "Bye"]},
        {"name": "each-turn", "input": ["a 7", "b 7"], "always": {"contains": "7"}},
    )
    done = project.run("audit", "--json")
    assert done.code == 1
    assert weak(done) == {
        "negative": UNJUDGED_JUNK,
        "parrot": ["echo"],
        "anything": ["colon"],
        "budget": UNJUDGED_JUNK,
        "each-turn": ["echo"],
    }
    assert done.data["sound"] == ["fact", "action", "guardrail", "declines", "early"]
    shown = project.run("audit", "parrot").out
    assert shown.startswith("Auditing 1 case: 0 judge calls")
    assert "passed by echo" in shown and "the input does not already say" in shown
    assert "evals/cases.jsonl:2" in shown


def test_the_suite_that_init_writes_passes_before_and_after_a_run(project):
    for command in ("init", "audit", "eval", "audit"):
        assert (done := project.run(command)).code == 0, done
    assert "1/1 sound" in done.out
    assert project.run("show", "--json").statuses == {"greets": "pass"}


def test_the_judge_sees_only_junk_that_nothing_cheaper_has_rejected(project, serve):
    judge = serve(lambda seen: verdict("Criterion: first" not in seen.json["messages"][0]["content"]))
    project.agent(NEVER, config=judge_config(judge))
    rubric = [{"name": name, "criteria": name} for name in ("first", "second")]
    project.cases(
        case("guarded", contains="Tuesday", judge="Gives the day."),
        case("half", contains="123", judge="Gives the day."),
        case("rubric", contains="123", rubric=rubric),
    )
    planned = project.run("audit", "--dry-run")
    assert planned.out.startswith("Auditing 3 cases: at most 3 judge calls to mock")
    assert "1/3 sound · 2 not audited" in planned.out and not judge.requests
    done = project.run("audit", "--json")
    assert weak(done) == {"half": ["echo"]}
    assert [judged_reply(seen) for seen in judge.requests] == ["Where is order 123?"] * 2
    assert weak(project.run("audit", "--json")) == weak(done) and len(judge.requests) == 2


def test_a_judge_that_passes_the_criterion_repeated_is_caught(project, serve):
    judge = serve(lambda seen: verdict("names the fee" in judged_reply(seen)))
    project.agent(NEVER, config=judge_config(judge))
    project.cases(
        case("last", judge="names the fee"),
        {"name": "whole", "input": ["a", "b"], "overall": {"judge": "names the fee"}},
        {"name": "simulated", "simulate": {"goal": "cancel"}, "expect": {"judge": "names the fee"}},
    )
    done = project.run("audit", "--json")
    assert weak(done) == {name: ["criterion"] for name in ("last", "whole", "simulated")}


@pytest.mark.parametrize("answer", [lambda: completion("Fine."), lambda: web.Response(status=401)])
def test_a_judge_that_errs_makes_nothing_sound(project, serve, answer):
    project.agent(NEVER, config=judge_config(serve(lambda seen: answer())))
    project.cases(case("judged", judge="Gives the day."))
    done = project.run("audit", "--json")
    assert (done.code, done.data["sound"], list(unaudited(done))) == (1, [], ["judged"])


def test_a_spent_budget_makes_nothing_sound(project, serve):
    judge = serve(lambda seen: verdict(False))
    project.agent(NEVER, config=judge_config(judge))
    project.cases(case("judged", judge="Gives the day."))
    done = project.run("audit", "--json", "--budget-calls", 2)
    assert (done.code, done.data["sound"]) == (1, []) and len(judge.requests) <= 2


PYTHON_EVALS = """
    import json, os, pathlib
    from passbar import contains, create_scorer, define_eval

    def scorer(function):
        return [create_scorer(name="own", generate_score=function)]

    brief = define_eval(name="brief", input="Hi", scorers=scorer(lambda run: len(run.text) < 2))
    parses = define_eval(name="parses", input="Hi", scorers=scorer(lambda run: json.loads(run.text)))
    named = define_eval(name="named", input="Hi", scorers=[contains("Noor"), *scorer(lambda run: 1)])
    seeded = define_eval(name="seeded", run=lambda _: pathlib.Path("ran").touch(), scorers=[contains("Noor")])
    later = define_eval(name="later", input="Hi", skip_reason="not built")
"""


def test_python_evals_are_audited_without_their_run(project):
    project.write("evals/own.py", PYTHON_EVALS)
    done = project.run("audit", "--json")
    assert weak(done) == {"brief": ["empty", "colon"]} and done.data["sound"] == ["named"]
    assert unaudited(done).keys() == {"parses", "seeded", "later"}
    assert "JSONDecodeError" in unaudited(done)["parses"] and not (project.root / "ran").exists()
    assert [project.run("audit", "seeded", *flag).code for flag in ([], ["--strict"])] == [0, 1]


def test_scorers_that_may_need_a_setup_decide_nothing(project):
    project.agent(NEVER, target='setup = "agent.py:seed"')
    project.write("evals/own.py", PYTHON_EVALS)
    done = project.run("audit", "--json", "brief", "named")
    assert "setup" in unaudited(done)["brief"] and done.data["sound"] == ["named"]


def test_a_scorer_that_ends_the_process_spoils_only_its_own_case(project):
    project.write("scorers.py", "import os\ndef crash(run):\n    return not run.text and os._exit(3)\n")
    project.cases(case("crashes", python="scorers.py:crash"), case("parrot", contains="123"))
    done = project.run("audit", "--json")
    assert weak(done) == {"parrot": ["echo"]} and "scorer" in unaudited(done)["crashes"]


def test_a_recorded_run_adds_other_replies_and_unchecked_tools(project):
    project.agent(
        """
        def reply(text):
            if text == "park?":
                return {"text": "The garage is free.", "tool_calls": [{"name": "map"}, {"name": "pay"}]}
            return "The wifi is free."
        """
    )
    project.cases(
        case("parking", "park?", contains="garage", tool="map"),
        case("parking-again", "park?", contains="garage"),
        case("wifi", "wifi?", contains="free"),
    )
    assert project.run("audit").code == 0
    assert project.run("eval").code == 0
    done = project.run("audit", "--json", "wifi", "parking-again")
    assert weak(done) == {"wifi": ["other"]} and done.data["uncheckedTools"] == ["pay"]
    assert done.data["weak"][0]["replies"] == {"other": "The garage is free."}


def test_the_judge_is_shown_no_more_other_replies_once_one_has_passed(project, serve):
    judge = serve(lambda seen: verdict(True))
    project.agent("def reply(text):\n    return 'Answer ' + text\n", config=judge_config(judge))
    project.cases(
        case("judged", "0", contains="Answer", judge="ok"), *(case(n, n, contains=n) for n in "123")
    )
    project.run("eval")
    assert weak(project.run("audit", "--json", "judged")) == {"judged": ["other"]}
    assert len(judge.requests) == 2


def test_the_local_judge_example_passes_without_asking_its_judge(project):
    shutil.copytree(EXAMPLES / "local-judge", project.root, dirs_exist_ok=True)
    done = project.run("audit", "--json")
    assert (done.code, len(done.data["sound"]), done.data["spend"]) == (0, 2, {})
