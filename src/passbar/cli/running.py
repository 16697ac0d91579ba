"""What the commands that run cases share: their session at the start, their verdict at the end."""

import os
from argparse import Namespace
from pathlib import Path

from passbar.cli.console import Console
from passbar.cli.options import Outcome, settings_in
from passbar.cli.progress import Progress
from passbar.config import load_project
from passbar.engine.journaling import inherited_flags, latest_unfinished
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.results import Results
from passbar.store import Store
from passbar.workflows.evaluation import exit_code
from passbar.workflows.outputs import Outputs


def session_for(command: str, arguments: Namespace) -> tuple[Session, list[str], Path | None]:
    """The session, its selectors, and under `--resume` the journal to go on from."""
    flags, selectors, journal = settings_in(arguments), getattr(arguments, "selectors", []), None
    project = load_project(flags)
    if getattr(arguments, "resume", False):
        journal, header = latest_unfinished(Store(project.root), command)
        flags, selectors = inherited_flags(header, flags), selectors or header.selectors
        project = load_project(flags)
    return Session(project, command, flags), selectors, journal


def conclude(
    results: Results, session: Session, progress: Progress, outputs: Outputs, console: Console
) -> Outcome:
    progress.ended(results)
    if results.stopped and session.command == "eval":
        console.tell(["`passbar eval --resume` finishes the run."])
    elif results.judge_model and any(
        trial.error and trial.error.source == "judge"
        for case in results.cases
        if case.is_red
        for trial in case.trials
    ):
        console.tell(["`passbar rescore` asks the judge again, without calling the agent."])
    code = exit_code(results, session.settings)
    if code == 2 and results.stopped:
        raise UsageError(results.stopped.message, "use --budget-calls", code="budget")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from passbar.reports import github

        console.runner_commands(github.annotations(results, session.project.root, enforced=code != 0))
        github.append_step_summary([*outputs.earlier, results])
    return Outcome(code, results)
