"""What every adapter must do. Each kind of target is the scripted agent of support/wire_agents.py."""

from functools import partial

import pytest
from support import wire_agents
from support.framework_agents import FRAMEWORKS, shop
from support.in_process import evaluated
from support.scripted_model import scripted_model
from support.wire_runs import calls, case, configure, error, turn

KINDS = ("function", "class", *FRAMEWORKS, "chat", *wire_agents.KINDS)
HISTORY = [{"role": "user", "text": "earlier"}, {"role": "assistant", "text": "Noted."}]
CANNED_TOOL = """
[[targets.main.tools]]
name = "lookup"
result = "shipped"
"""


async def function(messages, approval):
    request = {"input": messages[-1]["content"], "messages": messages}
    return await wire_agents.answer(request | ({"approval": approval} if approval else {}))


class Stateful:
    def __init__(self, messages):
        self.heard = [each["content"] for each in messages if each["role"] == "user"]

    async def send(self, text, approval):
        done = await wire_agents.act(text, self.heard, approval and approval == "approve")
        self.heard += [] if approval else [text]
        return done | {"usage": wire_agents.USAGE}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def run(kind, project, serve):
    if kind in wire_agents.KINDS:
        with wire_agents.served(kind) as table:
            project.write("passbar.toml", table)
            yield partial(evaluated, project)
    elif kind == "chat":
        configure(project, "chat", CANNED_TOOL, model="m", base_url=serve(scripted_model).url)
        yield partial(evaluated, project)
    else:
        agent = {"function": function, "class": Stateful}.get(kind) or shop(kind, serve(scripted_model).url)
        yield partial(evaluated, project, agent=agent)


def test_conversations_are_kept_apart(run):
    scripts = {f"c{n}": [f"word{n}", "lookup" if n % 2 else "hello"] for n in range(4)}
    done = run(*(case(name, *turns, "recall") for name, turns in scripts.items()), concurrency=4)

    for name, turns in scripts.items():
        assert turn(done, name)["reply"] == "heard:" + "|".join(turns), done
        assert [len(calls(done, name, n)) for n in range(3)] == [0, turns[1] == "lookup", 0]


def test_history_is_given_or_refused(run, kind):
    asked = case("history", "hello", "recall", history=HISTORY)
    if kind == "a2a":
        assert "has a history" in run(asked).trial("history")["error"]["message"]
    else:
        assert turn(run(asked), "history")["reply"] == "heard:earlier|hello"


def test_tool_calls_usage_and_errors(run, kind):
    done = run(
        case("lookup"), case("expected", "fail", expect={"raises": "guardrail"}), case("fail", "fail", "more")
    )

    result = {"result": "shipped"} if kind == "a2a" else "shipped"
    assert calls(done, "lookup") == [{"name": "lookup", "arguments": {"order": 7}, "result": result}], done
    assert turn(done, "lookup")["reply"] == "It has shipped."
    answers = 2 if kind in (*FRAMEWORKS, "chat") else 1
    usage = {"inputTokens": 10 * answers, "outputTokens": 5 * answers}
    assert turn(done, "lookup").get("usage") == (None if kind == "a2a" else usage)
    assert done.statuses["expected"] == "pass"
    assert "guardrail tripped" in error(done, "fail")
    assert done.trial("fail")["error"]["source"] == "agent"
    assert len(done.trial("fail")["turns"]) == 1


def test_a_turn_that_hangs_times_out(run):
    done = run(case("hang"), timeout=0.2)

    assert done.trial("hang")["error"] == {"source": "agent", "message": "the agent timed out after 0.2s"}
    assert done.code == 1


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "chat"])
def test_approvals(run):
    done = run(
        case("approve", {"text": "refund", "approval": "approve"}, "recall", overall={"tool": "refund"}),
        case("reject", {"text": "refund", "approval": "reject"}, "recall"),
        case("refund"),
    )

    for name, reply, state in (("approve", "Refunded.", "approved"), ("reject", "Left alone.", "rejected")):
        assert [each["reply"] for each in done.trial(name)["turns"]] == [reply, "heard:refund"], done
        [call] = calls(done, name, 0)
        assert (call["name"], call["arguments"], call["approval"]) == ("refund", {"order": 7}, state)
        assert ("result" in call) == (name == "approve")
        assert done.statuses[name] == "pass"
    assert "waiting on an approval of refund" in error(done, "refund")
