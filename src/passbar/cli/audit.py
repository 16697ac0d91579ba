from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from passbar import jsondata
from passbar.cli import options
from passbar.cli.bar import OnlyBar
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.cli.running import session_for
from passbar.engine.run import INTERRUPTED
from passbar.store import read_results
from passbar.text import Line, listing, plural
from passbar.workflows.audit.auditing import audit
from passbar.workflows.audit.findings import Audit


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selectors(parser)
    options.add_flags(parser, (*options.AGENT, *options.SELECTING, "threshold", "ci", *options.RUNNING))
    parser.add_argument(
        "--results", metavar="FILE", help="the run to take real replies from (default: the latest, if any)"
    )
    parser.add_argument(
        "--strict", dest="all_or_fail", action="store_true", help="fail if any case cannot be audited"
    )
    parser.add_argument("--dry-run", action="store_true", help="count the judge calls, and make none")


def run(arguments: Namespace, console: Console) -> Outcome:
    session, selectors, _ = session_for("audit", arguments)
    with session:
        path = arguments.results or session.runtime.store.latest_results(rescored=False)
        recorded = read_results(Path(path)) if path else None
        session.load(selectors)
        session.prepare()
        heading = f"Auditing {plural(len(session.cases), 'case')}"

        def announce(calls: int) -> bool:
            cost = f"at most {plural(calls, 'judge call')} to {session.judge_model}"
            console.tell([f"{heading}: {cost if calls and session.judge_model else '0 judge calls'}"])
            return not arguments.dry_run

        with OnlyBar(console, session) as bar:
            found = audit(session, recorded, bar, announce, strict=arguments.all_or_fail)
    console.print(_case_lines(found))
    console.tell(_verdict_lines(found))
    interrupted = found.stopped and found.stopped.message == INTERRUPTED
    return Outcome(130 if interrupted else int(bool(found.reasons)), found)


def _case_lines(found: Audit) -> Iterator[Line]:
    for weak in found.weak:
        yield [("✗ ", "bold red"), (weak.name, "bold"), (f"  passed by {', '.join(weak.passed_by)}", "red")]
        if "other" in weak.replies:
            yield [(f'    other: "{weak.replies["other"]}"', "")]
        yield from ([(f"    hint: {hint}", "")] for hint in weak.hints)
        accepted = f'"acceptsJunk": {jsondata.dumps(weak.passed_by)}'
        yield [(f"    at {weak.file}:{weak.line}; if such a reply is right, add {accepted}", "dim")]
    for case in found.not_audited:
        mark = ("! ", "bold yellow") if case.source else ("– ", "dim")
        yield [mark, (case.name, ""), (f"  not audited: {case.reason}", "dim")]


def _verdict_lines(found: Audit) -> Iterator[Line | str]:
    yield ""
    if found.recorded_run is None:
        yield "After `passbar eval`, audit also tries other cases' real replies."
    if found.unchecked_tools:
        yield f"Tools that the agent called and no case checks: {listing(found.unchecked_tools, 50)}"
    yield from ([("Audit failed: ", "bold red"), (reason, "")] for reason in found.reasons)
    counts = {"weak": len(found.weak), "not audited": len(found.not_audited)}
    parts = [f"{len(found.sound)}/{len(found.sound) + sum(counts.values())} sound"]
    parts += [f"{count} {word}" for word, count in counts.items() if count]
    if spend := found.spend.get("judge"):
        parts.append(f"judge {found.judge_model}: {plural(spend.calls, 'call')}, {spend.cached:,} cached")
    yield [(" · ".join(parts), "bold" if found.reasons or found.not_audited else "bold green")]
