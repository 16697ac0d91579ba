"""`init`: the smallest project that passes."""

import json
import re
from pathlib import Path

from passbar import files, jsondata
from passbar.config import CONFIG_FILE, target_for
from passbar.errors import UsageError

# Neither the bare echo of the input nor "I can't help" passes, so the case survives its audit.
_GREETING = r"/\b(hello|hi|hey|greetings|welcome)\b|morning\W|(?<!n.t )\b(help|assist)/i"
_CASE = {"name": "greets", "input": "Good morning", "expect": {"regex": _GREETING}}
_AGENT = '''\
"""A stand-in for your agent. Point passbar.toml at the real one."""


def reply(text: str) -> str:
    return "Hello! How can I help you today?"
'''
_CONFIG = """\
[targets.default]
{target}

# For `judge` and `rubric` checks:
# [judge]
# model = "provider/model"
"""


def scaffold(folder: Path, agent: str | None) -> tuple[list[str], list[str]]:
    """The files that it wrote, and those that were there and were left alone."""
    if agent is not None and ":" not in agent:
        raise UsageError(
            f"--agent {agent} names no agent", "write file.py:name, package.module:name or a URL"
        )
    pyproject = folder / "pyproject.toml"
    in_pyproject = pyproject.is_file() and re.search(rb"(?m)^\s*\[tool\.passbar[.\]]", pyproject.read_bytes())
    configured = bool(in_pyproject) or (folder / CONFIG_FILE).exists()
    # An agent.py that is already there is the user's own, and need not have a `reply`.
    starter = (
        "starter_agent.py" if (folder / "agent.py").exists() or (folder / "agent").exists() else "agent.py"
    )
    table = target_for(agent or f"{starter}:reply").table
    target = "\n".join(f"{key} = {jsondata.dumps(value)}" for key, value in table.items())
    contents = {
        pyproject.name if in_pyproject else CONFIG_FILE: _CONFIG.format(target=target),
        "evals/basic.jsonl": json.dumps(_CASE) + "\n",
    }
    if agent is None and not configured:
        contents[starter] = _AGENT
    kept = [name for name in contents if (folder / name).exists()]
    written = [name for name in contents if name not in kept]
    for name in written:
        files.write_whole(folder / name, contents[name])
    return written, kept
