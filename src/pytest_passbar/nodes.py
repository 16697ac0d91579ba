"""Case files and cases, as pytest's tree holds them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from passbar.model import Case
from passbar.results import CaseResult
from passbar.text import inert
from pytest_passbar.verdicts import Verdicts

VERDICTS = pytest.StashKey[Verdicts]()


class CaseFile(pytest.File):
    cases: Sequence[Case] = ()

    def collect(self) -> Iterator["CaseItem"]:
        self.add_marker("passbar")
        for case in self.cases:
            # "::" separates the parts of a node id.
            name = inert(case.name).replace("\n", r"\n").replace("::", r":\:")
            yield CaseItem.from_parent(self, name=name, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        self.result: CaseResult | None = None
        self.extra_keyword_matches.update(case.tags)

    def runtest(self) -> None:
        verdicts = self.config.stash[VERDICTS]
        self.result = verdicts.result_of(self.case.name)
        verdicts.judge(self.result)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, pytest.fail.Exception):
            return excinfo.value.msg
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name

    def amend(self, report: pytest.TestReport) -> None:
        """Give the case's own time and place, not those of the wait for it."""
        if self.result:
            report.duration = sum(trial.ms or 0 for trial in self.result.trials) / 1000
        if isinstance(report.longrepr, tuple):
            report.longrepr = str(self.path), self.case.line, report.longrepr[2]
