from argparse import ArgumentParser, Namespace
from pathlib import Path

from passbar.cli import options
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.workflows.scaffold import scaffold


def add_arguments(parser: ArgumentParser) -> None:
    options.add_flags(parser, ["agent"])


def run(arguments: Namespace, console: Console) -> Outcome:
    written, kept = scaffold(Path.cwd(), getattr(arguments, "agent", None))
    console.print([*(f"wrote {name}" for name in written), *(f"kept {name}" for name in kept)])
    console.print(["Next: passbar eval"])
    return Outcome(0, {"written": written, "kept": kept})
