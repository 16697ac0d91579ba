"""A scratch project, and the real command run in it."""

import json
import os
import subprocess
import sys
import textwrap
import time

COMMAND = [sys.executable, "-P", "-m", "passbar"]
ECHO = "async def reply(text):\n    return text\n"


class Done:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err
        self.text = out + err

    def __repr__(self):
        return f"exit {self.code}\n--- stdout\n{self.out[-3000:]}\n--- stderr\n{self.err[-3000:]}"

    @property
    def envelope(self):
        return json.loads(self.out)

    @property
    def data(self):
        assert '"data"' in self.out, self
        return self.envelope["data"]

    @property
    def cases(self):
        return {case["name"]: case for case in self.data["cases"]}

    @property
    def statuses(self):
        return {name: case["status"] for name, case in self.cases.items()}

    def trial(self, name, number=0):
        return self.cases[name]["trials"][number]

    def checks(self, name):
        return [check for turn in self.trial(name)["turns"] for check in turn["checks"]]


class Project:
    def __init__(self, root):
        self.root = root
        self._processes = []
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        )
        return path

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def cases(self, *cases, file="evals/cases.jsonl"):
        return self.write(file, "".join(json.dumps(case) + "\n" for case in cases))

    def agent(self, source=ECHO, target="", config=""):
        """A Python agent named `reply`. `target` adds keys to its table; `config` goes before it."""
        self.write("agent.py", source)
        table = f'[targets.main]\ntype = "python"\nagent = "agent.py:reply"\n{textwrap.dedent(target)}\n'
        self.write("passbar.toml", f"{textwrap.dedent(config)}\n{table}")

    def start(self, *arguments, env=None, cwd=".", **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options
        command = [*COMMAND, *map(str, arguments)]
        self._processes.append(
            subprocess.Popen(command, cwd=self.root / cwd, env=os.environ | (env or {}), **options)
        )
        return self._processes[-1]

    def finish(self, process, timeout=120):
        out, err = (
            (stream or b"").decode(errors="replace") for stream in process.communicate(timeout=timeout)
        )
        done = Done(process.returncode, out, err)
        assert "Traceback" not in err, done
        return done

    def run(self, *arguments, timeout=120, **options):
        return self.finish(self.start(*arguments, **options), timeout)

    def eval(self, *arguments, **options):
        return self.run("eval", "--json", *arguments, **options)

    def end_processes(self):
        for process in self._processes:
            process.kill()
            process.wait()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.01)
