from argparse import ArgumentParser, Namespace
from typing import Any

from passbar.cli import options
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.config import load_project
from passbar.engine.session import Session
from passbar.model import Case
from passbar.text import Line, plural

_WIDEST_NAME = 48


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selectors(parser)
    options.add_flags(parser, (*options.SELECTING, *options.AGENT))


def run(arguments: Namespace, console: Console) -> Outcome:
    with Session(load_project(options.settings_in(arguments)), "list") as session:
        session.load(arguments.selectors)
    rows = [_row(case) for case in session.cases]
    width = min(_WIDEST_NAME, max((len(case.name) for case in session.cases), default=0))
    if not console.json:
        console.print([*(_line(row, width) for row in rows), plural(len(rows), "case")])
    return Outcome(0, {"cases": rows})


def _row(case: Case) -> dict[str, Any]:
    return {
        "name": case.name,
        "file": case.file,
        "line": case.line,
        "turns": len(case.turns),
        "checks": [scorer.name for scorer in case.scorers],
        "tags": case.tags,
        "skipReason": case.skip_reason,
    }


def _line(row: dict[str, Any], width: int) -> Line:
    turns = plural(row["turns"], "turn") if row["turns"] else "simulated"
    checks = f"skipped: {row['skipReason']}" if row["skipReason"] else ", ".join(dict.fromkeys(row["checks"]))
    tags = "".join(f" #{tag}" for tag in row["tags"])
    return [
        (row["name"].ljust(width), "bold"),
        (f"  {row['file']}:{row['line']}  ", "dim"),
        (f"{turns} · {checks}{tags}", ""),
    ]
