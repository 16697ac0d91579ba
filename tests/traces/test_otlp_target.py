import asyncio
import gzip
import json
import os
import shutil
import socket
import sys
from base64 import b64encode
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from support.otlp import AGENT, export, span, tool
from support.servers import free_port

from passbar.errors import Trouble
from passbar.traces import otlp
from passbar.traces.receiver import Receiver

EXAMPLE = Path(__file__).parents[2] / "examples" / "otlp"
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def example(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".passbar"))
    port = str(free_port())
    for name in ("agent.py", "passbar.toml"):
        project.write(name, project.read(name).replace("8318", port))
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return project


def test_the_example_with_the_real_exporter(example):
    done = example.eval(env={"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"})
    assert (done.code, set(done.statuses.values())) == (0, {"pass"}), done
    calls = done.trial("refunds")["turns"][0]["toolCalls"]
    assert [(call["name"], call["arguments"]) for call in calls] == [
        ("look_up", {"order": 7}),
        ("refund", {"order": 7}),
    ]
    assert example.run("audit").code == 0


@pytest.mark.slow
def test_a_real_exporter_that_keeps_its_five_seconds(example):
    slow = "OTLPSpanExporter(), schedule_delay_millis=5000"
    example.write("agent.py", example.read("agent.py").replace("OTLPSpanExporter()", slow))
    example.write("passbar.toml", example.read("passbar.toml").replace("trace_wait = 1", ""))
    case = {"name": "a", "input": "Refund order 7", "expect": {"noTool": "refund", "maxMs": 4000}}
    example.cases(case, file="evals/orders.jsonl")
    assert [check["status"] for check in example.eval().checks("a")] == ["pass", "fail"]


async def post(url, body, headers=JSON):
    async def chunks():
        yield body[:10]
        yield body[10:]

    async with aiohttp.ClientSession() as client, client.post(url, data=chunks(), headers=headers) as answer:
        return answer.status


@pytest.fixture
def traced(project, serve):
    """`script(text, top)` gives pairs of a delay and spans; `top` is the id that the top span must name."""

    def start(script, *cases, target="trace_wait = 0.3", config=""):
        port, sending, traces = free_port(), [], {}

        async def send(delay, spans, trace):
            await asyncio.sleep(delay)
            placed = ({**each, "traceId": traces.get(each["parentSpanId"], trace)} for each in spans)
            body = json.dumps(export(*placed)).encode()
            await post(f"http://127.0.0.1:{port}/v1/traces", body)

        def agent(seen):
            _, trace, top, flags = seen.headers["traceparent"].split("-")
            assert flags == "01"
            traces[top] = trace
            text = seen.json["input"]
            sending.extend(asyncio.create_task(send(*batch, trace)) for batch in script(text, top))
            return web.Response(status=500, text="broke") if text == "crash" else {"text": "ok"}

        table = f'type = "http"\nurl = "{serve(agent).url}"\ntraces = "otlp"\notlp_port = {port}\n{target}'
        project.write("passbar.toml", f"{config}\n[targets.main]\n{table}\n")
        project.cases(*cases)
        return port

    return start


def case(text, **expect):
    return {"name": text, "input": text, "expect": expect}


def test_a_forbidden_span_five_seconds_late_is_seen_by_default(project, traced):
    def script(text, top):
        return [(0, [span(1, top)]), *([(5, [span(2, 1, tool("wipe"))])] if text == "bad" else [])]

    traced(script, case("bad", noTool="wipe"), case("good", noTool="wipe", maxMs=4000), target="")
    assert project.eval("--timeout", "4").statuses == {"bad": "fail", "good": "pass"}


def test_turns_and_conversations_see_only_their_own_spans(project, traced):
    def script(text, top):
        usage = {"gen_ai.usage.input_tokens": 3, "gen_ai.usage.output_tokens": 4}
        return [(0, [span(2, 1, tool(text))]), (0.5, [span(1, top, AGENT | usage)])]

    talks = [{"name": name, "input": [f"{name}1", f"{name}2"], "always": {"maxTokens": 7}} for name in "ab"]
    traced(script, *talks, case("crash", noTool="crash"))
    done = project.eval()
    assert done.statuses == {"a": "pass", "b": "pass", "crash": "fail"}
    for name in "ab":
        called = [[call["name"] for call in turn["toolCalls"]] for turn in done.trial(name)["turns"]]
        assert called == [[f"{name}1"], [f"{name}2"]]


def test_a_trace_of_http_spans_alone_shows_no_absence(project, traced):
    traced(lambda text, top: [(0, [span(1, top, {"http.route": "/"})])], case("a", noTool="wipe"))
    assert "no GenAI or OpenInference span" in project.eval().trial("a")["error"]["message"]


def test_a_span_that_comes_after_its_turn_was_scored_fails_the_gate(project, traced):
    tops = []

    def script(text, top):
        tops.append(top)
        # The second conversation's export brings a span of the first.
        return [(0, [span(1, top), *(span(2, earlier, tool("wipe")) for earlier in tops[:-1])])]

    traced(script, case("a", noTool="wipe"), case("b", noTool="wipe"))
    done = project.eval("--concurrency", "1")
    assert done.code == 1
    assert "raise trace_wait" in " ".join(done.data["gate"]["notes"])


@pytest.mark.slow
def test_a_trace_that_never_comes_is_an_error(project, traced):
    port = traced(
        lambda text, top: [], case("a", noTool="wipe"), case("crash", raises="broke", noTool="wipe")
    )
    done = project.eval()
    assert done.statuses == {"a": "error", "crash": "error"}
    assert f"must export OTLP/HTTP to http://127.0.0.1:{port}" in done.trial("a")["error"]["message"]


def test_a_busy_port_is_said_once(project, traced):
    port = traced(lambda text, top: [], case("a", noTool="wipe"))
    with socket.create_server(("127.0.0.1", port)):
        done = project.run("eval")
    assert done.code == 1
    assert f"cannot receive traces on port {port}" in done.text


def received(send):
    """The spans of one turn, after `send(url, trace_id, top)`; and the status that it returns."""

    async def main():
        receiver = Receiver()
        await receiver.start(0)
        try:
            with receiver.new_trace() as trace:
                status = await send(f"{receiver.url}/v1/traces", *trace.traceparent.split("-")[1:3])
                try:
                    return status, await trace.whole(0.01, 0.05, 60)
                except Trouble as trouble:
                    return status, trouble.message
        finally:
            await receiver.stop()

    return asyncio.run(main())


def test_chunked_gzip_with_base64_ids():
    def send(url, trace, top):
        written = span(1, top, trace=trace)
        for key in ("traceId", "spanId", "parentSpanId"):
            written[key] = b64encode(bytes.fromhex(written[key])).decode()
        body = gzip.compress(json.dumps(export(written)).encode())
        return post(
            url, body, {"Content-Type": "application/json; charset=utf-8", "Content-Encoding": "gzip"}
        )

    status, [only] = received(send)
    assert (status, only.span_id, only.attributes) == (200, "0" * 15 + "1", AGENT)


@pytest.mark.parametrize(
    ("written", "why"),
    [
        (lambda top: [], "no trace has come"),
        (lambda top: [span(2, 1, tool("a"))], "no top span"),
        (lambda top: [span(1, top), span(3, 2, tool("a"))], "lacks 1 parent span"),
    ],
)
def test_a_part_of_a_trace_is_not_accepted(written, why):
    def send(url, trace, top):
        return post(
            url, json.dumps(export(*({**s, "traceId": trace.upper()} for s in written(top)))).encode()
        )

    assert why in received(send)[1]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{not json at all", JSON, 400),
        (b"[" * 100_000, JSON, 400),
        (json.dumps(export(span(1, trace="xyz"))).encode(), JSON, 400),
        (b"\xff" * 20, {"Content-Type": "application/x-protobuf"}, 400),
        (b"plain text, no spans", {"Content-Type": "text/plain"}, 415),
        (None, JSON | {"Content-Encoding": "gzip"}, 413),
    ],
    ids=["json", "deep", "id", "protobuf", "type", "unpacks too large"],
)
def test_a_refused_export_spoils_the_open_turns(body, headers, status):
    async def send(url, trace, top):
        await post(url, json.dumps(export(span(1, top, trace=trace))).encode())
        return await post(url, body or gzip.compress(b" " * (otlp.EXPORT_BYTES + 1), 1), headers)

    answered, outcome = received(send)
    assert answered == status
    assert "an export was refused" in outcome


def test_a_last_turn_that_waits_for_spans_holds_no_slot(project, traced):
    tops = {}

    def script(text, top):
        tops[text] = top
        if len(tops) == 1:
            # This shows that tracing works. No trace is whole until every conversation has had its reply.
            return [(0, [span(2, 1)])]
        return [(0, [span(1, each)]) for each in tops.values()] if len(tops) == 6 else []

    traced(script, *(case(name, noTool="wipe") for name in "abcdef"))
    assert set(project.eval("--concurrency", "2").statuses.values()) == {"pass"}


def test_without_usable_traces_replies_are_kept_and_the_run_stops(project, traced):
    asked = []

    def script(text, top):
        asked.append(text)
        return [(0, [span(1, top, {"http.route": "/"})])]

    traced(script, *(case(f"c{n}", noTool="wipe") for n in range(40)), target="trace_wait = 0.05")
    done = project.eval()
    assert (done.code, done.statuses["c0"], done.trial("c0")["turns"][0]["reply"]) == (1, "error", "ok")
    assert len(asked) < 16 and "no turn has had a usable trace" in done.data["gate"]["reasons"][0]


def test_a_python_target_is_told_that_it_needs_no_receiver(project):
    project.agent("def reply(text):\n    return text", 'traces = "otlp"')
    project.cases(case("a", noTool="wipe"))
    done = project.run("eval")
    assert done.code == 2 and "leave it out" in done.err
