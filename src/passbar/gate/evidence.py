"""What a case's trials say about the agent."""

from collections.abc import Iterable

from passbar.gate.tally import FAIL, PASS, UNSCORED
from passbar.results import Check, Trial


def mark(trial: Trial) -> str:
    """The agent's own error is a failure. Anyone else's spoils the trial, even one that failed a check.

    Otherwise a judge that is down would hide only passes, and the agent would take the blame.
    """
    if trial.status == "pass":
        return PASS
    faults = {check.source for check in trial.checks if check.status == "error"}
    faults |= {trial.error.source} if trial.error else set()
    return UNSCORED if trial.status == "skipped" or faults - {"agent"} else FAIL


def is_spoiled(trial: Trial) -> bool:
    """Unscored through an error, so that another try may do better."""
    return trial.status != "skipped" and mark(trial) == UNSCORED


def telling(trials: Iterable[Trial]) -> list[Trial]:
    """Those that decide a case's status, where a failed check outranks an error."""
    return [trial for trial in trials if trial.status == "fail" or mark(trial) != UNSCORED]


def label(check: Check) -> str:
    """How a baseline knows a check, such as `noTool refund`."""
    return f"{check.name} {check.subject}".rstrip()


def checks_of(trials: Iterable[Trial]) -> list[Check]:
    return [check for trial in trials for turn in trial.turns for check in turn.checks]
