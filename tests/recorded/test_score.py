import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chat_logs import GREETING, REFUND, assistant, called, chat, user
from support.otlp import AGENT, export, said, span, tool
from support.servers import judge_config, judged_reply, verdict

from passbar.errors import UsageError
from passbar.recorded.chats import read_chat
from passbar.recorded.documents import Document
from passbar.recorded.reading import Traffic
from passbar.recorded.sampling import Sample


def score(project, *arguments, **groups):
    flags = [word for group, checks in groups.items() for word in (f"--{group}", json.dumps(checks))]
    return project.run("score", "log.jsonl", "--json", *flags, *arguments)


def log(project, *rows):
    return str(project.cases(*rows, file="log.jsonl"))


def test_with_no_checks_it_reports_figures(project):
    log(project, REFUND, GREETING)
    done = project.run("score", "log.jsonl")
    assert done.code == 0
    assert done.out.splitlines() == [
        "2 conversations · 3 turns",
        "steps    p50 1 · p95 4 · max 4",
        "latency  p50 800ms · p95 800ms · max 800ms (recorded for 1)",
        "tokens   p50 9 · p95 9 · max 9 (recorded for 1)",
        "tools    2 calls · 1 failed · 50% succeeded",
        "  refund  2 calls · 1 failed · 50% succeeded",
    ]


def test_a_call_with_no_result_has_not_succeeded(project):
    asked, _ = called("refund")
    project.write("cut.jsonl", json.dumps(chat(user("Hi"), *called("find", "Error"), asked)))
    done = project.run("score", "cut.jsonl", "--expect", '{"toolCalls": [{"name": "refund", "ok": true}]}')
    assert done.code == 1
    assert "2 calls · 1 failed · 0% succeeded · 1 with no result" in done.out


def test_checks_and_exit_codes(project):
    log(project, REFUND, GREETING)
    done = score(project, "--out", "all.json", expect={"regex": "/^hello/i"}, overall={"noTool": "wipe"})
    assert (done.code, done.statuses) == (1, {"log.jsonl:1": "fail"})
    assert done.data["checks"] == {"regex": {"fail": 1, "pass": 1}, "overall noTool": {"pass": 2}}
    assert "no conversation has a call of wipe" in done.data["gate"]["notes"][0]
    saved = project.run("show", "--results", "all.json", "--json")
    assert saved.statuses == {"log.jsonl:1": "fail", "log.jsonl:2": "pass"}
    assert score(project, "--no-fail", always={"noTool": "refund"}).code == 0
    assert score(project, expect={"maxMs": 900}).code == 0
    assert score(project, "--strict", expect={"maxMs": 900}).code == 1


def test_checks_from_a_file_the_config_python_and_a_judge(project, serve):
    judge = serve(lambda seen: verdict(judged_reply(seen) == "Hello"))
    project.write("passbar.toml", f'{judge_config(judge)}\n[always]\nnotContains = "sorry"\n')
    project.write("mine.py", "def short(run):\n    return len(run.text) < 20\n")
    project.write("checks.json", json.dumps({"expect": {"judge": "Greets", "python": "mine.py:short"}}))
    log(project, REFUND, GREETING)
    assert score(project, "--checks", "checks.json").data["checks"] == {
        "notContains": {"pass": 2},
        "python": {"pass": 2},
        "judge": {"fail": 1, "pass": 1},
    }
    stopped = score(project, "--checks", "checks.json", "--no-cache", "--budget-calls", "1", "--no-fail")
    assert stopped.code == 1
    assert "unfinished" in stopped.data["gate"]["reasons"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--expect", '{"contain": "a"}'], "unknown check expect.contain"),
        (["--expect", '{"regex": "("}'], "does not compile"),
        (["--expect", '{"judge": "Kind"}'], "a check needs a judge"),
        (["--expect", "contains"], "--expect: not valid JSON"),
        (["--sample", "0"], "--sample cannot be '0'"),
        (["--out", "log.jsonl"], "is one of the files to score"),
        (["absent.jsonl"], "absent.jsonl: cannot be read"),
    ],
)
def test_usage_errors(project, arguments, message):
    log(project, GREETING)
    done = score(project, *arguments)
    assert done.code == 2
    assert message in done.err


def test_an_empty_file_is_not_green(project):
    log(project)
    assert score(project, expect={"noTool": "wipe"}).code == 2


def test_secrets_are_checked_but_not_shown(project):
    log(project, chat(user("Key?"), assistant("It is hunter2hunter2\n::error::\x1b[2J")))
    flags = ["--expect", '{"notContains": "hunter2h"}', "--out", "all.json"]
    done = project.run("score", "log.jsonl", *flags, env={"SHOP_TOKEN": "hunter2hunter2"})
    assert done.code == 1
    assert "[redacted]" in done.out
    assert "hunter2hunter2" not in done.text + project.read("all.json")
    assert "\x1b" not in done.text


def test_traces_across_files_and_what_they_cannot_show(project):
    whole, silent, holed, health = (digit * 32 for digit in "1234")
    talk = AGENT | said("input", "user", "Hi") | said("output", "assistant", "Done")
    log(
        project,
        export(span(2, 1, tool("wipe"), trace=whole), span(1, trace=silent), span(1, None, {}, trace=health)),
    )
    rest = export(
        span(1, 99, talk, trace=whole, end=4), span(1, None, talk, trace=holed), span(3, 2, trace=holed)
    )
    project.write("more.json", json.dumps(rest, indent=2))
    done = score(project, "more.json", expect={"noTool": "wipe", "notContains": "sorry"})
    assert done.statuses == {
        f"log.jsonl:{whole}": "fail",
        f"log.jsonl:{silent}": "error",
        f"more.json:{holed}": "error",
    }
    turn = done.trial(f"log.jsonl:{whole}")["turns"][0]
    assert (turn["input"], turn["reply"], turn["ms"]) == ("Hi", "Done", 3000)
    assert "left out 1 trace" in done.data["gate"]["notes"][0]


def test_real_traffic(project, shared_data):
    chats = project.run("score", shared_data / "tau-bench-airline" / "conversations.jsonl", "--json")
    assert (chats.data["traffic"]["conversations"], chats.data["traffic"]["toolCalls"]["calls"]) == (
        200,
        1164,
    )
    traces = project.run("score", *(shared_data / "traces-openinference").glob("*.jsonl"), "--json")
    assert [tool["calls"] for tool in traces.data["traffic"]["tools"].values()] == [1, 1, 1, 1]


def read(*messages):
    return read_chat("log", Document(1, "1", chat(*messages)))


def test_turns():
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "data:"}}]
    old_style = {"role": "assistant", "content": "Wait", "function_call": {"name": "see", "arguments": "{"}}
    result = {"role": "function", "name": "see", "content": '{"error": "blurred"}'}
    refusal = {"role": "assistant", "content": None, "refusal": "No"}
    recording = read(assistant("Welcome"), user("Hi"), user(parts), old_style, result, refusal)
    [turn] = recording.turns
    assert (turn.input, turn.reply, recording.history[0].text) == ("Hi\nLook", "Wait\nNo", "Welcome")
    assert [(call.arguments, bool(call.error)) for call in turn.tool_calls] == [("{", True)]


def test_a_reused_id_gets_its_own_result():
    lost, _ = called("a")
    calls = read(user("Hi"), lost, *called("b", "Errors found: 0"), *called("c", "Error: no")).calls
    assert [(call.result, call.error) for call in calls] == [
        (None, None), ("Errors found: 0", None), ("Error: no", "Error: no"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"messages": [{"role": "user"', "not valid JSON"),
        (b'{"input": "Hi"}', "is neither a conversation nor an OTLP export; its keys are input"),
        (b'{"messages": [{"role": "human"}]}', "messages[0].role cannot be 'human'"),
        (b'[{"role": "assistant", "content": [{"type": "tool_use"}]}]', "a message's content cannot be read"),
        (b'[{"role": "tool", "tool_call_id": "x"}]', "a tool message answers no call"),
        (b'{"resourceSpans": 3}', "is not valid OTLP JSON"),
        (b'["caf\xe9"]', "is in another encoding"),
    ],
)
def test_a_line_that_cannot_be_read_is_named(project, line, message):
    path = project.write("log.jsonl", json.dumps(GREETING).encode() + b"\n\n" + line)
    with pytest.raises(UsageError) as refused:
        [found.read() for found in Traffic([str(path)])]
    assert f"log.jsonl:3: {message}" in str(refused.value)


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)),
        lambda rows: json.dumps(rows),
        lambda rows: json.dumps(rows, indent=1),
        lambda rows: "\n".join(json.dumps(row["messages"]) for row in rows),
    ],
)
def test_ways_to_save_it(project, saved):
    path = project.write("log", saved([REFUND, GREETING]).encode())
    assert [found.read().turns[-1].reply for found in Traffic([str(path)])] == ["Refunded", "Hello"]


_ANY = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "text", "Error", "c1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "text", "name", "id", "function", "error"]), inner, max_size=3
        )
    ),
    max_leaves=4,
)
_ROLES = st.sampled_from(["user", "assistant", "tool", "system"])
_ODD = dict.fromkeys(["content", "tool_calls", "function_call", "tool_call_id"], _ANY)


@given(st.lists(st.fixed_dictionaries({"role": _ROLES}, optional=_ODD), min_size=1, max_size=3))
def test_odd_messages_are_read_or_refused(tmp_path_factory, messages):
    path = tmp_path_factory.getbasetemp() / "odd.jsonl"
    path.write_text(json.dumps(chat(*messages)))
    try:
        [recording] = [found.read() for found in Traffic([str(path)])]
    except UsageError as error:
        assert error.problems[0].line == 1
    else:
        assert recording.turns or recording.flaw


def test_samples_are_spread_and_repeatable(project):
    path = log(project, *[GREETING] * 1000)

    def lines(size):
        return [found.line for found in Sample.parse(size).of(Traffic([path]))]

    assert len(lines("50")) == 50
    assert lines("50") == sorted(set(lines("50")) & set(lines("100")))
    assert 15 < sum(line > 500 for line in lines("50")) < 35
    assert lines("10%") == lines("0.1")
    assert 70 < len(lines("10%")) < 130


def test_memory_stays_flat(project):
    def peak(count):
        traces = (export(span(1, trace=f"{number + 1:032x}")) for number in range(count))
        path = log(project, *[REFUND] * count, *traces)
        tracemalloc.start()
        assert sum(len(found.read().turns) for found in Traffic([path])) == 3 * count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(100) + 100_000 > peak(1000)
