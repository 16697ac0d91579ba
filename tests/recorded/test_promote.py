import json

from support.chat_logs import GREETING, REFUND, assistant, called, chat, user

AGENT = """
def reply(messages):
    if "7" not in messages[-1]["content"]:
        return {"text": "Hello", "tool_calls": []}
    return {"text": "Done", "tool_calls": [{"name": "refund", "args": {"order": 7, "currency": "€"}}]}
"""


def test_promoted_conversations_load_and_run(project):
    project.agent(AGENT)
    project.cases(REFUND, GREETING, file="log.jsonl")
    whole = project.run("promote", "log.jsonl:1", "--json").data
    expect = {"toolCalls": [{"name": "refund", "args": {"order": 7, "currency": "€"}}]}
    assert json.loads(project.read(whole["file"])) == [
        {"name": "log-1", "input": ["Hi", {"text": "Refund 7", "expect": expect}]}
    ]
    last = project.run("promote", "log.jsonl:1", "--turn", "2", "--name", "../_last", "--json").data
    assert last["file"] == "evals/last.json"
    assert [each["text"] for each in last["case"]["history"]] == ["Hi", "Hello"]
    assert project.run("promote", "log.jsonl:2", "--out", "evals/hi.jsonl").code == 0
    assert project.eval().statuses == {"log-2": "pass", "../_last": "pass", "log-1": "pass"}


def test_it_overwrites_nothing(project):
    project.cases(GREETING, GREETING, file="log.jsonl")
    project.cases({"name": "log-1", "input": "a", "expect": {"contains": "a"}})
    before = project.read("evals/cases.jsonl")
    for arguments, message in {
        ("log.jsonl:1",): "a case is already named log-1",
        ("log.jsonl:2", "--out", "evals/cases.jsonl"): "already exists",
        ("log.jsonl",): "holds several conversations",
        ("log.jsonl:9",): "has no conversation 9",
        ("log.jsonl:2", "--turn", "0"): "--turn cannot be 0",
    }.items():
        done = project.run("promote", *arguments)
        assert (done.code, message in done.err) == (2, True), done
    assert [path.name for path in (project.root / "evals").iterdir()] == ["cases.jsonl"]
    assert project.read("evals/cases.jsonl") == before


def test_secrets_are_left_out_and_dollar_keys_stay_data(project):
    talk = chat(user("Use hunter2hunter2"), *called("find", where={"$gt": 1}), assistant("Found"))
    project.cases(talk, file="log.jsonl")
    made = project.run("promote", "log.jsonl", "--json", env={"DB_PASSWORD": "hunter2hunter2"}).data
    [turn] = json.loads(project.read(made["file"]))[0]["input"]
    assert turn["text"] == "Use [redacted]"
    assert turn["expect"]["toolCalls"][0]["args"] == {"where": {"$exact": {"$gt": 1}}}


def test_a_trial_of_a_run(project):
    project.agent(AGENT)
    project.cases({"name": "a", "input": "Refund 7", "context": {"user": 3}, "expect": {"noTool": "refund"}})
    project.eval("--repeat", "2")
    made = project.run("promote", "a", "--trial", "2", "--json").data
    assert (made["name"], made["case"]["context"]) == ("a-trial-2", {"user": 3})
    assert project.eval().statuses == {"a-trial-2": "pass", "a": "fail"}


def test_real_traffic_promotes(project, shared_data):
    project.agent(AGENT)
    chats = shared_data / "tau-bench-airline" / "conversations.jsonl"
    for source in (f"{chats}:1", *(shared_data / "traces-openinference").glob("*.jsonl")):
        assert project.run("promote", source).code == 0
    assert list(project.eval().statuses.values()) == ["fail"] * 3
