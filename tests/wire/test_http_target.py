import asyncio
import json

import pytest
from aiohttp import web
from support.wire_runs import calls, case, configure, error, sse, turn

import passbar

AWKWARD = 'a "b" \\ {{session}} ${HOME} &x=1#/../é\r\nX-Injected: 1'


def test_the_default_request(project, serve):
    server = serve(lambda seen: {"text": "hi", "run_id": "r1"})
    project.cases(case("a", "one", "two", context={"user": 1}, history=[{"role": "user", "text": "old"}]))
    done = project.eval("--agent", server.url)
    sent = server.requests[1]
    assert sent.json == {
        "conversation_id": sent.headers["X-Passbar-Eval"],
        "input": "two",
        "messages": [
            {"role": "user", "content": "old"},
            {"role": "user", "content": "one"},
            {"role": "assistant", "content": "hi"},
            {"role": "user", "content": "two"},
        ],
        "context": {"user": 1},
    }
    assert (turn(done, "a")["runId"], turn(done, "a")["toolCalls"]) == ("r1", None)


def test_templates_insert_data_once(project, serve):
    server = serve(lambda seen: {"text": "ok", "thread": 41})
    more = """
        headers = { X-Said = "{{input}}", X-Thread = "{{session}}", X-Fixed = "${FIXED}" }
        [targets.main.body]
        q = "{{input}}"
        note = "{{ context.user.id }} said {{input}}"
        nested = [{ user = "{{context.user}}", thread = "{{session}}", n = 1 }]
    """
    configure(project, "http", more, url=server.url + "/c/{{input}}?q={{input}}", session="thread")
    context = {"user": {"id": 7}}
    project.cases(
        case("a", AWKWARD, "next", context=context), case("bare"), case("dots", "..", context=context)
    )
    done = project.eval(env={"FIXED": "{{input}}"})

    first, second = server.requests
    assert first.json == {
        "q": AWKWARD,
        "note": f"7 said {AWKWARD}",
        "nested": [{"user": {"id": 7}, "thread": None, "n": 1}],
    }
    assert (first.raw.url.parts, dict(first.raw.query)) == (("/", "c", AWKWARD), {"q": AWKWARD})
    assert first.headers["X-Said"].endswith("%C3%A9%0D%0AX-Injected: 1")
    assert first.headers["X-Fixed"] == "{{input}}"
    assert "X-Injected" not in first.headers and "X-Thread" not in first.headers
    assert (second.json["nested"][0]["thread"], second.headers["X-Thread"]) == (41, "41")
    assert "{{context.user.id}} has no value" in error(done, "bare")
    assert "cannot be part of the path" in error(done, "dots")


def test_paths_read_an_existing_api(project, serve):
    call = {"function": {"name": "f", "arguments": '{"a": 1}'}}
    answers = {
        "full": {"out": {"said": ["one", "two"], "used": [call]}, "cost": {"prompt_tokens": 3}},
        "empty": {"out": {"said": ""}},
        "moved": {"output": "hello", "text": "not this"},
        "object": {"out": {"said": {"content": "hello"}}},
        "blocked": {"problem": "blocked by policy"},
    }
    server = serve(lambda seen: answers[seen.json["q"]])
    paths = {
        "reply": "out.said",
        "tool_calls": "out.used",
        "usage": "cost",
        "error": "problem",
        "session": "id",
    }
    configure(project, "http", 'body = { q = "{{input}}", id = "{{session}}" }', url=server.url, **paths)
    project.cases(*map(case, answers), case("forgot", "empty", "empty"))
    done = project.eval()
    assert (turn(done, "full")["reply"], turn(done, "full")["usage"]["inputTokens"]) == ("one\ntwo", 3)
    assert calls(done, "full") == [{"name": "f", "arguments": {"a": 1}}]
    assert (done.statuses["empty"], calls(done, "empty")) == ("pass", [])
    assert "out.said found nothing" in error(done, "moved")
    assert "other than text" in error(done, "object")
    assert "blocked by policy" in error(done, "blocked")
    assert "session path id found nothing" in error(done, "forgot")


def test_get_and_a_plain_text_answer(project, serve):
    server = serve(lambda seen: web.Response(text=seen.raw.method + seen.raw.query["q"], charset="latin-1"))
    configure(project, "http", url=server.url + "?q={{input}}", method="GET", reply="@")
    assert project.run("invoke", "é + 1", "--json").data["reply"] == "GETé + 1"


def test_history_needs_messages_in_the_body(project, serve):
    configure(project, "http", 'body = { q = "{{input}}" }', url=serve(lambda seen: {"text": "ok"}).url)
    project.cases(case("a", history=[{"role": "user", "text": "old"}]))
    done = project.run("eval")
    assert done.code == 1 and "cannot take" in done.out


def test_cookies_stay_in_their_conversation(project, serve):
    def handler(seen):
        response = web.json_response({"text": seen.headers["Cookie"]})
        if seen.json["input"] == "out":
            response.del_cookie("sid")
        else:
            response.headers.add("Set-Cookie", f"sid={seen.json['input']}==; Path=/; Secure; HttpOnly")
            response.headers.add("Set-Cookie", "other=1; Path=/elsewhere")
        return response

    configure(project, "http", 'headers = { cookie = "site=1" }', url=serve(handler).url)
    project.cases(*(case(name, name, "out", "again") for name in "ab"))
    done = project.eval()
    for name in "ab":
        assert [each["reply"] for each in done.trial(name)["turns"]] == [
            "site=1",
            f"site=1; sid={name}==",
            "site=1",
        ]


LOGIN = """
    import itertools
    numbers = itertools.count(1)
    def login():
        with open("logins", "a") as log:
            log.write("x")
        return f"opaque-value-{next(numbers)}"
"""


def test_one_login_serves_the_pool_and_a_401_renews_it(project, serve):
    taken = []

    async def handler(seen):
        await asyncio.sleep(0.01)
        if seen.headers["Authorization"] != f"Bearer opaque-value-{1 + (len(taken) >= 10)}":
            return web.Response(status=401)
        taken.append(seen.json["input"])
        return {"text": seen.headers["Authorization"]}

    project.write("login.py", LOGIN)
    configure(
        project,
        "http",
        'headers = { authorization = "stale" }',
        url=serve(handler).url,
        auth="login.py:login",
    )
    project.cases(*(case(f"c{n}") for n in range(24)))
    done = project.eval("--concurrency", 8)
    assert (done.code, project.read("logins"), len(taken)) == (0, "xx", 24), done
    stored = b"".join(path.read_bytes() for path in (project.root / ".passbar").rglob("*") if path.is_file())
    assert "opaque-value" not in done.text + stored.decode()


@pytest.mark.parametrize(
    ("ending", "logins", "message"),
    [
        ("raise OSError('bad password')", "x", "bad password"),
        ("return None", "x", "must return a token"),
        ("return {'X-Key': 'no'}", "xx", "HTTP 401"),
    ],
)
def test_a_login_that_does_not_work_stops_the_run(project, serve, ending, logins, message):
    project.write("login.py", LOGIN.replace('return f"opaque-value-{next(numbers)}"', ending))
    configure(project, "http", url=serve(lambda seen: web.Response(status=401)).url, auth="login.py:login")
    project.cases(*(case(f"c{n}") for n in range(9)))
    done = project.run("eval", "--no-fail")
    assert (done.code, project.read("logins"), done.text.count(message)) == (1, logins, 1), done


def test_approval_through_an_existing_api(project, serve):
    def handler(seen):
        if seen.path == "/runs/r%2F1":
            return {"say": json.dumps(seen.json)}
        return {"waiting": {"run": "r/1", "action": {"name": "pay", "args": {"sum": 5}}}}

    url = serve(handler).url
    keys = {"url": url, "reply": "say", "paused": "waiting", "tool_calls": "waiting.action"}
    body = 'body = { q = "{{input}}" }\n'
    approval = f'approval = {{ url = "{url}/runs/{{{{pause.run}}}}", body = {{ ok = "{{{{approved}}}}" }} }}'
    project.cases(case("a", {"text": "pay", "approval": "reject"}, expect={"asksApproval": "pay"}))
    configure(project, "http", body + approval, **keys)
    done = project.eval()
    assert (done.code, turn(done, "a")["reply"]) == (0, '{"ok": false}'), done
    configure(project, "http", body, **keys)
    assert "no approval.body" in error(project.eval(), "a")


def test_streams(project, serve):
    def piece(**fields):
        return ("call", fields)

    streams = {
        "tokens": [
            ("token", "4"),
            ("token", " true"),
            ("token", "{"),
            ("end", ""),
            ("usage", {"total_tokens": 9}),
        ],
        "pieces": [
            piece(index=0, id="a", function={"name": "f", "arguments": ""}),
            piece(index=1, id="b", function={"name": "f", "arguments": '{"n"'}),
            piece(index=0, function={"arguments": '{"n": 1}'}),
            piece(index=1, function={"arguments": ": 2}"}),
            ("result", {"id": "b", "error": "no"}),
            ("result", {"name": "f", "result": 3}),
            piece(id="b", name="f", args={"n": 2}),
            piece(id="a", name="g"),
            ("token", "done"),
            ("end", ""),
        ],
        "short": [("token", "half")],
        "silent": [("delta", "elsewhere"), ("end", "")],
        "garbled": [("call", '{"name": "refu'), ("token", "ok"), ("end", "")],
        "stray": [("result", {"id": "z"}), ("token", "ok"), ("end", "")],
        "failed": [piece(name="refund"), ("error", "boom")],
    }

    async def handler(seen):
        text = seen.json["input"]
        if text in streams:
            return sse(*streams[text])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(seen.raw)
        await response.write(b"event: token\ndata: hi\n\n" + b"event: end\n\n" * (text != "dropped"))
        if text == "lingers":
            await asyncio.Event().wait()
        seen.raw.transport.close()
        return response

    events = """
        [targets.main.events]
        text = "event == 'token' && raw"
        tool_calls = "event == 'call' && data"
        tool_results = "event == 'result' && data"
        usage = "event == 'usage' && data"
        error = "event == 'error' && data"
        end = "event == 'end'"
    """
    server = serve(handler)
    configure(project, "http", events, url=server.url)
    project.cases(*map(case, [*streams, "dropped", "lingers", "abrupt"]))
    done = project.eval()
    assert (turn(done, "tokens")["reply"], turn(done, "tokens")["usage"]["outputTokens"]) == ("4 true{", 9)
    assert calls(done, "pieces") == [
        {"name": "f", "arguments": {"n": 1}, "result": 3},
        {"name": "f", "arguments": {"n": 2}, "error": "no"},
        {"name": "g", "unconfirmed": True},
    ]
    assert "stopped before its end, after 1 event; the last was token: half" in error(done, "short")
    assert "was cut after" in error(done, "dropped")
    assert "events.text found nothing" in error(done, "silent")
    assert "not JSON" in error(done, "garbled")
    assert "never named its tool" in error(done, "stray")
    assert ("boom" in error(done, "failed"), calls(done, "failed")) == (
        True,
        [{"name": "refund", "unconfirmed": True}],
    )
    assert (done.statuses["lingers"], done.statuses["abrupt"]) == ("pass", "pass")
    assert len(server.requests) == len(streams) + 3

    configure(project, "http", events.replace("event == 'end'", "close"), url=server.url)
    assert project.eval("short", "dropped").statuses == {"short": "pass", "dropped": "error"}


def test_a_stream_with_the_wrong_content_type(project, serve):
    url = serve(lambda seen: web.Response(text="data: hi\n\ndata: [DONE]\n\n")).url
    events = """[targets.main.events]\ntext = "raw != '[DONE]' && raw"\nend = "raw == '[DONE]'"\n"""
    configure(project, "http", events, url=url)
    assert 'set events.format = "sse"' in project.run("invoke", "hi").err
    configure(project, "http", events + 'format = "sse"', url=url)
    assert project.run("invoke", "hi", "--json").data["reply"] == "hi"


def test_an_endless_stream_is_refused(project, serve):
    async def handler(seen):
        response = web.StreamResponse()
        await response.prepare(seen.raw)
        while True:
            await response.write(b"x" * 65536)

    configure(project, "http", 'events = { text = "data", end = "data.done" }', url=serve(handler).url)
    assert "over the limit of 16 MB" in project.run("invoke", "hi").err


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('body = { q = "{{inptu}}" }', "passbar.toml:4: targets.main.body.q has an unknown {{inptu}}"),
        ('body = { q = "fixed" }', "never sends the turn"),
        ('body = { q = "{{input}}", s = "{{session}}" }', "session is missing"),
        ('headers = { "Bad Name" = "x" }', "is not a header"),
        ('reply = "a.["', "passbar.toml:4: targets.main.reply is not a JMESPath expression"),
        ("""events = { text = "data", end = 'event == "end"' }""", "compares with double quotes"),
        ('events = { text = "data" }', "events.end is missing"),
        ('reply = "a"\nevents = { text = "data", end = "data" }', "cannot be used beside events"),
        ('approval = { url = "http://agent.invalid{{input}}", body = {} }', "in its host"),
        ("trace_wait = 1", "has no effect without traces"),
    ],
)
def test_a_bad_target_is_a_usage_error(project, monkeypatch, lines, message):
    configure(project, "http", lines, url="http://agent.invalid")
    monkeypatch.chdir(project.root)
    with pytest.raises(ValueError) as raised:
        passbar.evaluate([case("a")])
    assert message in str(raised.value)
