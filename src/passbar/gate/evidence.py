"""What a case's trials say about the agent."""

from collections import Counter
from collections.abc import Iterable, Iterator

from passbar.gate.tally import FAIL, PASS, UNSCORED
from passbar.model import Scorer
from passbar.results import Check, Trial


def mark(trial: Trial) -> str:
    """The agent's own error is a failure. Anyone else's spoils the trial, even one that failed a check.

    Otherwise a judge that is down would hide only passes, and the agent would take the blame. The
    exception is a scorer that raises on a reply that another check failed: most likely it is the reply.
    """
    if trial.status == "pass":
        return PASS
    faults = {check.source for check in trial.checks if check.status == "error"}
    faults |= {trial.error.source} if trial.error else set()
    faults -= {"agent", "scorer"} if trial.status == "fail" else {"agent"}
    return UNSCORED if trial.status == "skipped" or faults else FAIL


def is_spoiled(trial: Trial) -> bool:
    """Unscored through an error, so that another try may do better."""
    return trial.status != "skipped" and mark(trial) == UNSCORED


def telling(trials: Iterable[Trial]) -> list[Trial]:
    """Those that decide a case's status, where a failed check outranks an error."""
    return [trial for trial in trials if trial.status == "fail" or mark(trial) != UNSCORED]


def label(check: Check | Scorer) -> str:
    """How a baseline knows a check, such as `noTool refund`."""
    subject = check.subject if isinstance(check, Check) else ", ".join(check.tools)
    return f"{check.name} {subject}".rstrip()


def numbered_checks(trials: Iterable[Trial]) -> Iterator[tuple[Check, str]]:
    """Each with a label that tells it from others alike in its trial, such as `maxTokens #2`."""
    for trial in trials:
        seen: Counter[str] = Counter()
        for check in trial.checks:
            seen[name := label(check)] += 1
            yield check, f"{name} #{seen[name]}"
