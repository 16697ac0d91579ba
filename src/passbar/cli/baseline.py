from argparse import SUPPRESS, ArgumentParser, Namespace

from passbar.cli import options
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.cli.progress import Progress
from passbar.cli.running import session_for
from passbar.engine.run import INTERRUPTED
from passbar.gate.baseline import DEFAULT_FILE, DEFAULT_REPEAT
from passbar.reports.terminal import MARKS
from passbar.results import CaseResult
from passbar.text import Line, listing, plural
from passbar.workflows.baselining import Recorder, Recording


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selectors(parser)
    options.add_flags(parser, (*options.AGENT, *options.SELECTING, *options.RUNNING))
    options.add_flags(parser, ("threshold", "false-alarm", "ci", "dask"))
    parser.add_argument(
        "--repeat",
        type=int,
        metavar="N",
        default=SUPPRESS,
        help=f"trials of each case (default {DEFAULT_REPEAT})",
    )
    parser.add_argument(
        "--out", metavar="FILE", default=SUPPRESS, help=f"default: the config's baseline, else {DEFAULT_FILE}"
    )
    parser.add_argument(
        "--update", action="store_true", help="record only new and changed cases; drop deleted ones"
    )
    parser.add_argument(
        "--accept", action="store_true", help="replace a baseline that the agent has regressed from"
    )
    parser.add_argument(
        "--resume", action="store_true", help="go on from the latest recording that was not saved"
    )


class _Progress(Progress):
    def case_ended(self, case: CaseResult) -> None:
        """A failing case is no fault in a baseline; the counts are listed at the end."""


def run(arguments: Namespace, console: Console) -> Outcome:
    # Cached verdicts would tie later runs' trials to these, and the test needs them independent.
    arguments.cache = False
    session, selectors, resume = session_for("baseline", arguments)
    with session:
        session.load(selectors)
        session.connect_agent()
        session.prepare()
        recorder = Recorder(session, update=arguments.update, accept=arguments.accept, resume=resume)
        with _Progress(console, session) as progress:
            recording = recorder.record(progress)
    if not recording.stopped:
        console.print(_case_line(each.name, each.passes, each.trials) for each in recording.cases)
    console.tell(_ending(recording))
    interrupted = recording.stopped and recording.stopped.message == INTERRUPTED
    return Outcome(130 if interrupted else 0 if recording.written else 1, recording)


def _case_line(name: str, passes: int, trials: int) -> Line:
    tone = "skipped" if not trials else "pass" if passes == trials else "tolerated"
    return [(f"{MARKS[tone]} {' '.join(name.splitlines())}", ""), (f"  {passes}/{trials}", "dim")]


def _ending(recording: Recording) -> list[Line | str]:
    if not recording.written:
        lines: list[Line | str] = [
            [(f"{recording.file} was not written: ", "bold red"), (reason, "")]
            for reason in recording.reasons
        ]
        return ["", *lines, *([f"  hint: {recording.hint}"] if recording.hint else [])]
    facts = [f"{plural(len(recording.cases), 'case')} recorded"]
    facts += [f"{recording.kept:,} kept"] if recording.kept else []
    facts += [f"dropped {listing(recording.dropped)}"] if recording.dropped else []
    warnings: list[Line | str] = [
        [("Warning: ", "bold yellow"), (warning, "")] for warning in recording.warnings
    ]
    return ["", *warnings, [(f"Wrote {recording.file}: ", "bold green"), (" · ".join(facts), "")]]
