"""The body of action.yml. Inputs come from the environment, so no shell ever reads them."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

REPORTS = {
    "--out": "results.json",
    "--junit": "junit.xml",
    "--markdown": "report.md",
    "--html": "report.html",
}

try:
    extra = shlex.split(os.environ["INPUT_ARGS"])
except ValueError as error:
    print(f"passbar: the action's `args` input cannot be split: {error}", file=sys.stderr)
    sys.exit(2)

folder = Path(os.environ["INPUT_REPORTS"]).resolve()
with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
    print(f"reports-directory={folder}", file=outputs)

flags = [f"{flag}={folder / name}" for flag, name in REPORTS.items()]
if baseline := os.environ["INPUT_BASELINE"]:
    flags.append(f"--baseline={baseline}")
if "--no-fail" not in extra:
    flags.append("--ci")
sys.exit(subprocess.call([sys.executable, "-P", "-m", "passbar", "eval", *flags, *extra]))
