from argparse import ArgumentParser, Namespace
from pathlib import Path

from passbar.cli import options
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.cli.progress import Progress
from passbar.cli.running import conclude, session_for
from passbar.store import read_results
from passbar.workflows.outputs import Outputs
from passbar.workflows.rescoring import rescore


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="?", metavar="RESULTS", help="a results file (default: the latest run)"
    )
    options.add_flags(
        parser, (*options.AGENT, *options.SELECTING, *options.GATING, *options.RUNNING, *options.OUTPUTS)
    )


def run(arguments: Namespace, console: Console) -> Outcome:
    session, _, _ = session_for("rescore", arguments)
    with session:
        store = session.runtime.store
        recorded = (
            read_results(Path(arguments.results)) if arguments.results else store.read_latest(rescored=False)
        )
        console.tell([] if arguments.results else store.later_unsaved_run(recorded))
        outputs = Outputs(session.settings, store)
        session.load()
        session.prepare()
        with Progress(console, session, "Rescoring") as progress:
            results = rescore(session, recorded, outputs, progress)
        return conclude(results, session, progress, outputs, console)
