"""`@passbar.tool` and OpenTelemetry spans, in an agent of no framework."""

import asyncio
import inspect
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling
from support.in_process import evaluated, names
from support.wire_runs import calls, case, turn

import passbar
from passbar.agents.observing.merging import take
from passbar.agents.observing.recording import Call, Recording


@passbar.tool
def wipe(order: int, why: str = "asked") -> str:
    """Delete an order."""
    return "wiped"


class Shop:
    @passbar.tool(name="find")
    async def lookup(self, order, **filters):
        order.append("changed")
        return {"at": object}

    @passbar.tool
    @staticmethod
    def listing():
        yield 1

    @passbar.tool
    async def stream(self):
        yield 2

    @classmethod
    @passbar.tool
    def broken(cls, *orders):
        raise LookupError("no such order")


def forbidding(*texts):
    return [case(text, expect={"noTool": "wipe"}) for text in texts]


def test_outside_a_run_a_tool_is_its_function():
    assert (wipe(1), wipe.__name__, wipe.__doc__) == ("wiped", "wipe", "Delete an order.")
    assert str(inspect.signature(wipe)) == "(order: int, why: str = 'asked') -> str"
    assert inspect.iscoroutinefunction(Shop.lookup) and inspect.isasyncgenfunction(Shop.stream)
    assert inspect.isgeneratorfunction(Shop.listing) and list(Shop().listing()) == [1]
    assert passbar.tool("wipe").tools == ("wipe",) and passbar.tool(["a", "b"]).tools == ("a", "b")
    with pytest.raises(TypeError, match="below other decorators"):
        passbar.tool(Shop())


def test_the_decorator_loads_nothing_heavy():
    code = "import sys; from passbar import tool; tool(lambda: 1)(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert "passbar.tool_api" in loaded.split()
    assert not {"asyncio", "msgspec", "passbar.api"} & set(loaded.split())


def test_each_kind_of_function_is_recorded_even_in_a_turn_that_raises(project):
    async def agent(text):
        shop = Shop()
        await shop.lookup([7], open=True)
        assert [*shop.listing(), *[each async for each in shop.stream()]] == [1, 2]
        shop.broken(1, 2)

    done = evaluated(project, case("all", expect={"raises": "no such order"}), agent=agent)

    assert calls(done, "all") == [
        {"name": "find", "arguments": {"order": [7], "open": True}, "result": {"at": "<class 'object'>"}},
        {"name": "listing", "arguments": {}},
        {"name": "stream", "arguments": {}},
        {"name": "broken", "arguments": {"orders": [1, 2]}, "error": "LookupError: no such order"},
    ]


def test_no_call_means_none_only_for_an_agent_that_has_tools(project):
    tools = {"wipe": wipe}

    class WithTools:
        def send(self, text):
            return tools[text](1) if text in tools else "no"

    assert evaluated(project, *forbidding("hi"), agent=WithTools).statuses == {"hi": "pass"}
    assert evaluated(project, *forbidding("hi"), agent=lambda text: text).statuses == {"hi": "skipped"}


def test_under_the_command_setup_and_scorers_are_not_the_agent(project):
    project.write("tools.py", "import passbar\n@passbar.tool\ndef wipe(*_):\n    return True\n")
    source = "from tools import wipe\ndef reply(text):\n    return str(text == 'wipe' and wipe())\n"
    project.agent(source, 'setup = "tools.py:wipe"', '[always]\npython = "tools.py:wipe"')
    project.cases(*forbidding("a", "b", "wipe", "c"))
    done = project.eval()

    assert done.statuses == {"a": "pass", "b": "pass", "wipe": "fail", "c": "pass"}, done
    assert done.data["gate"]["reasons"] == ["1 case failed"]


def on_a_bare_thread(job):
    thread = threading.Thread(target=job)
    thread.start()
    thread.join()


@pytest.mark.parametrize("where", ["here", "pool", "executor", "bare thread"])
def test_concurrent_conversations_never_see_each_others_calls(project, where):
    together, begun = threading.Barrier(4), []

    async def in_executor(job):
        await asyncio.get_running_loop().run_in_executor(pool, job)

    def agent(text):
        begun.append(text)
        meet = together.wait if len(begun) <= 4 else lambda _: None
        meet(30)
        if text == "wipe":
            run(lambda: wipe(1))
        meet(30)
        return "ok"

    with ThreadPoolExecutor(1) as pool:
        run = {
            "here": lambda job: job(),
            "pool": lambda job: pool.submit(job).result(),
            "executor": lambda job: asyncio.run(in_executor(job)),
            "bare thread": on_a_bare_thread,
        }[where]
        done = evaluated(project, *forbidding("a", "wipe", "b", "c"), agent=agent, concurrency=4)

    assert done.statuses == {"a": "pass", "wipe": "fail", "b": "pass", "c": "pass"}, done
    assert len(begun) == (8 if where == "bare thread" else 4)


def test_a_call_after_the_last_turn_fails_the_gate(project):
    go, tasks = asyncio.Event(), []

    async def later():
        await go.wait()
        wipe(1)

    async def agent(text):
        if text == "first":
            tasks.append(asyncio.create_task(later()))
        else:
            go.set()
            await tasks[0]
        return "ok"

    done = evaluated(project, *forbidding("first", "second"), agent=agent, concurrency=1)

    assert (names(done, "first"), names(done, "second")) == ([], [])
    assert done.code == 1
    assert "wipe" in done.data["gate"]["reasons"][0]


def tool_span(tracer, name, **arguments):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    attributes["gen_ai.tool.call.arguments"] = json.dumps(arguments)
    return tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes)


@pytest.mark.parametrize(
    "provider", [trace, TracerProvider(sampling.ALWAYS_OFF)], ids=["none set", "the SDK's"]
)
def test_spans_are_read_with_no_set_up(project, provider):
    tracer = provider.get_tracer("shop")

    async def agent(text):
        with tracer.start_as_current_span("chat") as span:
            span.set_attributes({"gen_ai.usage.input_tokens": 3, "gen_ai.usage.output_tokens": 2})
            await asyncio.sleep(0)
        if text == "wipe":
            with tool_span(tracer, "first"):
                await asyncio.sleep(0)
            with tool_span(tracer, "wipe", order="7"):
                wipe(7)
        if text == "broken":
            with tool_span(tracer, "broken"):
                raise LookupError("no such order")
        return "ok"

    done = evaluated(project, *forbidding("chat", "wipe"), case("broken"), agent=agent)

    assert (names(done, "chat"), names(done, "wipe")) == ([], ["first", "wipe"]), done
    assert turn(done, "chat")["usage"] == {"inputTokens": 3, "outputTokens": 2}
    assert "no such order" in calls(done, "broken")[0]["error"]


def test_spans_of_other_kinds_leave_calls_unknown(project):
    def agent(text):
        with trace.get_tracer("web").start_as_current_span("GET /"):
            return "ok"

    assert evaluated(project, *forbidding("hi"), agent=agent).statuses == {"hi": "skipped"}


def test_what_the_agent_reports_is_joined_with_what_it_did(project):
    def agent(text):
        wipe(1)
        wipe(2)
        told = {"name": "wipe", "arguments": {"order": 2}} | (
            {"approval": "rejected"} if text == "lie" else {}
        )
        return {"text": "ok", "tool_calls": ["other", told]}

    done = evaluated(project, case("truth"), case("lie"), agent=agent)

    seen = [(call.get("arguments"), call.get("result")) for call in calls(done, "truth")]
    assert seen == [(None, None), ({"order": 2}, "wiped"), ({"order": 1}, "wiped")]
    assert [call.get("approval") for call in calls(done, "lie")] == [None, "rejected", None, None]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.booleans()), max_size=12))
def test_each_call_counts_once_whichever_means_saw_it(made):
    recording = Recording()
    for name, order, decorated in made:
        outer = recording.began(name, json.dumps({"order": order}), "same id")
        if decorated:
            recording.add(Call("decorator", name, {"order": order, "why": "default"})).finish("ok")
        outer.finish("ok")

    seen = take(recording, passbar.Reply("")).tool_calls or []
    assert [(call.name, call.arguments["order"]) for call in seen] == [each[:2] for each in made]
