"""Parses the command line, runs one command, and turns its outcome into output and an exit code."""

import atexit
import gc
import os
import sys
from argparse import ArgumentParser, HelpFormatter
from contextlib import suppress
from functools import partial
from importlib import import_module
from socket import socket
from typing import Any, NoReturn

from passbar.cli.console import Console
from passbar.errors import UsageError
from passbar.isolation import link
from passbar.text import did_you_mean

# Each is a module here with `add_arguments(parser)` and `run(arguments, console) -> Outcome`.
COMMANDS = {
    "init": "Write a config, a first case and a starter agent.",
    "eval": "Run the cases against the agent, and gate.",
    "invoke": "Send the agent one message, and print its reply.",
    "list": "Check and list the cases; call no agent.",
    "show": "Print the latest run, or one case's transcript.",
    "baseline": "Record how often each case passes, to gate on regression.",
    "rescore": "Apply today's checks to recorded replies.",
    "audit": "Find the cases that a junk reply would pass.",
    "calibrate": "Measure a judge against labelled replies.",
    "report": "Write reports from saved results.",
    "merge": "Join the results of shards into one verdict.",
    "score": "Apply checks to recorded conversations or traces.",
    "promote": "Turn a recorded conversation into a case.",
    "import": "Convert another tool's suite.",
    "schema": "Print the JSON Schema of case files, for editors.",
}
_MOST_PROBLEMS_PRINTED = 200


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        flags = [flag for action in self._actions for flag in action.option_strings if flag != "--help"]
        unknown = message.partition("unrecognized arguments: ")[2].partition(" ")[0]
        raise UsageError(
            message, (unknown and did_you_mean(unknown, flags, cutoff=0.75)) or f"see `{self.prog} --help`"
        )


def parser_for(command: str) -> ArgumentParser:
    parser = Parser(
        prog=f"passbar {command}",
        description=COMMANDS[command],
        allow_abbrev=False,
        # Left to find the width itself, argparse imports shutil at every start.
        formatter_class=partial(HelpFormatter, width=100, max_help_position=28),
    )
    _module(command).add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON envelope, and nothing else")
    return parser


def _module(command: str) -> Any:
    return import_module(f"passbar.cli.{command}_" if command == "import" else f"passbar.cli.{command}")


def overview() -> str:
    commands = "\n".join(f"  {name:<11}{text}" for name, text in COMMANDS.items())
    opening = "usage: passbar COMMAND [options]\n\nA CI gate for AI agents."
    return f"{opening}\n\n{commands}\n\n`passbar COMMAND --help` says more."


def serve(channel: socket, start: tuple[list[str], tuple[Any, ...] | None, dict[str, str]]) -> None:
    """The supervised process. If it ends without naming an exit code, the supervisor takes over."""
    arguments, recovery, unimportable = start
    # A run keeps nearly all that it allocates, so the default pace of collection only wastes time.
    gc.set_threshold(50_000, 20, 20)
    link.connect(channel, link.Recovery(*recovery) if recovery else None, unimportable)
    link.say("exit", run(arguments))
    # The user's own exit handlers, such as coverage's, still get their turn.
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    link.say("done")
    os._exit(0)


def run(words: list[str]) -> int:
    options = words[: words.index("--")] if "--" in words else words
    command = next((word for word in words if word != "--json"), "")
    console = Console(json="--json" in options, plain="--ci" in options)
    try:
        code, data = _outcome(command, words, console)
    except UsageError as error:
        return _refuse(error, command, console)
    if console.json:
        console.envelope({"ok": code == 0, "command": command, "data": data})
    return code


def _outcome(command: str, words: list[str], console: Console) -> tuple[int, Any]:
    if command in ("-h", "--help", "help"):
        console.print([overview()])
        return 0, COMMANDS
    if command == "--version":
        from importlib.metadata import version

        console.print([f"passbar {version('passbar')}"])
        return 0, {"version": version("passbar")}
    if not command:
        raise UsageError(overview())
    if command not in COMMANDS:
        raise UsageError(
            f"unknown command {command}", did_you_mean(command, COMMANDS) or "see `passbar --help`"
        )
    rest = list(words)
    rest.remove(command)
    parser = parser_for(command)
    try:
        arguments = parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)
    except SystemExit:
        # argparse, after printing the help.
        return 0, None
    outcome: tuple[int, Any] = _module(command).run(arguments, console)
    return outcome


def _refuse(error: UsageError, command: str, console: Console) -> int:
    shown = [str(problem) for problem in error.problems[:_MOST_PROBLEMS_PRINTED]]
    if more := len(error.problems) - len(shown):
        shown.append(f"and {more:,} more problems")
    message = "\n".join(shown).encode(errors="backslashreplace").decode()
    console.error(message)
    if console.json:
        known = command if command in COMMANDS else None
        console.envelope({"ok": False, "command": known, "error": {"code": error.code, "message": message}})
    return 1 if error.code in ("crash", "agent") else 2
