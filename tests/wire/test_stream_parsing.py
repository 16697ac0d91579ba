"""Properties of the parsers, and a seeded fuzz of all that reads an agent's events."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passbar import jsondata
from passbar.agents.wire.a2a_parts import PartReader
from passbar.agents.wire.ag_ui_run import Run, Thread
from passbar.agents.wire.calls import CallLog
from passbar.agents.wire.events import Collector, EventSettings
from passbar.errors import Trouble
from passbar.llm.deltas import AnthropicStream, OpenAIStream
from passbar.llm.shapes import reading
from passbar.llm.streams import Event, JsonLines, ServerSentEvents
from passbar.replies import read_reply

line = st.text(st.characters(codec="utf-8", exclude_characters="\r\n\ufeff"), max_size=12)
events = st.lists(
    st.tuples(st.sampled_from(["message", "token"]), st.lists(line, min_size=1, max_size=3)), max_size=5
)
newline = st.sampled_from(["\n", "\r\n", "\r"])
step = st.integers(1, 9)


def parsed(parser, data, size):
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    return [event for chunk in [*chunks, b""] for event in parser.feed(chunk)]


def framed(sent, end="\n"):
    frames = (
        f": ping\nid: 1\nevent: {name}\n" + "".join(f"data: {each}\n" for each in data) + "\n"
        for name, data in sent
    )
    return "".join(frames).replace("\n", end).encode()


@given(events, newline, step, st.sampled_from([b"", b"\xef\xbb\xbf"]))
def test_events_survive_any_chunking_and_line_ending(sent, end, size, mark):
    assert parsed(ServerSentEvents(), mark + framed(sent, end), size) == [
        (name, "\n".join(data)) for name, data in sent
    ]


@given(st.lists(line, max_size=5), st.integers(0, 200))
def test_a_cut_never_yields_half_a_line(sent, cut):
    found = parsed(ServerSentEvents(), framed([("token", [each]) for each in sent])[:cut], 7)
    assert [event.data for event in found] == sent[: len(found)]


@given(st.lists(line, max_size=5), newline, step, st.booleans())
def test_json_lines_survive_any_chunking(sent, end, size, terminated):
    data = end.join(json.dumps(each, ensure_ascii=False) for each in sent) + end * terminated
    assert [json.loads(event.data) for event in parsed(JsonLines(), data.encode(), size)] == sent


@given(
    st.binary(max_size=60)
    | st.lists(st.sampled_from([b"data", b"event", b":", b" ", b"\r", b"\n", b"\xc3"])).map(b"".join),
    step,
)
def test_any_bytes_read_the_same_whole_or_in_pieces(data, size):
    for parser in (ServerSentEvents, JsonLines):
        assert parsed(parser(), data, size) == parsed(parser(), data, 10_000)


def test_a_long_line_in_small_pieces_is_read_whole():
    (event,) = parsed(ServerSentEvents(), b"data: " + b"x" * 4_000_000 + b"\n\n", 100)
    assert len(event.data) == 4_000_000


def read_mapped(stream):
    keys = ("text", "end", "tool_calls", "tool_results", "usage", "error")
    collector = Collector(EventSettings(**{key: f"data.{key}" for key in keys}).paths(""), CallLog())
    for each in stream:
        collector.take(Event("message", json.dumps(each)))
    return read_reply(collector.fields())


def read_ag_ui(stream):
    run = Run(Thread([], {}), "r")
    for each in stream:
        run.take(Event("message", json.dumps(each)))
    return run.reply()


def read_deltas(kind):
    def read(stream):
        parts = kind()
        with reading("a completion", stream):
            for each in stream:
                parts.take(json.dumps(each))
        return parts.answer()

    return read


def read_a2a(stream):
    reader = PartReader()
    with reading("a task", stream):
        return [reader.task(task) for task in stream], reader.take_calls()


CALL = {"id": "c", "index": 0, "function": {"name": "f", "arguments": "{}"}}
PART = {"data": {"id": "c", "name": "f", "args": {}}, "metadata": {"adk_type": "function_call"}}
SAMPLES = {
    "mapped": (
        read_mapped,
        [
            {"tool_calls": [CALL]},
            {"tool_results": {"id": "c", "name": "f", "result": 1}},
            {"text": "a", "usage": {"input_tokens": 1}},
        ],
    ),
    "ag-ui": (
        read_ag_ui,
        [
            {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "a"},
            {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "f", "delta": "{}"},
            {"type": "TOOL_CALL_RESULT", "messageId": "t", "toolCallId": "c", "content": "x"},
            {"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/a", "value": 1}]},
            {
                "type": "MESSAGES_SNAPSHOT",
                "messages": [
                    {"id": "n", "role": "assistant", "content": "b", "toolCalls": [CALL | {"id": "d"}]}
                ],
            },
            {
                "type": "RUN_FINISHED",
                "usage": [{"inputTokens": 1}],
                "outcome": {"type": "interrupt", "interrupts": [{"toolCallId": "c"}]},
            },
        ],
    ),
    "openai": (
        read_deltas(OpenAIStream),
        [{"id": "1", "choices": [{"delta": {"content": "a", "tool_calls": [CALL]}}]}],
    ),
    "anthropic": (
        read_deltas(AnthropicStream),
        [
            {"type": "message_start", "message": {"usage": {"input_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "f"}},
            {"type": "content_block_delta", "index": 0, "delta": {"partial_json": "{}"}},
        ],
    ),
    "a2a": (
        read_a2a,
        [{"id": "t", "status": {"message": {"parts": [PART]}}, "artifacts": [{"parts": [{"text": "a"}]}]}],
    ),
}


def mutated(value, chance):
    if chance.random() < 0.04:
        return chance.choice([None, True, 0, -1.5, "", "x", "\ud800", [], [[]], [None], {}, {"a": {}}])
    if isinstance(value, dict):
        return {key: mutated(item, chance) for key, item in value.items() if chance.random() > 0.02}
    if isinstance(value, list):
        return [mutated(item, chance) for item in value for _ in range(chance.choice([0, 1, 1, 1, 1, 2]))]
    return value


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_stream_is_read_or_is_trouble_and_never_a_crash(name):
    read, sample = SAMPLES[name]
    chance, answered = random.Random(name), 0
    for _ in range(1500):
        with suppress(Trouble):
            read(jsondata.plain([mutated(event, chance) for event in sample]))
            answered += 1
    assert 0 < answered < 1500
