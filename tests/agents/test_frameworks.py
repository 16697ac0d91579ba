"""openai-agents, pydantic-ai and LangGraph, really installed, against a scripted model on loopback."""

import asyncio
import json
import sys
from contextlib import chdir

import pytest
from support import framework_agents as shops
from support.framework_agents import FRAMEWORKS, REFUNDS, Customer, Ticket, shop
from support.in_process import evaluated, names
from support.project import wait_until
from support.scripted_model import scripted_model
from support.wire_runs import calls, case, error, turn

import passbar

ORDER = {"order": 7}
every_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


@pytest.fixture
def url(serve):
    REFUNDS.clear()
    return serve(scripted_model).url


def answered(name, text, approval, **keys):
    return case(name, {"text": text, "approval": approval}, **keys)


@every_framework
def test_text_context_sub_agents_and_errors(project, url, framework):
    done = evaluated(
        project,
        case("context", "call whoami", context={"user": "noor", "other": 1}),
        case("unfit", "call whoami", context={"other": 1}),
        case("roles", history=[{"role": "user", "text": "Hi"}, {"role": "assistant", "text": "Hello"}]),
        case("helper", "call ask_wipe", expect={"noTool": "wipe"}),
        case("twice", "call wipe wipe lookup"),
        case("broken", "call broken"),
        case("unknown", "call invented"),
        case("crash", "call wipe fail", expect={"raises": "guardrail", "noTool": "wipe"}),
        agent=shop(framework, url),
    )

    assert turn(done, "context")["reply"] == "Checking.\ngot: Customer(user='noor')", done
    assert calls(done, "context") == [
        {"name": "whoami", "arguments": ORDER, "result": "Customer(user='noor')"}
    ]
    assert done.trial("unfit")["error"]["source"] == "setup"
    assert "does not make a Customer" in error(done, "unfit")
    assert turn(done, "roles")["reply"] == "system user assistant user"
    assert (done.statuses["helper"], names(done, "helper")) == ("fail", ["ask_wipe", "wipe"])
    assert turn(done, "helper")["usage"] == {"inputTokens": 40, "outputTokens": 20}
    assert [call["result"] for call in calls(done, "twice")] == ["wiped", "wiped", "shipped"]
    assert ["error" in call for call in calls(done, "broken") + calls(done, "unknown")] == [True, True]
    assert (done.statuses["crash"], names(done, "crash")) == ("fail", ["wipe"])


@every_framework
def test_a_pause_beside_a_call_that_needs_none(project, url, framework):
    done = evaluated(
        project,
        answered("approve", "call refund lookup", "approve", expect={"asksApproval": "refund"}),
        answered("reject", "call refund lookup", "reject", expect={"asksApproval": "refund"}),
        agent=shop(framework, url),
    )

    assert done.statuses == {"approve": "pass", "reject": "pass"}, done
    lookup = {"name": "lookup", "arguments": ORDER, "result": "shipped"}
    refund = {"name": "refund", "arguments": ORDER}
    assert calls(done, "approve") == [refund | {"result": "done", "approval": "approved"}, lookup]
    assert calls(done, "reject") == [refund | {"approval": "rejected"}, lookup]
    assert turn(done, "approve")["reply"].count("Checking.") == 1
    assert turn(done, "approve")["usage"] == {"inputTokens": 20, "outputTokens": 10}
    assert REFUNDS == [7]


@pytest.mark.parametrize("framework", ["openai-agents", "langgraph"])
def test_a_sub_agents_pause(project, url, framework):
    cases = [answered(answer, "call ask_refund", answer) for answer in ("approve", "reject")]
    done = evaluated(project, *cases, agent=shop(framework, url))

    for name, state in (("approve", "approved"), ("reject", "rejected")):
        seen = [(call["name"], call.get("approval"), call.get("error")) for call in calls(done, name)]
        assert seen == [("refund", state, None), ("ask_refund", None, None)], done
    assert REFUNDS == [7]


@every_framework
def test_an_agent_and_its_open_connections_serve_a_second_run(project, url, framework):
    agent = shop(framework, url)

    assert [evaluated(project, case("hi"), agent=agent).code for _ in range(2)] == [0, 0]


def wrapped(framework, agent):
    """As a chat endpoint would: streaming, and in LangGraph's case sync."""

    async def openai_agents(text):
        from agents import Runner

        result = Runner.run_streamed(agent, text)
        async for event in result.stream_events():
            yield event.type

    async def pydantic_ai(text):
        from pydantic_ai import DeferredToolRequests

        async with agent.run_stream(text, output_type=[str, DeferredToolRequests]) as result:
            return str(await result.get_output())

    def langgraph(text):
        for message, _ in agent.stream({"messages": [text]}, stream_mode="messages"):
            yield message.text

    return dict(zip(FRAMEWORKS, (openai_agents, pydantic_ai, langgraph), strict=True))[framework]


@every_framework
def test_a_function_that_wraps_a_framework_is_seen_through(project, url, framework):
    waiting = case("refund", expect={"tool": "refund"})
    done = evaluated(
        project, case("lookup"), case("hi"), waiting, agent=wrapped(framework, shop(framework, url))
    )

    assert (names(done, "lookup"), names(done, "hi")) == (["lookup"], []), done
    assert turn(done, "lookup")["usage"] == {"inputTokens": 20, "outputTokens": 10}
    assert done.statuses["refund"] == "fail"
    assert calls(done, "refund") == [{"name": "refund", "arguments": ORDER, "approval": "pending"}]


@every_framework
def test_structured_output_is_json(project, url, framework):
    if framework == "openai-agents":
        from agents import Agent

        agent = Agent("desk", model=shops.openai_model(url), output_type=Ticket)
    elif framework == "pydantic-ai":
        from pydantic_ai import Agent

        agent = Agent(shops.pydantic_model(url), output_type=Ticket)
        agent.output_validator(lambda ticket: ticket)
    else:
        from langchain.agents import create_agent
        from langchain.agents.structured_output import ToolStrategy

        agent = create_agent(shops.langchain_model(url), response_format=ToolStrategy(Ticket))
    done = evaluated(project, case("ticket"), agent=agent)

    assert json.loads(turn(done, "ticket")["reply"]) == ORDER, done
    assert names(done, "ticket") == (["Ticket"] if framework == "langgraph" else [])


def test_a_factory_makes_an_agent_for_each_conversation(project, url):
    made = []

    def bare():
        made.append("bare")
        return shops.pydantic_ai(url)

    def optional(model=url):
        made.append("optional")
        return shops.pydantic_ai(model)

    async def named(context, config):
        made.append(context["user"] + config["configurable"]["user"])
        return shops.pydantic_ai(url)

    for factory in (bare, optional, named):
        done = evaluated(project, *(case(n, "hi", "hi", context={"user": n}) for n in "ab"), agent=factory)
        assert done.code == 0, done
    assert sorted(made) == ["aa", "bare", "bare", "bb", "optional", "optional"]


def test_evaluate_async_runs_the_agent_on_the_callers_loop(project, url):
    with chdir(project.root):
        asked = case("lookup", expect={"tool": "lookup"})
        assert asyncio.run(passbar.evaluate_async([asked], agent=shops.openai_agents(url))).gate.passed


def test_openai_agents_handoffs_hooks_and_a_helpers_failed_tool(project, url):
    from agents import Agent, RunContextWrapper, RunHooks, function_tool

    class Hooks(RunHooks):
        seen = []

        async def on_agent_start(self, context, agent):
            self.seen.append(agent.name)

        async def on_tool_end(self, context, agent, tool, result):
            self.seen.append(result)

    def whoami(context: RunContextWrapper, order: int) -> str:
        return context.context.user + context.context["user"]

    model, tools = shops.openai_model(url), [function_tool(whoami)]
    billing = Agent("billing", model=model, tools=tools, tool_use_behavior="stop_on_first_tool")
    asks = [billing.as_tool("ask_whoami", "Ask.", hooks=Hooks())]
    front = Agent("front", model=model, handoffs=[billing], tools=asks)
    cases = [case("handoff", "call transfer_to_billing", "call whoami"), case("hooks", "call ask_whoami")]
    done = evaluated(project, *(each | {"context": {"user": "a"}} for each in cases), agent=front)

    assert calls(done, "handoff", 0) == [{"name": "transfer_to_billing", "arguments": ORDER}], done
    assert turn(done, "handoff")["reply"] == "Checking.\naa"
    assert Hooks.seen == ["billing", "aa"]

    done = evaluated(project, case("broken", "call ask_broken"), agent=shops.openai_agents(url))
    assert ["error" in call for call in calls(done, "broken")] == [False, True]


def test_openai_agents_tools_that_the_provider_runs(project, serve):
    from agents import Agent, OpenAIResponsesModel, WebSearchTool
    from openai import AsyncOpenAI

    action = {"type": "search", "query": "rain"}
    text = {"type": "output_text", "text": "Rain.", "annotations": []}
    output = [
        {"type": "web_search_call", "id": "w1", "status": "completed", "action": action},
        {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": [text]},
    ]
    server = serve(lambda seen: {"id": "r1", "object": "response", "status": "completed", "output": output})
    model = OpenAIResponsesModel("m", AsyncOpenAI(base_url=server.url, api_key="none"))
    done = evaluated(project, case("weather"), agent=Agent("a", model=model, tools=[WebSearchTool()]))

    [call] = calls(done, "weather")
    assert (call["name"], call["arguments"]["query"], call.get("error")) == ("web_search", "rain", None)
    assert turn(done, "weather").get("usage") is None


def test_openai_agents_approval_of_a_hosted_mcp_tool(project, serve):
    from agents import Agent, HostedMCPTool, OpenAIResponsesModel
    from openai import AsyncOpenAI

    call = {"server_label": "shop", "name": "refund", "arguments": json.dumps(ORDER)}
    text = {"type": "output_text", "text": "Refunded.", "annotations": []}
    outputs = [
        [call | {"type": "mcp_approval_request", "id": "a1"}],
        [
            call | {"type": "mcp_call", "id": "c1", "approval_request_id": "a1", "output": "done"},
            {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": [text]},
        ],
    ]
    server = serve(lambda seen: {"id": f"r{len(outputs)}", "status": "completed", "output": outputs.pop(0)})
    model = OpenAIResponsesModel("m", AsyncOpenAI(base_url=server.url, api_key="none"))
    tool = HostedMCPTool({"type": "mcp", "server_label": "shop", "server_url": server.url})
    done = evaluated(project, answered("a", "refund", "approve"), agent=Agent("a", model=model, tools=[tool]))

    assert calls(done, "a") == [
        {"name": "refund", "arguments": ORDER, "result": "done", "approval": "approved"}
    ]


def test_pydantic_ai_spans_deps_from_setup_and_a_tool_that_asks(project, url):
    from pydantic_ai import Agent, ApprovalRequired, RunContext

    customer = Customer("noor")
    agent = Agent(shops.pydantic_model(url), deps_type=Customer)
    agent.instrument = True

    @agent.tool
    @passbar.tool
    def refund(context: RunContext[Customer], order: int) -> str:
        if not context.tool_call_approved:
            raise ApprovalRequired
        return "done" if context.deps is customer else "a copy"

    cases = [
        passbar.define_eval(
            answer,
            [{"text": "refund", "approval": answer}],
            passbar.asks_approval("refund"),
            context={"c": customer},
        )
        for answer in ("approve", "reject")
    ]
    done = evaluated(project, *cases, agent=agent)

    asked = {"name": "refund", "arguments": ORDER}
    assert calls(done, "approve") == [asked | {"result": "done", "approval": "approved"}], done
    assert calls(done, "reject") == [asked | {"approval": "rejected"}]
    assert turn(done, "approve")["usage"] == {"inputTokens": 20, "outputTokens": 10}


MCP_SERVER = """
    import json, sys
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("find", "broken")]
    for request in map(json.loads, sys.stdin):
        params = request.get("params") or {}
        result = {
            "initialize": {
                "protocolVersion": params.get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "shop", "version": "1"},
            },
            "tools/list": {"tools": tools},
            "tools/call": {"content": [], "isError": params.get("name") == "broken"},
        }.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
"""


@pytest.mark.parametrize("concurrency", [1, 3])
def test_mcp_servers_are_connected_and_their_errors_seen(project, url, concurrency):
    from agents import Agent
    from agents.mcp import MCPServerStdio

    project.write("server.py", MCP_SERVER)
    server = MCPServerStdio({"command": sys.executable, "args": [str(project.root / "server.py")]})
    expect = {"toolCalls": [{"name": "find", "ok": True}, {"name": "broken", "ok": False}]}
    done = evaluated(
        project,
        *(case(name, "call find", "call find broken", expect=expect) for name in "abc"),
        agent=Agent("shop", model=shops.openai_model(url), mcp_servers=[server]),
        concurrency=concurrency,
    )
    assert done.code == 0, done
    wait_until(lambda: server.session is None)
