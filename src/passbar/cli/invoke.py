from argparse import ArgumentParser, Namespace

import msgspec

from passbar import jsondata
from passbar.cli import options
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.cli.running import session_for
from passbar.errors import UsageError
from passbar.reports import terminal, wording
from passbar.workflows.evaluation import exit_code, invoke


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="the user's message")
    parser.add_argument(
        "--context", metavar="JSON", default="{}", help="the case's context, as a JSON object"
    )
    parser.add_argument("--approval", choices=("approve", "reject"), help="the answer if the agent pauses")
    options.add_flags(parser, (*options.AGENT, "timeout"))


def run(arguments: Namespace, console: Console) -> Outcome:
    try:
        context = {**jsondata.parse(arguments.context)}
    except (ValueError, TypeError):
        raise UsageError("--context is not a JSON object", """write it as in '{"user": "u1"}'""") from None
    session, _, _ = session_for("invoke", arguments)
    with session:
        results = invoke(session, jsondata.plain(arguments.text), context, arguments.approval)
    trial = next(iter(results.cases[0].trials), None)
    turn = trial.turns[-1] if trial and trial.turns else None
    fault = results.stopped or (trial and trial.error)
    console.tell([[(f"Sent to {results.agent}", "dim")]])
    if turn and (turn.tool_calls or not fault):
        console.print(terminal.turn_lines(turn))
    if fault:
        console.error(wording.fault_line(fault))
    data = {"agent": results.agent, "conversationId": trial and trial.conversation_id, "error": fault}
    code = exit_code(results, session.settings) if results.stopped else int(bool(fault))
    return Outcome(code, data | (msgspec.to_builtins(turn) if turn else {}))
