"""From checks to a trial's outcome, from trials to a case's, and from cases to the summary."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from passbar.model import Status
from passbar.results import CaseResult, Summary, Trial

# Absorbs float rounding, so that 0.1 + 0.2 reaches 0.3.
ROUNDING = 1e-9


def trial_status(trial: Trial) -> Status:
    seen = {check.status for turn in trial.turns for check in turn.checks}
    if "fail" in seen:
        return "fail"
    if trial.error or "error" in seen:
        return "error"
    return "pass" if "pass" in seen else "skipped"


def case_status(case: CaseResult, min_pass_rate: float = 1.0) -> Status:
    seen = [trial.status for trial in case.trials]
    if case.unfinished:
        return "fail" if "fail" in seen else "error"
    if len(seen) == 1:
        return seen[0]
    scored = len(seen) - seen.count("skipped")
    if not scored:
        return "skipped"
    if seen.count("pass") / scored >= (1.0 if case.critical else min_pass_rate) - ROUNDING:
        return "pass"
    return "fail" if "fail" in seen else "error"


def summarise(cases: Sequence[CaseResult], *, pass_k: bool = True) -> Summary:
    """`pass_k` is for runs whose number of trials did not depend on their outcomes."""
    statuses = Counter(case.status for case in cases)
    trials = [trial for case in cases for trial in case.trials]
    times = sorted(ms for trial in trials if (ms := trial.ms) is not None)
    skipped_checks = sum(
        check.status == "skipped" for trial in trials for turn in trial.turns for check in turn.checks
    )
    summary = Summary(
        len(cases), statuses["pass"], statuses["fail"], statuses["error"], statuses["skipped"],
        skipped_checks, nearest_rank(times, 50), nearest_rank(times, 95), len(trials),
        unfinished=sum(case.unfinished for case in cases),
    )  # fmt: skip
    if pass_k:
        summary.pass_k, summary.pass_at_k = _pass_k(cases)
    return summary


def nearest_rank(ordered: Sequence[int], percent: int) -> int | None:
    return ordered[ceil(len(ordered) * percent / 100) - 1] if ordered else None


def _pass_k(cases: Sequence[CaseResult]) -> tuple[dict[str, float], dict[str, float]]:
    """The chance that k trials drawn without replacement all pass, and that one does; a mean over cases."""
    tallies = Counter(
        ([trial.status for trial in case.trials].count("pass"), len(case.trials))
        for case in cases
        if case.status != "skipped" and not case.unfinished
    )
    most = min((trials for _, trials in tallies), default=0)
    every, none = [0.0] * most, [0.0] * most
    for (passes, trials), count in tallies.items():
        all_pass = all_fail = count / tallies.total()
        for drawn in range(most):
            all_pass *= max(0, passes - drawn) / (trials - drawn)
            all_fail *= max(0, trials - passes - drawn) / (trials - drawn)
            every[drawn] += all_pass
            none[drawn] += all_fail
    return (
        {str(k): round(share, 10) for k, share in enumerate(every, 1)},
        {str(k): abs(round(1 - share, 10)) for k, share in enumerate(none, 1)},
    )
