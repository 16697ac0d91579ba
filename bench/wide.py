"""Times every command and interface on 1 case and on many. Needs the development environment.

python bench/wide.py [WORD...] runs the rows whose label has one of the words.
"""

import csv
import io
import json
import sys
from contextlib import contextmanager

from measure import (
    ECHO,
    HERE,
    PASSBAR,
    PYTHON_TARGET,
    chat_target,
    jsonl,
    medians,
    model_server,
    project,
    timed,
)
from measure import plain_cases as plain

sys.path.insert(0, str(HERE.parent / "tests"))
from support.wire_agents import served

EVAL = [PASSBAR, "eval", "--concurrency", "32"]
RECORD = [*EVAL, "--out", "run.json"]
SYNC = ECHO.removeprefix("async ")
CLASS = "class reply:\n    def send(self, text):\n        return text\n"
LONG = "async def reply(text):\n    return 'Lorem ipsum dolor sit amét. ' * 3700 + text\n"
TOOLS = """
import passbar
@passbar.tool
def find(query):
    return {"status": "shipped"}
async def reply(text):
    find(text)
    return text
"""
EVALS = """
from passbar import contains, create_scorer, define_eval
brief = create_scorer("brief", lambda words: words < 50, analyze=lambda run: len(run.text.split()))
evals = [define_eval(f"case-{n}", f"Where is order {n}?", [contains(f"order {n}"), brief]) for n in range(%d)]
"""
EVALUATE = "import passbar; assert passbar.evaluate(concurrency=32).gate.passed"


def as_yaml(cases):
    return "".join(
        f"- name: {case['name']}\n  input: {case['input']}\n  expect:\n"
        + "".join(f"    {check}: {value}\n" for check, value in case["expect"].items())
        for case in cases
    )


def as_csv(cases):
    text = io.StringIO()
    rows = ([case["name"], case["input"], *case["expect"].values()] for case in cases)
    csv.writer(text).writerows([["name", "input", "contains", "regex"], *rows])
    return text.getvalue()


def with_turns(cases):
    return [case | {"input": ["Hello"] * 4 + [case["input"]]} for case in cases]


def with_calls(cases):
    return [c | {"expect": {"toolCalls": [{"name": "find", "args": {"query": c["input"]}}]}} for c in cases]


def traffic(count):
    said = (case["input"] for case in plain(count))
    return jsonl(
        {"messages": [{"role": role, "content": text} for role in ("user", "assistant")]} for text in said
    )


@contextmanager
def over(kind, count):
    with (
        served(kind) as table,
        project(plain(count), table + "keep_alive = true" * (kind == "command")) as folder,
    ):
        yield folder


def works(server):
    """Label, the larger size, a project of n cases, the command, and any command that must run first."""
    judge = f'{PYTHON_TARGET}[judge]\nmodel = "m"\nbase_url = "{server}/0/v1"\n'
    http = f'[targets.main]\ntype = "http"\nurl = "{server}/0/agent"\n'
    baseline = [PASSBAR, "baseline", "--concurrency", "32"]
    gated = [*EVAL, "--baseline", "passbar.baseline.json"]
    score = [PASSBAR, "score", "log.jsonl", "--expect", json.dumps({"contains": "order"})]

    def usual(n):
        return project(plain(n))

    def judged(n):
        return project([case | {"expect": {"judge": "Is about an order."}} for case in plain(n)], judge)

    yield "async agent", 10_000, usual, EVAL
    yield "async agent, default concurrency", 10_000, usual, EVAL[:2]
    yield "sync agent", 10_000, lambda n: project(plain(n), agent=SYNC), EVAL
    yield "class agent", 10_000, lambda n: project(plain(n), agent=CLASS), EVAL
    yield "five turns a case", 10_000, lambda n: project(with_turns(plain(n))), EVAL
    yield "replies of 100 kB", 1000, lambda n: project(plain(n), agent=LONG), EVAL
    yield "@tool and toolCalls", 10_000, lambda n: project(with_calls(plain(n)), agent=TOOLS), EVAL
    yield "Python evals, own scorer", 10_000, lambda n: project(files={"evals/a.py": EVALS % n}), EVAL
    yield "YAML", 10_000, lambda n: project(files={"evals/a.yaml": as_yaml(plain(n))}), EVAL
    yield "CSV", 10_000, lambda n: project(files={"evals/a.csv": as_csv(plain(n))}), EVAL
    yield "evaluate()", 10_000, usual, [sys.executable, "-c", EVALUATE]
    yield "pytest", 10_000, usual, [sys.executable, "-m", "pytest", "-q", "--passbar"]
    yield "http target", 1000, lambda n: project(plain(n), http), EVAL
    yield "chat target", 1000, lambda n: project(plain(n), chat_target(f"{server}/0/v1")), EVAL
    for kind in ("sse", "command", "a2a", "ag-ui"):
        yield f"{kind} target, test server", 1000, lambda n, kind=kind: over(kind, n), EVAL
    yield "judge", 1000, judged, [*EVAL, "--no-cache"]
    yield "judge, cached", 1000, judged, EVAL
    yield "baseline, 10 trials a case", 10_000, usual, baseline
    yield "eval --baseline", 10_000, usual, gated, baseline
    yield "rescore", 10_000, usual, [PASSBAR, "rescore"], RECORD
    yield "audit", 10_000, lambda n: project(with_calls(plain(n)), agent=TOOLS), [PASSBAR, "audit"], RECORD
    yield "score", 10_000, lambda n: project(files={"log.jsonl": traffic(n)}), score
    yield "list", 10_000, usual, [PASSBAR, "list"]
    yield "show", 10_000, usual, [PASSBAR, "show"], RECORD
    for kind in ("junit", "markdown", "html"):
        yield f"report --{kind}", 10_000, usual, [PASSBAR, "report", "run.json", f"--{kind}", "out"], RECORD


def main():
    print("| Work | 1 case | Many | Cases |\n|---|---|---|---|")
    with model_server() as server:
        for label, many, make, command, *before in works(server):
            if sys.argv[1:] and not any(word in label for word in sys.argv[1:]):
                continue
            cells = []
            for count in (1, many):
                with make(count) as folder:
                    for first in before:
                        timed(first, folder)
                    [(seconds, _)] = medians([command], folder, 3)
                cells.append(f"{seconds:.2f} s")
            print(f"| {label} | {' | '.join(cells)} | {many:,} |", flush=True)


main()
