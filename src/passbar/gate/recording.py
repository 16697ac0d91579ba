"""The trials that a baseline needs."""

from collections.abc import Sequence

from passbar.gate.evidence import is_spoiled
from passbar.gate.fixed import FixedPlan
from passbar.results import CaseResult, Trial


class RecordingPlan(FixedPlan):
    def __init__(self, repeat: int, *, replaces: bool) -> None:
        """If it `replaces` trials that could not be scored, a case may have twice `repeat` in all."""
        super().__init__(repeat)
        self._trials = repeat
        self._replaces = replaces

    def wanted(self, cases: Sequence[CaseResult]) -> list[int]:
        if (first := super().wanted(cases)) or not self._replaces:
            return first
        return [
            position
            for position, case in enumerate(cases)
            # A judge that is down would only spoil new replies too.
            if not all(map(awaits_judge, case.trials))
            for _ in range(min(self.lacking(case), 2 * self._trials - len(case.trials)))
        ]

    def lacking(self, case: CaseResult) -> int:
        return max(0, self._trials - sum(not is_spoiled(trial) for trial in case.trials))


def awaits_judge(trial: Trial) -> bool:
    """A resumed run asks for its verdict again."""
    return any(check.source == "judge" for check in trial.checks)
