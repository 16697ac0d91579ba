"""What `score` prints."""

from collections.abc import Callable, Iterator

from passbar.recorded.figures import Figures, Spread, ToolFigures
from passbar.reports import terminal, wording
from passbar.text import Line, duration, excerpt, plural
from passbar.workflows.traffic import Scored

_MOST_FAILURES = 10
_MOST_TOOLS = 20
_OUTCOMES = {"pass": "passed", "fail": "failed", "error": "could not be scored", "skipped": "skipped"}


def report(scored: Scored, *, checked: bool, gating: bool) -> Iterator[Line | str]:
    summary = scored.summary
    for case in scored.cases[:_MOST_FAILURES]:
        yield from terminal.case_lines(case)
    if (more := summary.failed + summary.errors - _MOST_FAILURES) > 0:
        yield f"and {more:,} more; --out FILE writes them all"
    yield from [""] if scored.cases else []
    yield from _figures(scored.traffic)
    yield from [""] if scored.checks else []
    for name, counts in scored.checks.items():
        yield f"{excerpt(name)}: {_counted({str(status): count for status, count in counts.items()})}"
    yield from scored.gate.notes
    for reason in scored.gate.reasons:
        label = "Gate failed" if gating or scored.stopped else "Gate failed (not enforced)"
        yield [(f"{label}: ", "bold red"), (reason, "")]
    if spend := wording.spend_line(scored):
        yield terminal.plain(spend, "dim")
    if checked:
        rest = _counted({"fail": summary.failed, "error": summary.errors, "skipped": summary.skipped})
        judge = scored.judge_model and f"judge {scored.judge_model}"
        line = " · ".join(filter(None, (f"{summary.passed}/{summary.total} passed", rest, judge)))
        yield terminal.plain(line, "bold green" if scored.gate.passed else "bold")


def _counted(counts: dict[str, int]) -> str:
    return " · ".join(
        f"{counts[status]:,} {word}" for status, word in _OUTCOMES.items() if counts.get(status)
    )


def _figures(figures: Figures) -> Iterator[Line | str]:
    count = figures.conversations
    sampled = f" of {figures.found:,}" if count < figures.found else ""
    yield terminal.plain(
        f"{plural(count, 'conversation')}{sampled} · {plural(figures.turns, 'turn')}", "bold"
    )
    yield f"steps    {_spread(figures.steps, count, '{:,}'.format)}"
    yield f"latency  {_spread(figures.latency_ms, count, duration)}"
    yield f"tokens   {_spread(figures.tokens, count, '{:,}'.format)}"
    yield f"tools    {_success(figures.tool_calls)}"
    tools = [(excerpt(name, 50), each) for name, each in list(figures.tools.items())[:_MOST_TOOLS]]
    width = max((len(name) for name, _ in tools), default=0)
    yield from (f"  {name:{width}}  {_success(each)}" for name, each in tools)
    if more := len(figures.tools) - len(tools):
        yield f"  and {more:,} more"


def _spread(spread: Spread | None, conversations: int, shown: Callable[[int], str]) -> str:
    if spread is None:
        return "not recorded"
    part = f" (recorded for {spread.count:,})" if spread.count < conversations else ""
    return f"p50 {shown(spread.p50)} · p95 {shown(spread.p95)} · max {shown(spread.max)}{part}"


def _success(tool: ToolFigures) -> str:
    if not tool.calls:
        return "no calls"
    parts = [plural(tool.calls, "call")]
    if ended := tool.calls - tool.unconfirmed:
        # Rounded down, so that 100% means no failure.
        parts += f"{tool.failed:,} failed", f"{(ended - tool.failed) * 1000 // ended / 10:g}% succeeded"
    return wording.dotted(*parts, f"{tool.unconfirmed:,} with no result" if tool.unconfirmed else None)
