"""The sentences that the terminal and every report share."""

from collections import Counter

from passbar.results import CaseResult, Check, Comparison, Fault, Results, Trial
from passbar.text import duration, listing, plural


def dotted(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def cost(ms: int | None, tokens: int | None) -> str:
    return dotted(None if ms is None else duration(ms), None if tokens is None else plural(tokens, "token"))


def check_line(check: Check) -> str:
    """Such as `contains: missing "free"`, or `tool web_search skipped: needs traces`."""
    name = f"overall {check.name}" if check.overall else check.name
    if check.status == "skipped":
        return f"{name} {check.subject}".rstrip() + f" skipped: {check.reason}"
    if check.status == "error":
        return f"{name} could not be scored: {check.reason}"
    score = None
    if check.score is not None and (check.threshold != 1 or not check.reason) and check.status == "fail":
        score = f"scored {check.score:.3g}, needs {check.threshold:g}"
    return f"{name}: {'; '.join(filter(None, (score, check.reason)))}".removesuffix(": ")


def fault_line(fault: Fault) -> str:
    return f"{fault.source} error: {fault.message}"


def trial_problems(trial: Trial) -> list[str]:
    """Failed checks and errors, then skipped checks."""
    wrong: list[str] = []
    skipped: list[str] = []
    for number, turn in enumerate(trial.turns, 1):
        for check in turn.checks:
            if check.status != "pass":
                place = f"turn {number}, " if len(trial.turns) > 1 and not check.overall else ""
                (skipped if check.status == "skipped" else wrong).append(place + check_line(check))
    if trial.error and not any(check.reason == trial.error.message for check in trial.checks):
        wrong.append(fault_line(trial.error))
    return wrong + skipped


def problems(case: CaseResult, most: int = 12) -> list[str]:
    """Each check that did not pass and each error, once however many trials had it."""
    worst_first = sorted(case.trials, key=lambda trial: trial.status not in ("fail", "error"))
    seen = Counter(line for trial in worst_first for line in dict.fromkeys(trial_problems(trial)))
    total = len(case.trials)
    lines = [f"{line} ({count} of {total} trials)" if total > 1 else line for line, count in seen.items()]
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more"]


def _counted_as(case: CaseResult) -> str:
    if case.unfinished:
        return "unfinished"
    return case.status if case.is_red else "dropped" if case.standing == "dropped" else "tolerated"


def summary_line(results: Results) -> str:
    """Such as `3/4 passed · 1 failed · p50 3.4s · judge MODEL`."""
    summary = results.summary
    kinds = Counter(_counted_as(case) for case in results.cases if case.status in ("fail", "error"))
    counts = (
        (kinds["fail"], "failed"),
        (kinds["error"], "error" if kinds["error"] == 1 else "errors"),
        (kinds["dropped"], "dropped"),
        (kinds["tolerated"], "within the baseline"),
        (kinds["unfinished"], "unfinished"),
        (summary.skipped, "skipped"),
        (summary.skipped_checks, "check skipped" if summary.skipped_checks == 1 else "checks skipped"),
    )
    parts = [
        f"{summary.passed}/{summary.total} passed",
        *(f"{count} {word}" for count, word in counts if count),
    ]
    if summary.p50_ms is not None:
        parts.append(f"p50 {duration(summary.p50_ms)}")
    if results.judge_model:
        parts.append(f"judge {results.judge_model}")
    return " · ".join(parts)


def spend_line(results: Results) -> str:
    parts = []
    for source, spend in results.summary.spend.items():
        facts = [plural(spend.calls, "call")]
        facts += [f"{spend.cached:,} cached"] if spend.cached else []
        facts += [plural(spend.tokens.total_tokens, "token")] if spend.tokens else []
        parts.append(f"{source}: {', '.join(facts)}")
    return " · ".join(parts)


def reliability_line(results: Results) -> str:
    """pass^k and pass@k at the largest k; nothing for single trials."""
    every, some = results.summary.pass_k, results.summary.pass_at_k
    k = str(len(every))
    return (
        f"pass^1 {every['1']:.3f} · pass^{k} {every[k]:.3f} · pass@{k} {some[k]:.3f}"
        if len(every) > 1
        else ""
    )


def compare_lines(changes: Comparison) -> list[str]:
    groups = {
        "newly failing": changes.newly_failing,
        "fixed": changes.fixed,
        "changed": changes.changed,
        "new": changes.new,
        "not run": changes.not_run,
    }
    lines = [f"{label}: {listing(names, 50)}" for label, names in groups.items() if names]
    return lines or ["no change since the compared run"]
