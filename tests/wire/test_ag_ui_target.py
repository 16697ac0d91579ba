from ag_ui import core
from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route
from support.wire_agents import asgi_server
from support.wire_runs import calls, case, configure, error, sse, turn


def test_against_pydantic_ai(project):
    refunded = []

    async def model(messages, info):
        results = [
            part.content for each in messages for part in each.parts if part.part_kind == "tool-return"
        ]
        last = messages[-1].parts[-1]
        if last.content in ("lookup", "refund", "flaky"):
            yield {0: DeltaToolCall(last.content, '{"order": 7}')}
        else:
            yield "results: " + ", ".join(results)

    agent = Agent(FunctionModel(stream_function=model), output_type=[str, DeferredToolRequests])

    @agent.tool_plain
    def lookup(order: int):
        return "shipped"

    @agent.tool_plain(requires_approval=True)
    def refund(order: int):
        refunded.append(order)
        return "paid"

    @agent.tool_plain
    def flaky(order: int):
        raise ModelRetry("down")

    async def endpoint(request):
        return await AGUIAdapter.dispatch_request(request, agent=agent)

    project.cases(
        case("yes", "lookup", {"text": "refund", "approval": "approve"}, "so?"),
        case("failed", "flaky", "so?", overall={"toolCalls": [{"name": "flaky", "ok": False}]}),
        case("no", {"text": "refund", "approval": "reject"}, expect={"asksApproval": "refund"}),
    )
    with asgi_server(Starlette(routes=[Route("/", endpoint, methods=["POST"])])) as url:
        configure(project, "ag-ui", url=url)
        done = project.eval()
    assert (done.code, refunded, turn(done, "yes")["reply"]) == (0, [7], "results: shipped, paid"), done
    assert calls(done, "yes", 1) == [
        {"name": "refund", "arguments": {"order": 7}, "result": "paid", "approval": "approved"}
    ]
    assert [call["approval"] for call in calls(done, "no")] == ["rejected"]


def says(text, message="m", **more):
    return {"type": "TEXT_MESSAGE_CHUNK", "messageId": message, "delta": text, **more}


def finished(**more):
    return {"type": "RUN_FINISHED", "threadId": "t", "runId": "r", **more}


def test_the_less_common_events(project, serve):
    call = {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "f", "delta": '{"a"'}
    rest = {"type": "TOOL_CALL_CHUNK", "delta": ": 1}"}
    asks = {"id": "i", "reason": "confirm", "responseSchema": {"properties": {"go": {"type": "boolean"}}}}
    listed = {"id": "d", "type": "function", "function": {"name": "g", "arguments": "{}"}}

    def handler(seen):
        run, sent = core.RunAgentInput.model_validate(seen.json), seen.json["messages"]
        snapshot = [
            *sent,
            {"id": "renamed", "role": "assistant", "content": "One.", "toolCalls": [listed]},
            {"id": "t", "role": "tool", "toolCallId": "d", "content": "", "error": "down"},
            {"id": "last", "role": "assistant", "content": "Two."},
        ]
        events = {
            "chunks": [
                says("inner", "s", subagentRunId="sub"),
                call | {"subagentRunId": "sub"},
                rest,
                says("Hi"),
                says("!", None),
                finished(),
            ],
            "snapshot": [says("One."), {"type": "MESSAGES_SNAPSHOT", "messages": snapshot}, finished()],
            "state": [
                {"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/cart/-", "value": "tea"}]},
                says(",".join(run.state["cart"])),
                finished(),
            ],
            "client": [call, rest, finished(outcome={"type": "success", "pendingToolCallIds": ["c"]})],
            "cancelled": [says("half"), finished(outcome={"type": "cancelled"})],
            "nothing": [finished()],
            "ask": [says(str(run.resume[0].payload)), finished()]
            if run.resume
            else [finished(outcome={"type": "interrupt", "interrupts": [asks]})],
        }[next(each["content"] for each in reversed(sent) if each["role"] == "user")]
        TypeAdapter(list[core.Event]).validate_python(events)
        return sse(*events)

    url = serve(handler).url
    configure(project, "ag-ui", 'state = { cart = ["milk"] }', url=url)
    project.cases(
        *(case(name, name, name) for name in ("chunks", "snapshot", "state")),
        *map(case, ["client", "cancelled", "nothing"]),
        case("ask", {"text": "ask", "approval": "reject"}),
    )
    done = project.eval()
    assert (turn(done, "chunks")["reply"], calls(done, "chunks")) == (
        "Hi!",
        [{"name": "f", "arguments": {"a": 1}, "unconfirmed": True}],
    )
    assert turn(done, "snapshot", 0)["reply"] == "One.\nTwo."
    assert calls(done, "snapshot") == [{"name": "g", "arguments": {}, "result": "", "error": "down"}]
    assert turn(done, "state")["reply"] == "milk,tea"
    assert "not run" in calls(done, "client")[0]["error"]
    assert "cancelled" in error(done, "cancelled")
    assert "without a message" in error(done, "nothing")
    assert turn(done, "ask")["reply"] == "{'go': False}"

    configure(
        project, "ag-ui", 'state = { cart = [] }\nresume = ["{{approval}}", "{{pause.reason}}"]', url=url
    )
    assert turn(project.eval("ask"), "ask")["reply"] == "['reject', 'confirm']"
