from argparse import ArgumentParser, Namespace

from passbar.cli import options
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.cli.progress import Progress
from passbar.cli.running import conclude, session_for
from passbar.workflows.merging import merge
from passbar.workflows.outputs import Outputs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the --out file of each shard")
    options.add_flags(parser, ("no-fail", "ci", *options.OUTPUTS))
    parser.add_argument(
        "--baseline", dest="expected", metavar="FILE", help="exit 2 unless the shards ran against this one"
    )


def run(arguments: Namespace, console: Console) -> Outcome:
    session, _, _ = session_for("merge", arguments)
    with session:
        outputs = Outputs(session.settings, session.runtime.store)
        results = merge(arguments.files, arguments.expected)
        outputs.write(results)
        with Progress(console, session) as progress:
            for case in results.cases:
                progress.case_ended(case)
        return conclude(results, session, progress, outputs, console)
