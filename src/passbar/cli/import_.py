import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from passbar.cases.discovery import EVALS_FOLDER, READERS
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.config import load_project
from passbar.errors import UsageError
from passbar.importing.output import Imported, import_promptfoo
from passbar.text import Line, plural

_WEAKER = "These cases check less than promptfoo did, until you finish what is marked NOT CONVERTED in them."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tool", choices=["promptfoo"], help="the tool that the suite was written for")
    parser.add_argument("files", nargs="+", metavar="FILE", type=Path, help="a config, or a list of tests")
    parser.add_argument("--out", metavar="FOLDER", type=Path, help="for the cases (default evals/promptfoo)")
    parser.add_argument("--input", metavar="VAR", help="send this var as the message, and not the prompts")


def run(arguments: Namespace, console: Console) -> Outcome:
    folder = arguments.out or Path(os.path.relpath(load_project({}).root / EVALS_FOLDER / "promptfoo"))
    if folder.suffix.lower() in READERS:
        raise UsageError(f"--out takes a folder, not a file such as {folder}", "each suite gets its own file")
    suites = import_promptfoo(arguments.files, folder, arguments.input)
    totals = {key: sum(getattr(each, key) for each in suites) for key in ("cases", "assertions", "converted")}
    console.print(line for suite in suites for line in _lines(suite))
    converted = f"{totals['converted']:,} of {plural(totals['assertions'], 'assertion')} converted"
    console.print([f"{plural(totals['cases'], 'case')} · {converted}"])
    if any(suite.not_converted for suite in suites):
        console.print([[(_WEAKER, "bold yellow")]])
    console.print(["Next: passbar list"])
    return Outcome(0, totals | {"suites": suites})


def _lines(suite: Imported) -> Iterator[Line]:
    yield [(f"wrote {suite.file}", "bold"), (f"  {plural(suite.cases, 'case')} from {suite.source}", "")]
    for left in suite.not_converted:
        yield [("  not converted: ", "yellow"), (f"{left.place}, {left.type}: {left.reason}", "")]
    for note in suite.notes:
        yield [(f"  note: {note}", "dim")]
