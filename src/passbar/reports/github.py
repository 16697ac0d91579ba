"""What GitHub Actions shows with no set-up: annotations on the cases' lines, and the step summary."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from passbar.reports import markdown
from passbar.reports.outcomes import conversation, explanation, headline, is_blamed, outcome
from passbar.results import CaseResult, Results
from passbar.text import excerpt, inert

# The runner's limits, for each level of a step and for each message.
MOST_ANNOTATIONS = 10
MESSAGE_CHARACTERS = 4096

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def _command(level: str, lines: Sequence[str], **properties: str) -> str:
    pairs = ",".join(f"{name}={inert(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    message = inert("\n".join(lines))[:MESSAGE_CHARACTERS]
    return f"::{level} {pairs}::{message.translate(_IN_MESSAGE)}\n"


def _place(case: CaseResult, root: Path) -> dict[str, str]:
    """Nothing for a file outside the checkout, where GitHub could not show it."""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    path = (root / case.file).resolve()
    if not case.file or not path.is_relative_to(workspace):
        return {}
    return {"file": path.relative_to(workspace).as_posix(), "line": str(case.line)}


def annotations(results: Results, root: Path, *, enforced: bool = True) -> str:
    """Workflow commands, to be printed as they are: the red cases, then the verdict."""
    level = "error" if enforced else "warning"
    red = [case for case in results.cases if is_blamed(case)]
    commands = [
        _command(
            level,
            [*explanation(case), *conversation(case)],
            **_place(case, root),
            title=f"{excerpt(case.name)}: {outcome(case).word}",
        )
        for case in red[: MOST_ANNOTATIONS - 1]
    ]
    if not results.gate.passed:
        commands.append(_command(level, results.gate.reasons, title=f"passbar: {headline(results).lower()}"))
    return "".join(commands)


def append_step_summary(runs: Sequence[Results]) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        # A container may inherit the variable without the file. That must not change the exit code.
        with suppress(OSError), open(path, "a", encoding="utf-8") as summary:
            summary.write(f"\n{markdown.render(runs)}")
