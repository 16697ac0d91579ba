from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from passbar.cli import options
from passbar.cli.bar import OnlyBar
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.config import load_project
from passbar.engine.run import INTERRUPTED
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.store import read_results
from passbar.text import Line, duration, excerpt, listing, plural, quoted
from passbar.workflows.calibrating import Calibration, Measured, calibrate, export

_DISAGREEMENTS_PRINTED = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", nargs="?", metavar="LABELS", help="labelled replies, as .jsonl or .csv")
    parser.add_argument("--min-kappa", type=float, metavar="X", help="exit 1 if a judge's kappa is lower")
    parser.add_argument(
        "--judge-model", dest="judges", action="append", metavar="MODEL", help="a judge; repeat it to compare"
    )
    parser.add_argument("--export", metavar="FILE", help="write a run's judged replies, to be labelled")
    parser.add_argument("--results", metavar="FILE", help="the run to export (default: the latest)")
    running = ("concurrency", "timeout", "no-cache", "budget-calls", "budget-tokens")
    options.add_flags(parser, (*options.AGENT, "ci", *running))


def run(arguments: Namespace, console: Console) -> Outcome:
    if bool(arguments.labels) == bool(arguments.export):
        raise UsageError("give either a file of labels or --export FILE", "--export writes a file to label")
    if arguments.export:
        return _export(arguments, console)
    if arguments.results:
        raise UsageError("--results names the run for --export", "leave it out")
    if arguments.min_kappa is not None and not -1 <= arguments.min_kappa <= 1:
        raise UsageError("--min-kappa must be from -1 to 1")
    flags = options.settings_in(arguments)
    choices = [flags | {"judge_model": model} for model in dict.fromkeys(arguments.judges or ())] or [flags]

    def observe(session: Session) -> OnlyBar:
        console.tell([f"Judging {plural(len(session.cases), 'row')} with {session.judge_model}"])
        return OnlyBar(console, session)

    with ExitStack() as stack:
        sessions = [stack.enter_context(Session(load_project(each), "calibrate", each)) for each in choices]
        found = calibrate(Path(arguments.labels), sessions, arguments.min_kappa, observe)
    console.print(["", *_table(found), *_asides(found)])
    for judge in found.judges:
        console.print(_disagreement_lines(judge, arguments.labels))
    console.tell([("Calibration failed: ", "bold red"), (reason, "")] for reason in found.reasons)
    stopped = found.judges[-1].stopped
    return Outcome(130 if stopped and stopped.message == INTERRUPTED else int(bool(found.reasons)), found)


def _export(arguments: Namespace, console: Console) -> Outcome:
    with Session(load_project(options.settings_in(arguments)), "calibrate") as session:
        store = session.runtime.store
        recorded = read_results(Path(arguments.results)) if arguments.results else store.read_latest()
        session.load()
        session.prepare(judge=False)
        done = export(session, recorded, Path(arguments.export))
    console.print([f"Wrote {plural(done.rows, 'row')} to {done.file}"])
    if done.left_out:
        console.print([f"Left out, because they are gone or have a new input: {listing(done.left_out)}"])
    console.print([f"Label each pass or fail, then run `passbar calibrate {done.file}`."])
    return Outcome(0, done)


def _table(found: Calibration) -> Iterator[Line]:
    names = ["", "accuracy", "kappa", "false passes", "false fails", "rows", "calls", "tokens", "time"]
    columns = [names, *map(_column, found.judges)]
    widths = [max(map(len, column)) for column in columns]
    for number, cells in enumerate(zip(*columns, strict=True)):
        yield [("   ".join(map(str.ljust, cells, widths)).rstrip(), "" if number else "bold")]


def _column(judge: Measured) -> list[str]:
    def figure(value: float | None, name: str) -> str:
        return "n/a" if value is None else "{:.3f} ({:.2f} to {:.2f})".format(value, *judge.intervals[name])

    return [
        judge.judge_model or "",
        figure(judge.accuracy, "accuracy"),
        figure(judge.kappa, "kappa"),
        figure(judge.false_pass_rate, "falsePassRate"),
        figure(judge.false_fail_rate, "falseFailRate"),
        f"{judge.judged:,}" + (f", {len(judge.errors):,} more with no verdict" if judge.errors else ""),
        f"{judge.calls:,}" + (f", {judge.cached:,} cached" if judge.cached else ""),
        f"{judge.tokens.input_tokens:,} in, {judge.tokens.output_tokens:,} out" if judge.tokens else "n/a",
        duration(judge.duration_ms),
    ]


def _asides(found: Calibration) -> Iterator[str]:
    yield "Intervals are 95%."
    if any(judge.cached for judge in found.judges):
        yield "Cached verdicts cost no tokens or time; --no-cache measures those in full."
    if found.unlabelled:
        yield f"Left out: {plural(found.unlabelled, 'row')} with no label."


def _disagreement_lines(judge: Measured, file: str) -> Iterator[Line | str]:
    if judge.disagreements:
        yield ""
        yield [(f"{judge.judge_model} disagrees on {plural(len(judge.disagreements), 'row')}", "bold")]
    for each in judge.disagreements[:_DISAGREEMENTS_PRINTED]:
        reason = excerpt(each.reason or "no reason given")
        yield f"{file}:{each.line}: labelled {each.label}, judged {each.verdict}: {reason}"
        yield [(f"    criterion {quoted(each.criterion)}, reply {quoted(each.reply)}", "dim")]
    if (more := len(judge.disagreements) - _DISAGREEMENTS_PRINTED) > 0:
        yield f"and {more:,} more; --json has them all"
