import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from passbar import files, jsondata, limits
from passbar.cli import options, traffic_lines
from passbar.cli.console import Console
from passbar.cli.options import Outcome
from passbar.config import load_project
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.recorded.sampling import Sample
from passbar.results import CaseResult
from passbar.text import encodable
from passbar.workflows.evaluation import exit_code
from passbar.workflows.traffic import Scored, Scoring, load_checks

_GROUPS = {"expect": "the last reply", "always": "every turn", "overall": "all turns together"}
_FLAGS = ("concurrency", "timeout", "judge-model", "no-cache", "budget-calls", "budget-tokens")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="JSONL of OpenAI-style messages, or OTLP JSON")
    for group, scope in _GROUPS.items():
        add(f"--{group}", metavar="JSON", action="append", help=f"checks on {scope}, as in a case")
    add("--checks", metavar="FILE", help="a JSON object with any of expect, always and overall")
    add("--sample", metavar="N", help="only this many conversations, or a share such as 0.05")
    add("--out", dest="save", metavar="FILE", help="write the results, with every conversation, as JSON")
    options.add_flags(parser, (*_FLAGS, "allow-empty", "no-fail", "ci", "strict"))


def run(arguments: Namespace, console: Console) -> Outcome:
    sample = Sample() if arguments.sample is None else Sample.parse(arguments.sample)
    project = load_project(options.settings_in(arguments) | {"tag": (), "skip_tag": ()})
    with Session(project, "score") as session, ExitStack() as stack:
        checks = load_checks(session, _groups(arguments), arguments.checks)
        spool = stack.enter_context(_spool(arguments)) if arguments.save else None

        def keep(result: CaseResult) -> None:
            if spool:
                with files.explained("written", arguments.save):
                    spool.write((b",\n" if spool.tell() else b"") + msgspec.json.encode(result))

        scored = Scoring(session, checks, keep).run(arguments.files, sample)
        if spool:
            files.write_whole(Path(arguments.save), _with_all_cases(scored, spool))
    gating = project.settings.fail or project.settings.ci
    console.print(traffic_lines.report(scored, checked=checks is not None, gating=gating))
    return Outcome(exit_code(scored, project.settings), scored)


def _groups(arguments: Namespace) -> dict[str, Any]:
    groups: dict[str, Any] = {}
    if file := arguments.checks:
        groups = _json_object(files.read_text(Path(file), limit=limits.CASE_BYTES), file, "expect")
        if not groups or groups.keys() - _GROUPS.keys():
            hint = 'write {"expect": {"contains": "..."}}'
            raise UsageError("its keys must be expect, always or overall", hint, file=file)
    for group in _GROUPS:
        for text in getattr(arguments, group) or ():
            if group in groups:
                raise UsageError(f"{group} is given twice", "put all of its checks in one object")
            groups[group] = _json_object(text, f"--{group}", "contains")
    return groups


def _json_object(text: str, place: str, key: str) -> dict[str, Any]:
    hint = f'write a JSON object, as in {{"{key}": ...}}'
    try:
        data = jsondata.parse(encodable(text), jsondata.STRICT)
    except ValueError as error:
        raise UsageError(f"not valid JSON: {error}", hint, file=place) from None
    if not isinstance(data, dict):
        raise UsageError("is not an object", hint, file=place)
    return data


def _spool(arguments: Namespace) -> IO[bytes]:
    """Holds the cases until the totals, which come first in the file, are known."""
    if os.path.realpath(arguments.save) in map(os.path.realpath, arguments.files):
        raise UsageError("is one of the files to score", "name another for --out", file=arguments.save)
    files.check_writable(Path(arguments.save))
    return TemporaryFile()


def _with_all_cases(scored: Scored, spool: IO[bytes]) -> Iterator[bytes]:
    fields = msgspec.to_builtins(msgspec.structs.replace(scored, cases=[]))
    del fields["cases"]
    spool.seek(0)
    yield msgspec.json.encode(fields).removesuffix(b"}") + b',"cases":[\n'
    yield from spool
    yield b"]}\n"
