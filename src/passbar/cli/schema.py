import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from passbar import files
from passbar.cases.editor_schema import case_file_schema
from passbar.cli.console import Console
from passbar.cli.options import Outcome


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", type=Path, help="write it to this file instead")


def run(arguments: Namespace, console: Console) -> Outcome:
    schema = case_file_schema()
    text = json.dumps(schema, indent=2)
    if arguments.out:
        files.write_whole(arguments.out, text + "\n")
    console.print([f"wrote {arguments.out}" if arguments.out else text])
    return Outcome(0, schema)
