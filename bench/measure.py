"""What the benchmarks share: scratch projects, a local model server, and timing whole processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
PASSBAR = str(Path(sys.executable).with_name("passbar"))
ECHO = "async def reply(text):\n    return text\n"
PYTHON_TARGET = '[targets.main]\ntype = "python"\nagent = "agent.py:reply"\n'


def plain_cases(count):
    for n in range(count):
        expect = {"contains": f"order {n}", "regex": r"order \d+\?$"}
        yield {"name": f"case-{n}", "input": f"Where is order {n}?", "expect": expect}


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def chat_target(url):
    return f'[targets.main]\ntype = "chat"\nmodel = "m"\nbase_url = "{url}"\n'


@contextmanager
def project(cases=(), config=PYTHON_TARGET, agent=ECHO, files=None):
    with tempfile.TemporaryDirectory() as folder:
        contents = {"passbar.toml": config, "agent.py": agent, "evals/cases.jsonl": jsonl(cases)}
        for name, content in (contents | (files or {})).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(content)
        yield Path(folder)


@contextmanager
def model_server():
    with subprocess.Popen([sys.executable, HERE / "model_server.py"], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def timed(command, folder, expected=0):
    """Seconds, and the peak MB of its largest process."""
    # A secret in the environment keeps redaction at work.
    env = os.environ | {"BENCH_API_KEY": "not-a-real-key-0123456789"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with open(folder / "output.log", "w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != expected:
            log.seek(0)
            raise SystemExit(f"{command} exited {process.returncode}:\n{log.read()[-2000:]}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def medians(commands, folder, rounds, expected=0):
    """The median seconds and MB of each command. They run in turn, after a round that compiles bytecode."""
    runs = [[timed(command, folder, expected) for command in commands] for _ in range(rounds + 1)][1:]
    return [tuple(map(median, zip(*each, strict=True))) for each in zip(*runs, strict=True)]
