from argparse import ArgumentParser, Namespace
from pathlib import Path

from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.config import load_project
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.recorded.recording import Recording
from passbar.store import read_results
from passbar.workflows import promoting


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source", metavar="SOURCE", help="FILE:LINE or FILE:TRACE_ID as `score` prints it, or a case of a run"
    )
    add("--name", metavar="NAME", help="the new case's name")
    add("--turn", type=int, metavar="N", help="send only turn N, with the earlier turns as history")
    add("--out", metavar="FILE", help="the new .json or .jsonl file (default: evals/NAME.json)")
    add("--results", metavar="FILE", help="the run that has the case (default: the latest)")
    add("--trial", type=int, metavar="N", help="its trial (default: the first that did not pass)")


def run(arguments: Namespace, console: Console) -> Outcome:
    with Session(load_project({"allow_empty": True, "tag": (), "skip_tag": ()}), "promote") as session:
        session.load()
        recording = _recording(arguments, session)
        made = promoting.promote(recording, session, arguments.name, arguments.turn, arguments.out)
    console.print([f"Wrote {made.name} to {made.file}"])
    console.print(
        ["It expects what the agent did, right or wrong: edit its checks, and remove private data."]
    )
    if made.redacted:
        console.print(["A secret in it was replaced with [redacted]."])
    return Outcome(0, made)


def _recording(arguments: Namespace, session: Session) -> Recording:
    source, store = arguments.source, session.runtime.store
    if arguments.results:
        results = read_results(Path(arguments.results))
    elif arguments.trial is None and (recording := promoting.from_file(source)):
        return recording
    elif store.latest_results():
        results = store.read_latest()
    else:
        raise UsageError(f"{source} names no file, and there is no run to find a case in", code="selector")
    return promoting.from_run(source, results, arguments.trial, session)
