import json

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support.otlp import export, span, tool

from passbar import ToolCall, Usage
from passbar.traces import calls, otlp
from passbar.traces.pairing import joined, reported


def spans(*written, scope="test"):
    return otlp.from_json(export(*written, scope=scope))


def asks(*requests):
    parts = [{"type": "tool_call", "id": id, "name": name, "arguments": args} for id, name, args in requests]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.output.messages": [{"role": "assistant", "parts": parts}],
    }


def tokens(count):
    return {"gen_ai.usage.input_tokens": count, "gen_ai.usage.output_tokens": 1}


@pytest.mark.parametrize(
    ("file", "names", "total"),
    [
        ("quo_tav_agent", ["tavily_search", "tavily_extract"], None),
        ("smol_deep_research_agent", ["web_search", "final_answer"], 25_074),
    ],
)
def test_real_openinference_traces(shared_data, file, names, total):
    lines = (shared_data / "traces-openinference" / f"{file}.otlp.jsonl").read_bytes().splitlines()
    trace = [each for line in lines for each in otlp.from_json(json.loads(line))]
    made, used = calls.tool_calls(trace), calls.usage(trace)
    assert [call.name for call in made] == names
    assert all(isinstance(call.arguments, dict) and not call.error for call in made)
    assert (used and used.total_tokens) == total


def test_spans_of_a_real_pydantic_ai_agent():
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.models.test import TestModel

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    agent = Agent(TestModel())
    agent.instrument = InstrumentationSettings(tracer_provider=provider)

    @agent.tool_plain
    def refund(order: int) -> str:
        return "done"

    used = agent.run_sync("Refund it").usage
    encoded = encode_spans(exporter.get_finished_spans())
    trace = otlp.from_protobuf(encoded.SerializeToString())
    assert otlp.from_json(MessageToDict(encoded)) == trace
    assert calls.tool_calls(trace) == [ToolCall("refund", {"order": 0}, "done")]
    assert calls.usage(trace) == Usage(used.input_tokens, used.output_tokens)


# An MCP client and its server, a request that lends its arguments, and three true repeats.
TANGLE = [
    *spans(
        span(1, None, tokens(30), start=1, end=20),
        span(2, 1, asks(("c1", "find", {"q": 1})) | tokens(10), start=1, end=2),
        span(3, 1, tool("find", "c1"), start=3, end=6),
        span(4, 3, {}, start=3, end=6),
        span(6, 1, asks(("c2", "pay", {"n": 1}), ("c3", "pay", {"n": 1})) | tokens(10), start=7, end=8),
        span(7, 1, tool("pay", n=1), start=9, end=11),
        span(8, 1, tool("pay", n=1), start=10, end=11),
        span(9, 1, asks(("c2", "pay", {"n": 1})) | tokens(10), start=12, end=13),
        span(10, 1, tool("pay", "c2", n=1), start=14, end=15, error="declined"),
    ),
    *spans(span(5, 4, tool("find"), start=4, end=5), scope="mcp"),
    *spans(span(11, 1, asks(("c1", "find", {"q": 1})) | tokens(10), start=1, end=2), scope="second"),
]


@given(st.permutations(TANGLE), st.lists(st.sampled_from(TANGLE)))
def test_each_call_counts_once_in_any_order_of_arrival(arrived, resent):
    pay = ToolCall("pay", {"n": 1})
    expected = [ToolCall("find", {"q": 1}), pay, pay, ToolCall("pay", {"n": 1}, error="declined")]
    assert calls.tool_calls(arrived + resent) == expected
    assert calls.usage(arrived + resent) == Usage(30, 3)


def test_a_tool_that_calls_itself_makes_two_calls():
    trace = spans(span(1, None, tool("walk", depth=1), end=9), span(2, 1, tool("walk", depth=2)))
    assert [call.arguments["depth"] for call in calls.tool_calls(trace)] == [1, 2]


def test_a_request_that_was_not_run_is_still_seen():
    trace = spans(
        span(1, None, asks(("a", "pay", {"n": 1}), ("b", "pay", {"n": 2}))), span(2, None, tool("pay", "b"))
    )
    assert {call.arguments["n"]: call.error for call in calls.tool_calls(trace)} == {
        1: calls.NOT_RUN,
        2: None,
    }


def test_a_failure_needs_no_message():
    trace = spans(span(1, None, tool("a"), error=""), span(2, None, tool("b") | {"error.type": "Timeout"}))
    assert [call.error for call in calls.tool_calls(trace)] == ["failed", "Timeout"]


def test_parents_in_a_loop_and_a_deep_chain():
    assert calls.tool_calls(spans(span(1, 2, {}), span(2, 1, {}), span(3, 1, tool("a")))) == [ToolCall("a")]
    assert calls.usage(spans(span(1, 1, tokens(1)), span(2, 1, tokens(1)))) == Usage(1, 1)
    chain = spans(*(span(n, n - 1, {}) for n in range(2, 5000)), span(5000, 4999, tool("a")))
    assert calls.tool_calls(chain[::-1]) == [ToolCall("a")]


def test_a_request_alone_is_neither_a_success_nor_a_failure():
    assert calls.tool_calls(spans(span(1, None, asks(("a", "pay", {"n": 1}))))) == [
        ToolCall("pay", {"n": 1}, unconfirmed=True)
    ]


@pytest.mark.parametrize(
    ("approval", "attributes", "error", "approvals"),
    [
        (None, {}, None, [None]),
        ("pending", {}, None, ["pending"]),
        ("pending", {"gen_ai.tool.call.result": "paid"}, None, ["pending", None]),
        ("rejected", {}, "refused", ["rejected"]),
        ("rejected", {}, None, ["rejected", None]),
    ],
)
def test_a_reported_call_counts_once_unless_it_ran_against_its_word(approval, attributes, error, approvals):
    traced = calls.sightings(spans(span(1, None, tool("pay", n=1) | attributes, error=error)))
    seen = joined(reported([ToolCall("pay", {"n": 1}, approval=approval)]), traced)
    assert [each.call.approval for each in seen] == approvals
