"""A project whose agent passes and fails to order, for testing the gate against a baseline."""

import json
from collections import Counter

BASELINE = "passbar.baseline.json"
# A case's script has a letter for each call, and its last letter repeats. The default is "P".
AGENT = """
import json, os
from collections import Counter

scripts, calls = json.loads(os.environ["SCRIPTS"]), Counter()
log = open("calls.log", "a", buffering=1)
REPLIES = {
    "P": {"text": "right", "tool_calls": []},
    "F": {"text": "wrong", "tool_calls": []},
    "D": {"text": "right", "tool_calls": [{"name": "delete"}]},
    "R": {"text": "right", "tool_calls": [{"name": "refund"}]},
    "U": "right",
    "?": {"text": "right?", "tool_calls": []},
}

async def reply(text):
    script = scripts.get(text, scripts.get("*", "P"))
    letter = script[min(calls[text], len(script) - 1)]
    calls[text] += 1
    log.write(text + "\\n")
    if letter == "X":
        raise RuntimeError("down")
    return REPLIES[letter]
"""


def case(name, **keys):
    return {"name": name, "input": name, "expect": {"contains": "right"}} | keys


def numbered(count):
    return [case(f"c{number}") for number in range(count)]


class Scripted:
    """Keyword arguments are scripts by case, and `every` is for the rest."""

    def __init__(self, project, *cases, config=""):
        self.project = project
        self.calls = Counter()
        project.agent(AGENT, config=config)
        project.cases(*cases)

    def run(self, *arguments, every="P", **scripts):
        self.project.write("calls.log", "")
        done = self.project.run(*arguments, env={"SCRIPTS": json.dumps({"*": every, **scripts})})
        self.calls = Counter(self.project.read("calls.log").split())
        return done

    def record(self, *arguments, **scripts):
        done = self.run("baseline", "--json", *arguments, **scripts)
        assert done.code == 0, done
        return done

    def gate(self, *arguments, **scripts):
        return self.run("eval", "--json", "--baseline", BASELINE, *arguments, **scripts)

    @property
    def entries(self):
        return {entry["id"]: entry for entry in json.loads(self.project.read(BASELINE))["cases"] if entry}


def reasons(done):
    """Why the gate is red, which it must be."""
    assert done.code == 1, done
    return "\n".join(done.data["gate"]["reasons"])
