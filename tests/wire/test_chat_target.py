import asyncio
import json

import pytest
from aiohttp import web
from anthropic.types import RawMessageStreamEvent
from openai.types.chat import ChatCompletionChunk
from pydantic import TypeAdapter
from support.servers import completion
from support.wire_agents import halves
from support.wire_runs import calls, case, configure, error, sse, turn

TOOLS = """
    [[targets.main.tools]]
    name = "order"
    description = "Looks an order up."
    parameters = { type = "object", properties = { id = { type = "integer" } } }
    result = { state = "{{context.state}}" }

    [[targets.main.tools]]
    name = "refund"
    error = "too late"
"""
ASKED = [("order", '{"id": 7}'), ("refund", ""), ("invented", "{}"), ("order", '{"id": ')]
SIGNATURE = {"extra_content": {"google": {"thought_signature": "s"}}}


def chunk(delta=None, finish=None, **more):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {
        "id": "c1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": choices,
    } | more


def as_openai(seen, text, asked):
    made = [
        {"id": f"t{n}", "type": "function", "function": {"name": name, "arguments": arguments}} | SIGNATURE
        for n, (name, arguments) in enumerate(asked)
    ]
    whole = completion(text, tool_calls=made)
    if not seen.json.get("stream"):
        return whole
    deltas = [{"content": half} for half in halves(text)]
    deltas += [
        {"tool_calls": [call | {"index": n, "function": {"name": asked[n][0]}}]}
        for n, call in enumerate(made)
    ]
    for n, (_, arguments) in enumerate(asked):
        deltas += [
            {"tool_calls": [{"index": n, "function": {"arguments": half}}]} for half in halves(arguments)
        ]
    chunks = [*map(chunk, deltas), chunk({}, "stop"), chunk(usage=whole["usage"])]
    return sse(*(ChatCompletionChunk.model_validate(each).to_dict() for each in chunks), "[DONE]")


def as_anthropic(seen, text, asked):
    uses = [
        {"type": "tool_use", "id": f"t{n}", "name": name, "input": {}} for n, (name, _) in enumerate(asked)
    ]
    message = {"id": "c1", "type": "message", "role": "assistant", "model": "m", "content": []}
    if not seen.json.get("stream"):
        blocks = [use | {"input": json.loads(each[1] or "{}")} for use, each in zip(uses, asked, strict=True)]
        return message | {
            "content": [{"type": "text", "text": text}, *blocks],
            "usage": {"input_tokens": 10, "output_tokens": 5},
        }
    events = [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 10, "output_tokens": 1}}}
    ]
    for n, (block, (_, whole)) in enumerate(
        zip([{"type": "text", "text": ""}, *uses], [("", text), *asked], strict=True)
    ):
        kind, key = ("input_json_delta", "partial_json") if n else ("text_delta", "text")
        events.append({"type": "content_block_start", "index": n, "content_block": block})
        events += [
            {"type": "content_block_delta", "index": n, "delta": {"type": kind, key: half}}
            for half in halves(whole)
        ]
    events += [
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(events)
    return sse(("ping", {"type": "ping"}), *((event["type"], event) for event in events))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_tools_with_canned_results(project, serve, provider, stream):
    answer, asked = (as_openai, ASKED) if provider == "openai" else (as_anthropic, ASKED[:3])
    script = iter([("Checking.", asked), ("It is late.", []), ("Bye.", [])])
    server = serve(lambda seen: answer(seen, *next(script)))
    configure(
        project,
        "chat",
        TOOLS,
        model=f"{provider}/m",
        base_url=server.url + "/v1",
        system="Be brief.",
        stream=stream,
    )
    project.cases(case("a", "Where is it?", "Thanks", context={"state": "late"}))
    done = project.eval()

    first = turn(done, "a", 0)
    assert (first["reply"], first["usage"]) == (
        "Checking.\nIt is late.",
        {"inputTokens": 20, "outputTokens": 10},
    ), done
    assert (
        calls(done, "a", 0)
        == [
            {"name": "order", "arguments": {"id": 7}, "result": {"state": "late"}},
            {"name": "refund", "arguments": {}, "error": "too late"},
            {"name": "invented", "arguments": {}, "error": "there is no tool named invented"},
            {"name": "order", "arguments": '{"id": ', "error": "the arguments are not a JSON object"},
        ][: len(asked)]
    )
    assert (turn(done, "a")["reply"], calls(done, "a")) == ("Bye.", [])
    last = server.requests[2].json
    if provider == "openai":
        assert [each["role"] for each in last["messages"]] == [
            "system",
            "user",
            "assistant",
            *["tool"] * 4,
            "assistant",
            "user",
        ]
        assert last["messages"][2]["tool_calls"][0].items() >= SIGNATURE.items()
        assert last["messages"][3] == {"role": "tool", "tool_call_id": "t0", "content": '{"state":"late"}'}
        assert last["tools"][0]["function"]["description"] == "Looks an order up."
    else:
        assert (last["system"], last["tools"][1]["input_schema"]["type"]) == ("Be brief.", "object")
        assert last["messages"][1]["content"][1]["input"] == {"id": 7}
        assert last["messages"][2]["content"][1] == {
            "type": "tool_result",
            "tool_use_id": "t1",
            "content": "Error: too late",
            "is_error": True,
        }


def test_the_loop_is_bounded_and_each_call_is_counted_and_timed(project, serve):
    async def handler(seen):
        await asyncio.sleep(0.05)
        return as_openai(seen, "", [("refund", "{}")])

    server = serve(handler)
    configure(project, "chat", TOOLS, model="m", base_url=server.url, max_steps=3)
    project.cases(case("a"))
    done = project.eval()
    assert "still calling tools after 3 steps" in error(done, "a")
    assert (len(calls(done, "a")), turn(done, "a")["ms"] >= 150) == (3, True)
    spend = done.data["summary"]["spend"]["agent"]
    assert (spend["calls"], spend["tokens"]["inputTokens"]) == (3, 30)
    assert (project.eval("--budget-calls", 2).code, len(server.requests)) == (1, 5)


def test_streams_as_servers_really_send_them(project, serve):
    def call(name, **more):
        return chunk({"tool_calls": [{"function": {"name": name, "arguments": "{}"}, **more}]})

    streams = {
        "no-index": [call("f"), call("g"), "[DONE]"],
        "one-index": [call("f", index=0, id="a"), call("g", index=0, id="b"), "[DONE]"],
        "refusal": [chunk({"refusal": "I can"}), chunk({"refusal": "not."}), "[DONE]"],
        "cut": [chunk({"content": "half"})],
        "failed": [chunk({"content": "half"}), {"error": {"message": "overloaded"}}],
        "thought": [chunk({"reasoning_content": "hm"}, "length"), "[DONE]"],
        "void": ["[DONE]"],
    }

    def handler(seen):
        if "stream_options" in seen.json:
            return web.json_response({"error": {"message": "unknown field stream_options"}}, status=400)
        text = seen.json["messages"][-1]["content"]
        return sse(*streams[text]) if text in streams else completion("all at once")

    configure(project, "chat", model="m", base_url=serve(handler).url, stream=True)
    project.cases(*map(case, [*streams, "whole"]))
    done = project.eval()
    for name in ("no-index", "one-index"):
        assert [each["name"] for each in calls(done, name)] == ["f", "g"]
    assert (turn(done, "refusal")["reply"], turn(done, "whole")["reply"]) == ("I cannot.", "all at once")
    assert "stopped before its end" in error(done, "cut")
    assert "overloaded" in error(done, "failed")
    assert "no answer: length" in error(done, "thought")
    assert "not a completion" in error(done, "void")


def test_a_preset_sends_its_key_and_a_plain_run_imports_little(project, serve):
    server = serve(lambda seen: completion("hi"))
    configure(project, "chat", "params = { temperature = 0 }", model="openai/m")
    env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-made-up", "PYTHONPROFILEIMPORTTIME": "1"}
    done = project.run("invoke", "hello", env=env)
    (sent,) = server.requests
    assert (sent.headers["Authorization"], "X-Passbar-Eval" in sent.headers) == ("Bearer sk-made-up", True)
    assert sent.json == {"model": "m", "messages": [{"role": "user", "content": "hello"}], "temperature": 0}
    assert "passbar.llm.client" in done.err
    assert not [name for name in ("jmespath", "llm.streams", "agents.templates") if name in done.err]
