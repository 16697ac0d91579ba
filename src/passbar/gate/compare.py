"""What changed between two runs."""

from collections.abc import Sequence

from passbar.gate.matching import new_ids
from passbar.results import CaseResult, Comparison


def compare(before: Sequence[CaseResult], now: Sequence[CaseResult]) -> Comparison:
    changes = Comparison([], [], [], [], [])
    moved = new_ids({case.id: case.fingerprint for case in before}, now)
    earlier = {moved.get(case.id, case.id) or case.name: case for case in before if _has_outcome(case)}
    for case in (case for case in now if _has_outcome(case)):
        was = earlier.pop(case.id, None) or earlier.pop(case.name, None)
        if was is None:
            changes.new.append(case.name)
        elif was.status in ("pass", "skipped") and case.status in ("fail", "error"):
            changes.newly_failing.append(case.name)
        elif was.status in ("fail", "error") and case.status == "pass":
            changes.fixed.append(case.name)
        elif was.status != case.status:
            changes.changed.append(case.name)
    changes.not_run = [case.name for case in earlier.values()]
    return changes


def _has_outcome(case: CaseResult) -> bool:
    """A stop that is the agent's fault is an outcome; a spent budget or a broken judge is not."""
    errors = (trial.error for trial in case.trials if trial.error)
    return not case.unfinished or case.status == "fail" or any(error.source == "agent" for error in errors)
