"""The numbers that reports tabulate and chart, for one run or several side by side."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from passbar.intervals import wilson
from passbar.model import Status
from passbar.results import CaseResult, Results, Trial
from passbar.text import duration

BINS = 20
GROUPS_SHOWN = 5

# The groups that a case is in, each with the outcomes that count there.
Grouping = Callable[[CaseResult], Iterable[tuple[str, Status]]]


def tokens(trial: Trial) -> int | None:
    known = [turn.usage.total_tokens for turn in trial.turns if turn.usage]
    return sum(known) if known else None


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _key_figures(run: Results) -> Iterator[tuple[str, str]]:
    summary = run.summary
    yield "Cases passed", f"{summary.passed:,}/{summary.total:,}"
    yield "Trials", f"{summary.trials:,}"
    if (k := max(summary.pass_k, key=int, default="1")) != "1":
        yield f"pass^{k}", percent(summary.pass_k[k])
    for name, ms in ("p50", summary.p50_ms), ("p95", summary.p95_ms):
        if ms is not None:
            yield f"Latency {name}", duration(ms)
    for source, spend in summary.spend.items():
        if spend.tokens:
            yield f"{source.capitalize()} tokens", f"{spend.tokens.total_tokens:,}"
    yield "Run time", duration(run.duration_ms)


def key_figures(runs: Sequence[Results]) -> list[tuple[str, list[str]]]:
    """Each figure's name, and its value in each run."""
    each = [dict(_key_figures(run)) for run in runs]
    names = dict.fromkeys(name for figures in reversed(each) for name in figures)
    return [(name, [figures.get(name, "–") for figures in each]) for name in names]


def _rate(shares: list[float]) -> dict[str, Any]:
    """Repeats of a case are not independent, so the interval counts cases and not trials."""
    share = sum(shares) / len(shares)
    low, high = wilson(sum(shares), len(shares))
    return {"share": share, "shown": percent(share), "low": low, "high": high, "cases": len(shares)}


def _rates(run: Results, grouping: Grouping) -> dict[str, dict[str, Any]]:
    shares = defaultdict(list)
    for case in run.cases:
        outcomes = defaultdict(list)
        for group, status in grouping(case):
            if status != "skipped":
                outcomes[group].append(status == "pass")
        for group, passes in outcomes.items():
            shares[group].append(sum(passes) / len(passes))
    return {group: _rate(values) for group, values in shares.items()}


_GROUPINGS: dict[str, Grouping] = {
    "tag": lambda case: ((tag, trial.status) for tag in case.tags for trial in case.trials),
    "file": lambda case: ((case.file, trial.status) for trial in case.trials),
    "check": lambda case: ((check.name, check.status) for trial in case.trials for check in trial.checks),
}


def pass_rates(runs: Sequence[Results]) -> list[dict[str, Any]]:
    """The mean of the cases' pass rates: over all, then for the last run's weakest groups."""
    overall = [
        _rates(run, lambda case: (("", trial.status) for trial in case.trials)).get("") for run in runs
    ]
    sections: list[dict[str, Any]] = [{"groups": [("All cases", overall)]}] if any(overall) else []
    for noun, grouping in _GROUPINGS.items():
        each = [_rates(run, grouping) for run in runs]
        ranked = sorted((rate["share"], name) for name, rate in each[-1].items())
        if len(ranked) > 1:
            cut = f", lowest {GROUPS_SHOWN} of {len(ranked):,}" if len(ranked) > GROUPS_SHOWN else ""
            groups = [(name, [rates.get(name) for rates in each]) for _, name in ranked[:GROUPS_SHOWN]]
            sections.append({"title": f"By {noun}{cut}", "groups": groups})
    return sections


def _histogram(title: str, each: list[list[int]], shown: Callable[[int], str]) -> dict[str, Any]:
    # The last bin takes the outliers, which would otherwise squeeze everything into the first.
    ranked = sorted(value for values in each for value in values)
    least = ranked[len(ranked) * 98 // 100] // BINS + 1
    unit = 10 ** math.floor(math.log10(least))
    width = next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * unit >= least)
    top = BINS * width
    bins = [Counter(min(value // width, BINS - 1) for value in values) for values in each]
    return {
        "title": title,
        "edges": [*(shown(index * width) for index in range(BINS)), shown(top) + "+" * (ranked[-1] > top)],
        "counts": [[counts[index] for index in range(BINS)] for counts in bins],
    }


def histograms(runs: Sequence[Results]) -> list[dict[str, Any]]:
    """Trials' latency and tokens, where known, on a scale that the runs share."""
    trials = [[trial for case in run.cases for trial in case.trials] for run in runs]
    times = [[ms for trial in some if (ms := trial.ms) is not None] for some in trials]
    used = [[count for trial in some if (count := tokens(trial)) is not None] for some in trials]
    charts = ("Latency", times, duration), ("Tokens", used, "{:,}".format)
    return [_histogram(title, each, shown) for title, each, shown in charts if any(each)]
