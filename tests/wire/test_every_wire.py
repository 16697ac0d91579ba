"""The same conversations over each wire."""

import pytest
from support.wire_agents import KINDS, served
from support.wire_runs import calls, case, error, turn

REFUND = {"name": "refund", "arguments": {"order": 7}}


@pytest.mark.parametrize("kind", KINDS)
def test_turns_tools_approvals_and_errors(project, kind):
    project.cases(
        case("turns", "héllo\u2028🙂", "lookup", "recall"),
        case("alone", "recall"),
        case("approved", {"text": "refund", "approval": "approve"}, "recall"),
        case("rejected", {"text": "refund", "approval": "reject"}),
        case("unanswered", "refund"),
        case("fail", expect={"raises": "guardrail tripped"}),
        case("cut"),
    )
    with served(kind) as target:
        project.write("passbar.toml", target)
        done = project.eval()

    replies = [each["reply"] for each in done.trial("turns")["turns"]]
    assert replies == ["echo: héllo\u2028🙂", "It has shipped.", "heard:héllo\u2028🙂|lookup"], done
    result = {"result": "shipped"} if kind == "a2a" else "shipped"
    assert [calls(done, "turns", n) for n in range(3)] == [
        [],
        [{"name": "lookup", "arguments": {"order": 7}, "result": result}],
        [],
    ]
    assert turn(done, "turns").get("usage") == (
        None if kind == "a2a" else {"inputTokens": 10, "outputTokens": 5}
    )
    assert turn(done, "alone")["reply"] == "heard:"
    assert [each["reply"] for each in done.trial("approved")["turns"]] == ["Refunded.", "heard:refund"]
    result = {"result": "done"} if kind == "a2a" else "done"
    assert calls(done, "approved", 0) == [REFUND | {"result": result, "approval": "approved"}]
    assert turn(done, "rejected")["reply"] == "Left alone."
    assert calls(done, "rejected") == [REFUND | {"approval": "rejected"}]
    assert "waiting on an approval of refund" in error(done, "unanswered")
    assert done.statuses["fail"] == "pass"
    assert done.statuses["cut"] == ("pass" if kind == "a2a" else "error")
