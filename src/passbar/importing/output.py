"""Converts suites to YAML case files, all or none, and never over a file that is there."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from passbar import files, limits
from passbar.errors import Problem, UsageError
from passbar.importing.promptfoo import Converter, Draft
from passbar.importing.promptfoo_suite import Suite
from passbar.isolation.regexes import Regexes
from passbar.text import excerpt, visible


class Left(Struct):
    """What was not converted: an assertion of that `type`, or "tests" that could not be read."""

    place: str
    type: str
    reason: str


class Imported(Struct, rename="camel"):
    source: str
    file: str
    cases: int
    assertions: int
    converted: int
    not_converted: list[Left]
    notes: list[str]


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        # PyYAML would leave 1e3 unquoted, which is a number since YAML 1.2.
        style = "'" if re.fullmatch(r"[-+.0-9eE]+", text) else None
        if "\n" in text:
            # A block that ends in blank lines would take in those between the cases.
            style = "|" if text.removesuffix("\n")[-1:].strip() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def import_promptfoo(sources: Sequence[Path], folder: Path, input_var: str | None) -> list[Imported]:
    targets: dict[Path, Path] = {}
    for source in dict.fromkeys(Path(os.path.relpath(source)) for source in sources):
        target = folder / f"{_title(source)}.yaml"
        if other := targets.get(target):
            raise UsageError(f"{other} and {source} would both become {target}", "rename one", code="file")
        targets[target] = source
    hint = "nothing was written; delete it, or name another folder with --out"
    if taken := [Problem("is already there", hint, str(path)) for path in targets if os.path.lexists(path)]:
        raise UsageError.of(taken, "file")
    reports, texts = [], {}
    with closing(Regexes(limits.REGEX_SECONDS)) as regexes:
        for target, source in targets.items():
            suite = Suite(source)
            drafts = Converter(suite, target.stem, input_var, regexes).drafts()
            reports.append(_report(suite, target, len(drafts)))
            texts[target] = _text(reports[-1], drafts)
    for target in texts:
        files.check_writable(target)
    for target, text in texts.items():
        files.write_whole(target, text)
    return reports


def _title(source: Path) -> str:
    """With its folder's name, since so many are called promptfooconfig."""
    words = re.findall(r"[^\W_]+", f"{source.parent.name} {source.stem}".replace("promptfooconfig", ""))
    return "-".join(words) or "suite"


def _report(suite: Suite, target: Path, cases: int) -> Imported:
    left = [Left(each.place, each.kind, each.reason) for each in suite.assertions if each.reason]
    unread = [Left(place, "tests", reason) for place, reason in suite.unread]
    total = len(suite.assertions)
    return Imported(
        suite.path.as_posix(),
        target.as_posix(),
        cases,
        total,
        total - len(left),
        unread + left,
        list(suite.notes),
    )


def _comments(lines: Sequence[str]) -> str:
    return "".join(f"# {visible(excerpt(line, 500))}\n" for line in lines)


def _text(report: Imported, drafts: Sequence[Draft]) -> str:
    unread = [
        f"NOT CONVERTED {each.place}: {each.reason}" for each in report.not_converted if each.type == "tests"
    ]
    parts = [
        _comments([f"Converted from {report.source} by `passbar import promptfoo`.", *report.notes, *unread])
    ]
    for draft in drafts:
        case = yaml.dump([draft.data], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
        parts.append(_comments([f"NOT CONVERTED {line}" for line in draft.lacks]) + case)
    return "\n".join(parts)
