"""Secrets stay out of every output, and an agent's text stays text."""

import json
import os

import pytest
from aiohttp import web
from support.servers import judge_config, judged_reply, verdict

SECRETS = {"TENANT": "tenant/7 héllo+1", "AUTH": "header-value-123", "DB_PASSWORD": 'pass"word\\456'}
TELLTALES = ("llo+1", "llo%2B1", "header-val", "word\\456", "word\\\\456", "dotenv-sec", "judge-key")
OUTPUTS = ("--out", "o.json", "--junit", "o.xml", "--markdown", "o.md", "--html", "o.html")


def test_no_secret_reaches_any_output_and_checks_see_the_real_reply(project, serve):
    everything = " ".join([*SECRETS.values(), "dotenv-secret-789", "judge-key-000"])

    def agent(seen):
        if seen.json["input"] == "error":
            return web.Response(status=500, text=f"{seen.path} {json.dumps(everything)}")
        # A reason that is cut short must not end in half a secret.
        padding = "x" * int(seen.json["input"])
        return {
            "text": padding + seen.headers["X-Auth"] + everything,
            "tool_calls": [{"name": "t", "args": SECRETS}],
        }

    judge = serve(lambda seen: verdict(False, judged_reply(seen)))
    target = f'[targets.a]\ntype = "http"\nurl = "{serve(agent).url}/?t=${{TENANT}}"\n'
    target += 'headers.X-Auth = "${AUTH}"\n'
    project.write("passbar.toml", target + judge_config(judge) + 'api_key = "judge-key-000"')
    project.write(".env", "OTHER_TOKEN=dotenv-secret-789")
    project.cases(
        {"name": "sees", "input": "0", "expect": {"regex": "header.value"}},
        {"name": "error", "input": "error", "expect": {"contains": "x"}},
        *({"input": str(n), "expect": {"judge": "Fine."}} for n in (0, 588, 1988)),
    )
    plain, as_json = project.run("eval", *OUTPUTS, env=SECRETS), project.eval(env=SECRETS)
    assert as_json.statuses["sees"] == "pass" and "[redacted]" in as_json.trial("sees")["turns"][0]["reply"]
    written = [
        *project.root.glob("o.*"),
        *(path for path in project.root.glob(".passbar/**/*") if path.is_file()),
    ]
    for text in (plain.text, as_json.text, *(path.read_text(errors="replace") for path in written)):
        assert not [part for part in TELLTALES if part in text]
    rescored = project.run("rescore", "--json", env=SECRETS)
    assert "stored with a secret redacted" in rescored.trial("sees")["error"]["message"]


def test_a_secret_that_looks_like_a_number_or_a_key_breaks_no_file(project):
    project.agent("""
        def reply(text):
            call = {"name": "pay", "arguments": [12345678]}
            return {"text": text, "tool_calls": [call], "usage": {"input_tokens": 12345678}}
    """)
    project.cases({"name": "a", "input": "pin 12345678", "expect": {"contains": "pin"}})
    done = project.eval(env={"A_KEY": "12345678", "B_KEY": "conversationId"})
    assert done.trial("a")["turns"][0]["reply"] == "pin [redacted]" and done.trial("a")["conversationId"]
    assert done.trial("a")["turns"][0]["toolCalls"][0]["arguments"] == ["[redacted]"]


HOSTILE = r"""
def reply(text):
    said = "\ud83d \0 \x1b[2J \x9b \u202e 日本\n::error::boom\n  ::stop-commands::x ##[error]y"
    if text == "raise":
        raise ValueError(said)
    call = {"name": said, "arguments": {said: object()}, "result": float("nan")}
    return {"text": said, "tool_calls": [call]}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "ascii"])
def test_hostile_text_crashes_nothing_and_drives_no_terminal(project, encoding):
    project.agent(HOSTILE)
    project.cases(
        *({"name": text, "input": text, "expect": {"equals": "x", "tool": "x"}} for text in ("say", "raise"))
    )
    env = {"PYTHONIOENCODING": encoding}
    commands = (["eval", *OUTPUTS], ["show", "say"], ["invoke", "raise"], ["eval", "--json"])
    runs = [project.run(*command, env=env) for command in commands]
    assert [done.code for done in runs] == [1, 0, 1, 1]
    for done in runs:
        assert not [bad for bad in ("\x1b", "\0", "\x9b", "##[") if bad in done.text]
        assert not [line for line in done.text.splitlines() if line.lstrip().startswith("::")]
    assert json.loads(project.read("o.json"))["cases"][0]["trials"][0]["turns"][0]["reply"].startswith(
        "\ufffd \0"
    )


@pytest.mark.parametrize(("expected", "code"), [("m", 0), ("x", 1)])
def test_a_closed_pipe_changes_neither_the_run_nor_the_exit_code(project, expected, code):
    project.agent()
    project.cases(*({"input": f"m{n}", "expect": {"contains": expected}} for n in range(50)))
    reading, writing = os.pipe()
    os.close(reading)
    done = project.run("eval", "--out", "o.json", stdout=writing)
    os.close(writing)
    assert (done.code, done.err) == (code, "") and json.loads(project.read("o.json"))["summary"][
        "trials"
    ] == 50


def test_a_python_agents_endless_huge_or_deep_reply_is_refused(project):
    project.agent("""
        import itertools
        def reply(text):
            deep = []
            for _ in range(10_000):
                deep = [deep]
            endless = ("x" * 1000 for _ in itertools.count())
            call = {"text": "x", "tool_calls": [{"name": "t", "result": deep}]}
            return {"endless": endless, "deep": call}.get(text) or "x" * 20_000_000
    """)
    project.cases(
        *({"name": t, "input": t, "expect": {"contains": "x"}} for t in ("endless", "huge", "deep"))
    )
    done = project.eval()
    assert all("the limit" in done.trial(name)["error"]["message"] for name in ("endless", "huge", "deep"))
