"""A run as lines for a terminal."""

from collections.abc import Iterator

from passbar import jsondata
from passbar.model import Status, ToolCall
from passbar.reports import wording
from passbar.results import CaseResult, Exchange, Results, Trial
from passbar.text import Line, duration, excerpt, plural

MARKS = {"pass": "✓", "fail": "✗", "error": "!", "skipped": "–", "tolerated": "~"}
_STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow", "skipped": "dim", "tolerated": "cyan"}
_INDENT = "    "


def plain(text: str, style: str = "") -> Line:
    return [(text, style)]


def heading(address: str, target: str | None, cases: int, verb: str) -> Line:
    where = f"target {target} ({address})" if target else address
    against = [(" against " if verb == "Running" else " from ", ""), (where, "bold")] if where else []
    return [(f"{verb} {plural(cases, 'case')}", ""), *against]


def case_lines(case: CaseResult) -> list[Line]:
    """Its mark, name and time; then, unless it simply passed, what went wrong and the reply."""
    trials = case.trials
    if case.status == "pass" and len(trials) == 1 and not case.standing_reason and not case.is_red:
        timed = _time(trials[0])
        return [
            [_mark("pass"), (_one_line(case.name), ""), timed],
            *_indented(wording.trial_problems(trials[0]), "dim"),
        ]
    from passbar.reports import outcomes

    tone = outcomes.outcome(case).tone
    telling = outcomes.telling_trial(case)
    failed = dict.fromkeys(check.name for trial in trials for check in trial.checks if check.status == "fail")
    aside = case.skip_reason or case.standing_reason or outcomes.tally(case)
    head = [_mark(tone), (_one_line(case.name), "bold" if case.is_red else ""), _time(telling)]
    head += [(f"  {', '.join(failed)}", "red")] if failed and case.is_red else []
    head += [(f"  {_one_line(aside)}", "dim")] if aside else []
    if tone == "tolerated":
        return [head]
    details = _indented(wording.problems(case), "" if case.is_red else "dim")
    if case.is_red:
        details += _indented([*outcomes.conversation(case), f"at {case.file}:{case.line}"], "dim")
    return [head, *details]


def verdict_lines(results: Results, *, gating: bool = True) -> list[Line]:
    gate = results.gate
    asides = [*(wording.compare_lines(results.compare) if results.compare else ()), *gate.notes]
    lines = [plain(""), *map(plain, asides)]
    if not gate.passed:
        label = "Gate failed" if gating or results.stopped else "Gate failed (not enforced)"
        lines += [[(f"{label}: ", "bold red"), (reason, "")] for reason in gate.reasons]
    elif gate.baseline:
        lines.append([("Gate passed: ", "bold green"), ("no regression from the baseline", "")])
    figures = (wording.spend_line(results), wording.reliability_line(results))
    lines += [plain(figure, "dim") for figure in figures if figure]
    return [*lines, plain(wording.summary_line(results), "bold green" if gate.passed else "bold")]


def transcript_lines(case: CaseResult) -> Iterator[Line]:
    yield [_mark(case.status), (_one_line(case.name), "bold"), (f"  {case.file}:{case.line}", "dim")]
    yield from _indented([aside for aside in (case.skip_reason, case.standing_reason) if aside], "")
    for trial in case.trials:
        yield plain("")
        yield [
            _mark(trial.status),
            (f"trial {trial.number + 1}", "bold"),
            (f"  {trial.conversation_id}", "dim"),
        ]
        for turn in trial.turns:
            yield from _said("user", turn.input)
            yield from turn_lines(turn)
            for check in turn.checks:
                yield [(_INDENT, ""), _mark(check.status), (wording.check_line(check), "")]
        if trial.error:
            yield [_mark("error"), (wording.fault_line(trial.error), "")]


def turn_lines(turn: Exchange) -> Iterator[Line]:
    for call in turn.tool_calls or ():
        yield [("tool:  ", "dim"), (_call(call), "cyan")]
    yield from _said("run" if turn.from_run else "agent", turn.reply)
    cost = wording.cost(turn.ms, turn.usage.total_tokens if turn.usage else None)
    yield plain(" " * 7 + wording.dotted(cost, "tool calls unknown" * (turn.tool_calls is None)), "dim")


def _said(who: str, text: str) -> Iterator[Line]:
    for number, line in enumerate(text.replace("\r\n", "\n").split("\n")):
        yield [(f"{who + ':' if number == 0 else '':7}", "dim"), (line, "")]


def _call(call: ToolCall) -> str:
    arguments = "" if call.arguments is None else excerpt(jsondata.dumps(call.arguments), 1000)
    result = "" if call.result is None else f" -> {excerpt(jsondata.dumps(call.result), 1000)}"
    ending = f" failed: {excerpt(call.error, 1000)}" if call.error else result
    state = wording.dotted(call.approval, "outcome not seen" if call.unconfirmed else None)
    return f"{_one_line(call.name)}({arguments}){ending}" + (f" [{state}]" if state else "")


def _mark(tone: Status | str) -> tuple[str, str]:
    return MARKS[tone] + " ", _STYLES[tone]


def _time(trial: Trial | None) -> tuple[str, str]:
    ms = trial.ms if trial else None
    return "" if ms is None else f"  {duration(ms)}", "dim"


def _one_line(text: str) -> str:
    return text.replace("\n", " ")


def _indented(texts: list[str], style: str) -> list[Line]:
    return [plain(_INDENT + _one_line(text), style) for text in texts]
