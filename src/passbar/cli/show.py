from argparse import ArgumentParser, Namespace
from pathlib import Path

from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.config import load_project
from passbar.reports import terminal
from passbar.store import Store, case_named, read_results


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "case", nargs="?", metavar="CASE", help="print this case's transcript, tool calls and checks"
    )
    parser.add_argument("--results", metavar="FILE", help="a results file (default: the latest run)")


def run(arguments: Namespace, console: Console) -> Outcome:
    store = Store(load_project({}).root)
    results = read_results(Path(arguments.results)) if arguments.results else store.read_latest()
    console.tell([] if arguments.results else store.later_unsaved_run(results))
    if arguments.case is not None:
        case = case_named(arguments.case, results)
        console.print(terminal.transcript_lines(case))
        return Outcome(0, case)
    console.print([f"Run {results.run_id} against {results.agent or 'no agent'}"])
    console.print(line for case in results.cases if not case.unfinished for line in terminal.case_lines(case))
    console.print(terminal.verdict_lines(results))
    return Outcome(0, results)
