"""Turns what the engine found into pytest's outcomes, so that pytest is red whenever the gate is."""

import os
from collections.abc import Callable, Iterable
from typing import NoReturn

import pytest

from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.gate.fixed import skip_reasons
from passbar.reports import github, outcomes, wording
from passbar.results import CaseResult
from passbar.text import inert
from passbar.workflows.evaluation import exit_code
from pytest_passbar.batch import Batch


def _fail(lines: Iterable[str]) -> NoReturn:
    pytest.fail(inert("\n".join(lines)), pytrace=False)


class Verdicts:
    """The run starts when the first case is asked for."""

    def __init__(self, session: Session, start: Callable[[], Batch]) -> None:
        self._settings = session.settings
        self._root = session.project.root
        self._start = start
        self._batch: Batch | None = None
        self._started = False
        # Whether pytest has counted a case as failed, which a mark such as xfail can prevent.
        self.has_failed = False
        self.gates = session.settings.fail or session.settings.ci
        self.summary: list[str] = []

    def result_of(self, name: str) -> CaseResult:
        if not self._started:
            self._started = True
            try:
                self._batch = self._start()
            except UsageError as error:
                _fail([str(error)])
        if self._batch is None:
            pytest.skip("not run: passbar could not start, as the first case says")
        return self._batch.case(name) or pytest.skip("not part of this run")

    def judge(self, case: CaseResult) -> None:
        """Returns only if the case passed."""
        assert self._batch
        tone, word = outcomes.outcome(case)
        if word == "unfinished":
            self._unfinished(self._batch)
        held_against = skip_reasons([case], self._settings.strict)
        if tone == "pass" and not held_against:
            return
        why = [*held_against, *outcomes.explanation(case)]
        if tone == "skipped" and not (held_against or case.is_red):
            pytest.skip(inert("; ".join(why)))
        if not self.gates or (tone == "tolerated" and not held_against):
            pytest.xfail(inert("; ".join(why)))
        _fail([*why, "", *outcomes.conversation(case), "", f"{case.file}:{case.line}"])

    def _unfinished(self, batch: Batch) -> NoReturn:
        """Why the run stopped is said once."""
        if batch.cut_short or self.has_failed:
            pytest.skip("not run: the run stopped early")
        _fail(batch.results().gate.reasons)

    def conclude(self) -> None:
        """After the last case. Fails for a red gate that no case has failed for."""
        if self._batch is None:
            return
        try:
            results = self._batch.results()
        except UsageError as error:
            _fail([str(error)])
        verdict = [f"{outcomes.headline(results)}: {wording.summary_line(results)}", *results.gate.reasons]
        self.summary = [inert(line) for line in (*verdict, *outcomes.remarks(results))]
        is_red = exit_code(results, self._settings) != 0
        if os.environ.get("GITHUB_ACTIONS") == "true":
            self.summary += github.annotations(results, self._root, enforced=is_red).splitlines()
            github.append_step_summary([results])
        if is_red and not self.has_failed:
            _fail([f"the passbar gate failed: {'; '.join(results.gate.reasons)}"])

    def stop(self) -> None:
        if self._batch:
            self._batch.stop()
