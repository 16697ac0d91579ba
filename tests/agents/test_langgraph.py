"""The graphs that people build by hand, and each of LangGraph's ways to pause."""

import operator
import threading
from typing import Annotated, Any, TypedDict

import pytest
from support import framework_agents as shops
from support.in_process import evaluated, names
from support.scripted_model import scripted_model
from support.wire_runs import calls, case, turn

import passbar


@pytest.fixture
def url(serve):
    shops.REFUNDS.clear()
    return serve(scripted_model).url


def hand_built(url, run_tools, messages=None):
    from langgraph.graph import END, StateGraph
    from langgraph.graph.message import add_messages

    model = shops.langchain_model(url)
    channel = messages or Annotated[list, add_messages]

    class State(TypedDict):
        messages: channel
        # No serializer could store it.
        lock: Any

    def think(now):
        kept = now["messages"] if messages is list else []
        return {"messages": [*kept, model.invoke(now["messages"])], "lock": threading.Lock()}

    graph = StateGraph(State).add_node("model", think).add_node("tools", run_tools).set_entry_point("model")
    graph.add_conditional_edges("model", lambda now: "tools" if now["messages"][-1].tool_calls else END)
    return graph.add_edge("tools", "model")


def pausing(way, url):
    from langchain.agents import create_agent
    from langchain_core.messages import ToolMessage
    from langgraph.prebuilt import ToolNode
    from langgraph.types import interrupt

    def refund(order: int) -> str:
        """Refund an order."""
        return shops.refund.__wrapped__(order) if interrupt("Sure?") else "cancelled"

    def asking_node(now):
        [call] = now["messages"][-1].tool_calls
        result = shops.refund(**call["args"]) if interrupt("Sure?") else "cancelled"
        return {"messages": [ToolMessage(result, tool_call_id=call["id"])]}

    return {
        "per call": lambda: shops.langgraph(url, "per_call"),
        "in a tool": lambda: create_agent(shops.langchain_model(url), [passbar.tool(refund)]),
        "in a node": lambda: hand_built(url, asking_node).compile(),
        "breakpoint": lambda: hand_built(url, ToolNode([shops.refund])).compile(interrupt_before=["tools"]),
    }[way]()


@pytest.mark.parametrize("way", ["per call", "in a tool", "in a node", "breakpoint"])
def test_each_way_to_pause(project, url, way):
    cases = [
        case(answer, {"text": "refund", "approval": answer}, "recall") for answer in ("approve", "reject")
    ]
    done = evaluated(project, *cases, agent=pausing(way, url))

    for name, reply, state in (("approve", "Refunded.", "approved"), ("reject", "Left alone.", "rejected")):
        assert [each["reply"] for each in done.trial(name)["turns"]] == [reply, "heard:refund"], done
        seen = [(call["name"], call.get("approval"), call.get("error")) for call in calls(done, name, 0)]
        assert seen == [("refund", state, None)]
    assert shops.REFUNDS == [7]


@pytest.mark.parametrize("messages", [None, list, Annotated[list, operator.add]], ids=["ids", "plain", "add"])
def test_any_reducer_and_a_node_that_runs_tools_itself(project, url, messages):
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import tool

    def run_tools(now):
        [call] = now["messages"][-1].tool_calls
        result = tool(shops.lookup).invoke(call["args"]) if call["name"] == "lookup" else "by hand"
        kept = now["messages"] if messages is list else []
        return {"messages": [*kept, ToolMessage(result, tool_call_id=call["id"])]}

    asked = case("talk", "lookup", "call other", "recall", history=[{"role": "user", "text": "earlier"}])
    done = evaluated(project, asked, agent=hand_built(url, run_tools, messages).compile())

    replies = [each["reply"] for each in done.trial("talk")["turns"]]
    assert replies == ["It has shipped.", "Checking.\ngot: by hand", "heard:earlier|lookup|call other"], done
    assert [[call["result"] for call in calls(done, "talk", n)] for n in range(3)] == [
        ["shipped"],
        ["by hand"],
        [],
    ]


def test_its_own_checkpointer_is_used_unless_it_is_sync_only(project, url):
    from langgraph.checkpoint.memory import InMemorySaver

    class SyncOnly(InMemorySaver):
        async def aget_tuple(self, config):
            raise NotImplementedError

    for saver in (InMemorySaver(), SyncOnly()):
        done = evaluated(
            project, case("a", "lookup", "recall"), agent=shops.langgraph(url, checkpointer=saver)
        )
        assert (turn(done, "a")["reply"], names(done, "a", 0)) == ("heard:lookup", ["lookup"]), done
        assert list(saver.storage) == (
            [] if isinstance(saver, SyncOnly) else [done.trial("a")["conversationId"]]
        )


def test_a_graph_that_cannot_be_driven_is_refused(project, url):
    from langgraph.graph import StateGraph

    class Question(TypedDict):
        question: str

    graph = StateGraph(Question).add_node("a", lambda now: now).set_entry_point("a")
    for agent, message in ((graph, "not compiled"), (graph.compile(), "has no messages")):
        with pytest.raises(passbar.UsageError, match=message):
            evaluated(project, case("hi"), agent=agent)


@pytest.mark.parametrize("way", ["dict", "command", "loop", "silent loop"])
def test_a_tool_run_as_a_plain_function_never_slips_past_only(project, url, way):
    from langgraph.types import Command

    def run_tools(now):
        [call] = now["messages"][-1].tool_calls
        update = {"messages": [{"role": "tool", "content": "done", "tool_call_id": call["id"]}]}
        return Command(update=update) if way == "command" else update

    def loop(messages):
        model = shops.langchain_model(url)
        messages.append(model.invoke(messages))
        messages += run_tools({"messages": messages})["messages"]
        return model.invoke(messages).text if way == "loop" else "Refunded."

    checks = {"only": {"only": ["refund"]}, "ok": [{"name": "refund", "ok": True}]}
    done = evaluated(
        project,
        *(case(name, "refund", expect={"toolCalls": check}) for name, check in checks.items()),
        agent=loop if "loop" in way else hand_built(url, run_tools).compile(),
    )
    assert done.statuses == {"only": "fail", "ok": "fail" if way == "silent loop" else "pass"}, done


def test_context_seeds_the_state_and_no_reply_is_an_error(project):
    from langgraph.graph import MessagesState, StateGraph

    class State(MessagesState):
        user: str

    class Question(TypedDict):
        user: str

    def greet(now):
        return {"messages": [("ai", f"Hello {now['user']}")] if "user" in now else []}

    def graph(**schemas):
        return StateGraph(State, **schemas).add_node(greet).set_entry_point("greet").compile()

    named = case("named", context={"user": "Noor"}, expect={"equals": "Hello Noor"})
    assert evaluated(project, named, case("mute"), agent=graph()).statuses == {
        "named": "pass",
        "mute": "error",
    }
    with pytest.raises(ValueError, match="has no messages"):
        evaluated(project, named, agent=graph(input_schema=Question))
