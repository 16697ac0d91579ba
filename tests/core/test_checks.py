import json
import shutil
import subprocess

import pytest
from support.project import Project

# The agent answers with whatever its input spells out.
PUPPET = """
import json, time
def reply(text):
    order = json.loads(text)
    if isinstance(order, dict):
        time.sleep(order.get("sleep", 0))
        if "raise" in order:
            raise ValueError(order["raise"])
    return order
def short(run):
    return len(run.text) < 5
"""
CALLS = {"text": "ok", "tool_calls": [{"name": "find", "error": "no such order"}, {"name": "mail"}]}
USED = {"text": "ok", "usage": {"input_tokens": 7, "output_tokens": 3}}
SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
TABLE = [
    ({"contains": ["STRASSE", "cafe\u0301"]}, "Straße, CAFÉ", "pass", None),
    ({"contains": ["a", "b"]}, "a", "fail", 'missing "b"'),
    ({"contains": "cafe"}, "cafe\u0301", "fail", 'missing "cafe"'),
    ({"notContains": ["x", "y"]}, "fine", "pass", None),
    ({"notContains": ["x", "Error"]}, "ERROR 5", "fail", 'found "Error"'),
    ({"containsAny": ["x", "y"]}, "Y", "pass", None),
    ({"containsAny": ["x", "y"]}, "z", "fail", 'none of "x", "y"'),
    ({"equals": "Yes"}, " yes\n", "pass", None),
    ({"equals": "Yes"}, "yes.", "fail", 'is not "Yes"'),
    ({"regex": "/^hi/i"}, "Hi", "pass", None),
    ({"regex": "^hi"}, "Hi", "fail", "no match for ^hi"),
    ({"jsonSchema": SCHEMA}, '{"n": 1}', "pass", None),
    ({"jsonSchema": SCHEMA}, '{"n": "1"}', "fail", "at /n"),
    ({"jsonSchema": SCHEMA}, "Sure!", "fail", "the reply is not JSON"),
    ({"jsonSchema": SCHEMA}, "[" * 10_000, "error", "nested more than 100"),
    ({"jsonSchema": {"items": {"pattern": "^\\p{L}+$"}}}, '["é", "a"]', "pass", None),
    ({"jsonSchema": {"items": {"pattern": "^a\\-?$"}}}, '["a", "a\\n"]', "fail", "at /1"),
    ({"jsonSchema": {"not": {"pattern": "^a"}}}, '"b"', "pass", None),
    ({"jsonSchema": {"format": "date-time"}}, '"tomorrow"', "fail", "date-time"),
    ({"jsonSchema": {"$defs": {"n": SCHEMA}, "items": {"$ref": "#/$defs/n"}}}, "[{}]", "fail", "at /0"),
    ({"jsonSchema": {"$schema": DRAFT_7, "items": [{"const": 1}]}}, "[2]", "fail", "at /0"),
    ({"jsonSchema": {"$ref": "#"}}, "1", "error", "cannot be applied"),
    ({"maxMs": 60_000}, "ok", "pass", None),
    ({"maxMs": 10}, {"text": "ok", "sleep": 0.05}, "fail", "over 10ms"),
    ({"maxTokens": 10}, USED, "pass", None),
    ({"maxTokens": 9}, USED, "fail", "used 10 tokens, over 9"),
    ({"maxTokens": 9}, "ok", "skipped", "needs usage"),
    ({"tool": ["find", "mail"]}, CALLS, "pass", None),
    ({"tool": "refund"}, CALLS, "fail", "refund was not called; called: find, mail"),
    ({"tool": "refund"}, {"text": "ok", "tool_calls": []}, "fail", "called: nothing"),
    ({"tool": "refund"}, "ok", "skipped", "needs traces"),
    ({"noTool": "refund"}, CALLS, "pass", None),
    ({"noTool": "find"}, CALLS, "fail", "called find"),
    ({"noTool": "find"}, {"text": "ok", "tool_calls": None}, "skipped", "needs traces"),
    ({"asksApproval": "mail"}, CALLS, "fail", "called mail without asking"),
    (
        {"asksApproval": "pay"},
        {"text": "", "tool_calls": [{"name": "pay", "approval": "rejected"}]},
        "pass",
        None,
    ),
    ({"python": "agent.py:short"}, "ok", "pass", None),
    ({"python": "agent.py:short"}, "far too long", "fail", None),
    ({"raises": "blocked"}, {"raise": "Blocked by policy"}, "pass", None),
    ({"raises": "blocked"}, {"raise": "out of memory"}, "fail", "out of memory"),
    ({"raises": "blocked"}, "ok", "fail", "did not raise"),
    ({"raises": "NoneType"}, None, "error", None),
    ({"contains": "x"}, {"raise": "x"}, "error", None),
    ({"noTool": "find"}, CALLS | {"error": "crashed"}, "fail", "called find"),
    ({"noTool": "refund"}, CALLS | {"error": "crashed"}, "error", None),
    ({"tool": "pay"}, {"text": "", "status": "awaiting_approval", "tool_calls": ["pay"]}, "error", None),
    (
        {"noTool": "pay"},
        {"text": "", "status": "awaiting_approval", "tool_calls": ["pay"]},
        "fail",
        "tried to",
    ),
]


def say(order, **keys):
    return {"text": json.dumps(order), **keys}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("checks"))
    project.agent(PUPPET)
    project.cases(
        *({"name": str(n), "input": json.dumps(row[1]), "expect": row[0]} for n, row in enumerate(TABLE))
    )
    return project.eval()


@pytest.mark.parametrize("row", range(len(TABLE)), ids=lambda row: f"{row}-{next(iter(TABLE[row][0]))}")
def test_each_check_passes_and_fails(table, row):
    _, _, status, reason = TABLE[row]
    assert table.statuses[str(row)] == status
    assert reason is None or reason in table.checks(str(row))[0]["reason"]


def test_where_checks_apply_and_what_runs_after_a_failure(project):
    project.agent(PUPPET)
    one, two = say({"text": "one", "tool_calls": ["a"]}), say({"text": "two", "tool_calls": ["b"]})
    project.cases(
        {"name": "both", "input": [one, two | {"expect": {"contains": "x"}}], "expect": {"contains": "two"}},
        {"name": "last only", "input": [one, two], "expect": {"notContains": "one", "noTool": "a"}},
        {"name": "always", "input": [one, two], "always": {"contains": "two"}},
        {"name": "overall", "input": [one, two], "overall": {"contains": ["one", "two"], "tool": ["a", "b"]}},
        {"name": "error", "input": [say({"raise": "x"}), two], "overall": {"notContains": "z"}},
        {"name": "outranks", "input": [one | {"expect": {"equals": "x"}}, say({"raise": "x"})]},
    )
    done = project.eval()
    assert list(done.statuses.values()) == ["fail", "pass", "fail", "pass", "error", "fail"]
    assert [check["status"] for check in done.checks("both")] == ["fail", "pass"]
    assert [check["status"] for check in done.checks("always")] == ["fail", "pass"]
    assert len(done.trial("error")["turns"]) == 1 and done.checks("error") == []
    assert done.trial("outranks")["error"] == {"source": "agent", "message": "ValueError: x"}


def test_when_a_skipped_check_fails_the_gate(project):
    project.agent(PUPPET)
    unknown = {"name": "unknown", "input": '"ok"', "expect": {"tool": "web_search", "contains": "ok"}}
    project.cases(unknown)
    done = project.run("eval")
    assert done.code == 0 and "tool web_search skipped: needs traces" in done.out
    assert project.run("eval", "--strict").code == 1
    project.cases(unknown | {"critical": True})
    assert project.run("eval").code == 1
    project.cases(unknown, {"input": json.dumps(CALLS), "expect": {"tool": "mail"}})
    done = project.eval()
    assert done.code == 1 and "reported tool calls elsewhere: unknown" in done.data["gate"]["reasons"][0]


# Each of these is read differently, or refused, by Python's `re`. The answers are Node's.
JAVASCRIPT = [
    ("/ok$/", "ok\n", False),
    ("/ok$/m", "ok\r\nmore", True),
    (r"/^\d+$/", "٤٢", False),
    (r"/^\w+$/", "café", False),
    (r"/caf\b/", "café", True),
    (r"/\s/", "\ufeff", True),
    (r"/(?<year>\d{4})-\k<year>/", "2024-2024", True),
    (r"/(?<=\$\s*)\d+/", "$  5", True),
    (r"/(?<!no +)refund/", "no  refund", False),
    (r"/^\p{Lu}\p{Ll}+$/u", "Émile", True),
    (r"/\p{Script=Greek}/u", "abc", False),
    (r"/[\p{L}--[a-z]]/v", "abc", False),
    (r"/\u{1F600}/u", "😀", True),
    ("/a.b/", "a\rb", False),
    ("/a.b/s", "a\nb", True),
    ("/b/y", "ab", False),
    ("/a/gy", "ab", True),
    ("/HELLO/i", "hello", True),
    ("/a[^]b/", "a\nb", True),
    (r"/a\Z/", "aZ", True),
    ("/a{,2}/", "aa", False),
]


def test_regex_is_javascript(project):
    project.agent(PUPPET)
    project.cases(
        *({"input": json.dumps(text), "expect": {"regex": pattern}} for pattern, text, _ in JAVASCRIPT)
    )
    assert [status == "pass" for status in project.eval().statuses.values()] == [row[2] for row in JAVASCRIPT]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js 20 or later")
def test_node_gives_those_answers():
    tests = ",".join(f"{p}.test({json.dumps(t)})" for p, t, _ in JAVASCRIPT)
    script = f"console.log(JSON.stringify([{tests}]))"
    assert json.loads(subprocess.check_output(["node", "-e", script])) == [row[2] for row in JAVASCRIPT]


REPLAYER = """
import json, os
talks = {}
for line in open(os.environ["TALKS"], encoding="utf-8"):
    row, turns = json.loads(line), []
    for message in row["messages"]:
        if message["role"] == "user":
            turns.append({"text": "", "tool_calls": []})
        elif message["role"] == "assistant":
            turns[-1]["text"] += message.get("content") or ""
            turns[-1]["tool_calls"] += message.get("tool_calls") or []
    talks[f"{row['task']}-{row['trial']}"] = turns
async def reply(messages, context):
    return talks[context["talk"]][len(messages) // 2]
"""


def test_recorded_airline_conversations_give_the_outcomes_counted_from_the_file(project, shared_data):
    path = shared_data / "tau-bench-airline" / "conversations.jsonl"
    cases, expected = [], {}
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        name = f"{row['task']}-{row['trial']}"
        wanted = sorted({action["name"] for action in row["expected_actions"]}) or [
            "transfer_to_human_agents"
        ]
        called = {
            call["function"]["name"] for each in row["messages"] for call in each.get("tool_calls") or ()
        }
        said = [message["content"] for message in row["messages"] if message["role"] == "user"]
        cases.append({"name": name, "input": said, "context": {"talk": name}, "overall": {"tool": wanted}})
        expected[name] = "pass" if called.issuperset(wanted) else "fail"
    project.agent(REPLAYER)
    project.cases(*cases)
    assert project.eval(env={"TALKS": str(path)}).statuses == expected
    assert len(expected) == 200 and set(expected.values()) == {"pass", "fail"}
