"""The flags that stand for settings, so that each is declared once for every command that takes it."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any, NamedTuple

from passbar.errors import UsageError
from passbar.settings import Settings


class Outcome(NamedTuple):
    """What a command returns: its exit code, and the `data` of the JSON envelope."""

    code: int
    data: Any


def _value(metavar: str, kind: type, text: str) -> dict[str, Any]:
    return {"metavar": metavar, "type": kind, "help": text}


def _switch(setting: str, value: Any, text: str) -> dict[str, Any]:
    return {"dest": setting, "action": "store_const", "const": value, "help": text}


FLAGS = {
    "agent": _value("SPEC", str, "the agent: file.py:name, package.module:name or a URL"),
    "target": _value("NAME", str, "a target from the config"),
    "local": _switch("local", True, "the same as --target dev"),
    "concurrency": _value(
        "N", int, "conversations at once, and as many judge calls (default 4, at most 1024)"
    ),
    "timeout": _value("SECONDS", float, "for each turn and each scorer (default 120)"),
    "judge-model": _value("MODEL", str, "the judge, as provider/model"),
    "no-cache": _switch("cache", False, "ask the judge again, even for a verdict that is cached"),
    "threshold": _value("X", float, "replace the threshold of every Python eval and its scorers"),
    "tag": _value("T", str, "only the cases with this tag; repeatable") | {"action": "append"},
    "skip-tag": _value("T", str, "leave out the cases with this tag; repeatable") | {"action": "append"},
    "allow-empty": _switch("allow_empty", True, "exit 0 when there is nothing to check"),
    "no-fail": _switch("fail", False, "report only: case outcomes don't affect the exit code"),
    "ci": _switch("ci", True, "gate even if the config says fail = false; plain output"),
    "strict": _switch("strict", True, "a check skipped for lack of evidence fails the gate"),
    "repeat": _value("N", int, "trials of each case"),
    "min-pass-rate": _value("X", float, "the share of its trials that a case must pass (default 1)"),
    "baseline": _value("FILE", str, "gate on regression from this baseline"),
    "false-alarm": _value("X", float, "the chance of a red gate on an unchanged agent (default 0.02)"),
    "max-trials": _value("N", int, "the most trials that a case may be given against a baseline"),
    "budget-calls": _value("N", int, "stop, resumably, rather than make more agent and model calls"),
    "budget-tokens": _value("N", int, "stop, resumably, once this many tokens are used"),
    "max-time": _value("SECONDS", float, "stop, resumably, after this long"),
    "shard": _value("I/N", str, "run part I of N; `passbar merge` joins the results"),
    "dask": _value("ADDRESS", str, "run the conversations on this Dask scheduler's workers"),
    "compare": _value("FILE", str, "say what changed since this results file"),
    "out": _value("FILE", str, "write the results as JSON"),
    "junit": _value("FILE", str, "write a JUnit XML report"),
    "markdown": _value("FILE", str, "write a Markdown report"),
    "html": _value("FILE", str, "write an HTML report"),
}
AGENT = ("agent", "target", "local")
SELECTING = ("tag", "skip-tag", "allow-empty")
RUNNING = ("concurrency", "timeout", "judge-model", "no-cache", "budget-calls", "budget-tokens", "max-time")
GATING = ("threshold", "no-fail", "ci", "strict", "min-pass-rate", "baseline", "false-alarm", "max-trials")
OUTPUTS = ("compare", "out", "junit", "markdown", "html")


def add_flags(parser: ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        parser.add_argument(f"--{name}", default=SUPPRESS, **FLAGS[name])


def add_selectors(parser: ArgumentParser) -> None:
    text = "a file or folder of cases, a case's name, or part of a case file's path"
    parser.add_argument("selectors", nargs="*", metavar="SELECTOR", help=text)


def settings_in(arguments: Namespace) -> dict[str, Any]:
    """The settings that were given as flags."""
    given = vars(arguments)
    if len(named := [name for name in AGENT if name in given]) > 1:
        raise UsageError(f"--{named[0]} and --{named[1]} both name the agent", "keep one")
    if "ci" in given and "fail" in given:
        raise UsageError("--ci gates and --no-fail does not", "keep one")
    flags = {key: value for key, value in given.items() if key in Settings.__struct_fields__}
    return flags | {"target": "dev"} if "local" in given else flags
