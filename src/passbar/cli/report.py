"""`passbar report`"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from passbar.cli.console import Console
from passbar.cli.options import Outcome, add_flags
from passbar.config import load_project
from passbar.errors import UsageError
from passbar.reports import markdown
from passbar.settings import Settings
from passbar.store import Store, read_results
from passbar.workflows.outputs import REPORTS, Outputs


def add_arguments(parser: ArgumentParser) -> None:
    text = "files written by --out, shown side by side; the last gives the verdict (default: the latest run)"
    parser.add_argument("results", nargs="*", metavar="RESULTS", help=text)
    add_flags(parser, REPORTS)


def run(arguments: Namespace, console: Console) -> Outcome:
    paths = {kind: path for kind in REPORTS if (path := getattr(arguments, kind, None))}
    inputs = set(map(os.path.realpath, arguments.results))
    for kind, path in paths.items():
        if os.path.realpath(path) in inputs:
            raise UsageError(
                f"--{kind} would overwrite the results in {path}", "name another file", code="file"
            )

    runs = [read_results(Path(path)) for path in arguments.results]
    if not runs:
        store = Store(load_project({}).root)
        runs = [store.read_latest()]
        console.tell(store.later_unsaved_run(runs[0]))
    if len({results.target for results in runs}) < len(runs):
        # Reports label runs by their targets. Where those are alike, the files' names say more.
        for results, path in zip(runs, arguments.results, strict=True):
            results.target = path.removesuffix(".json")

    outputs = Outputs(Settings(**paths), store=None)
    outputs.earlier = runs[:-1]
    outputs.write(runs[-1])
    console.print([f"Wrote {path}" for path in paths.values()] or [markdown.render(runs).rstrip()])
    return Outcome(0, {"gate": runs[-1].gate, "written": paths})
