"""The selected cases as one run of the engine, on a thread, while pytest takes their outcomes in turn."""

import threading
from collections.abc import Collection

from passbar.engine.run import Run, Silent
from passbar.engine.session import Session
from passbar.results import CaseResult, Results
from passbar.workflows.evaluation import finish, prepared_run
from passbar.workflows.outputs import Outputs


class Batch(Silent):
    def __init__(self, session: Session, names: Collection[str], failures_allowed: int | None) -> None:
        """Starts the run, which stops at that many failed cases. Raises UsageError."""
        self._settings = session.settings
        self._failures_left = failures_allowed
        self._changed = threading.Condition()
        self._ended: dict[str, CaseResult] = {}
        self._outcome: Results | BaseException | None = None
        self.cut_short = False
        outputs = Outputs(session.settings, session.runtime.store)
        session.cases = [case for case in session.cases if case.name in names]
        session.connect_agent()
        session.prepare()
        self._run: Run
        self._run, plan = prepared_run(session, self)

        def work() -> None:
            outcome: Results | BaseException
            try:
                outcome = finish(self._run, plan, outputs)
                cases = {case.name: case for case in outcome.cases}
            except BaseException as error:
                outcome, cases = error, {}
            with self._changed:
                self._ended |= cases
                self._outcome = outcome
                self._changed.notify()

        self._thread = threading.Thread(target=work, name="passbar", daemon=True)
        self._thread.start()

    def case_ended(self, case: CaseResult) -> None:
        # Against a baseline, no case's standing is known before the end.
        if self._settings.baseline:
            return
        with self._changed:
            self._ended[case.name] = case
            self._changed.notify()
        if case.is_red and self._failures_left is not None:
            self._failures_left -= 1
            if self._failures_left == 0:
                self.cut_short = True
                self._run.interrupt()

    def case(self, name: str) -> CaseResult | None:
        """Waits for it. None if the run left it out, as a shard does, or broke down."""
        with self._changed:
            self._changed.wait_for(lambda: name in self._ended or self._outcome is not None)
            return self._ended.get(name)

    def results(self) -> Results:
        """Waits for the end, and raises what the run raised."""
        self._thread.join()
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        assert self._outcome is not None
        return self._outcome

    def stop(self) -> None:
        if self._thread.is_alive():
            self._run.interrupt()
            self._thread.join()
