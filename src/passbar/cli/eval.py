from argparse import ArgumentParser, Namespace

from passbar.cli import options
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.cli.progress import Progress
from passbar.cli.running import conclude, session_for
from passbar.text import plural
from passbar.workflows import evaluation
from passbar.workflows.outputs import Outputs


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selectors(parser)
    options.add_flags(parser, (*options.AGENT, *options.SELECTING, "repeat", *options.GATING))
    options.add_flags(parser, (*options.RUNNING, *options.OUTPUTS, "shard", "dask"))
    parser.add_argument("--failed", action="store_true", help="only the cases that failed in the latest run")
    parser.add_argument("--resume", action="store_true", help="finish the latest unfinished run")
    parser.add_argument("--dry-run", action="store_true", help="print the planned calls, and make none")


def run(arguments: Namespace, console: Console) -> Outcome:
    session, selectors, resume = session_for("eval", arguments)
    with session:
        outputs = Outputs(session.settings, session.runtime.store)
        session.load(selectors)
        session.connect_agent()
        session.prepare()
        if arguments.failed:
            evaluation.keep_last_failures(session)
        if arguments.dry_run:
            return _planned(evaluation.dry_run(session), console)
        with Progress(console, session) as progress:
            results = evaluation.finish(*evaluation.prepared_run(session, progress, resume), outputs)
        return conclude(results, session, progress, outputs, console)


def _planned(plan: evaluation.Planned, console: Console) -> Outcome:
    judge = f" to {plan.judge_model}" if plan.judge_model else ""
    console.print(
        [
            f"Would run {plural(plan.cases, 'case')} against {plan.agent or 'no agent'}",
            f"{plural(plan.agent_calls, 'agent call')} · {plural(plan.judge_calls, 'judge call')}{judge}",
        ]
    )
    return Outcome(0, plan)
