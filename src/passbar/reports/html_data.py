"""What the HTML report's scripts show. All wording and judging happens here; they only draw."""

from collections.abc import Sequence
from statistics import median
from typing import Any

import msgspec

from passbar.model import Status, ToolCall
from passbar.reports import figures
from passbar.reports.outcomes import Row, Tone, explanation, has_reply, outcome, run_names, tally
from passbar.reports.wording import cost, dotted
from passbar.results import CaseResult, Check, Exchange, Results, Trial
from passbar.text import duration, excerpt

Data = dict[str, Any]


def _present(**fields: Any) -> Data:
    return {name: value for name, value in fields.items() if value}


def _tone(status: Status, case: CaseResult) -> Tone:
    return "tolerated" if status in ("fail", "error") and not case.is_red else status


def _side(case: CaseResult) -> Data:
    tone, word = outcome(case)
    times = [ms for trial in case.trials if (ms := trial.ms) is not None]
    why = explanation(case)
    return {"tone": tone, "word": word, "trials": [_tone(t.status, case) for t in case.trials]} | _present(
        unfinished=case.unfinished,
        tally=tally(case),
        time=times and duration(median(times)),
        why=excerpt(dotted(*why), 300),
        note=case.standing_reason or case.skip_reason or (why[0] if case.unfinished else None),
    )


def overview(runs: Sequence[Results], rows: list[Row]) -> Data:
    cases = [
        {
            "name": row.case.name,
            "place": dotted(
                row.case.file and f"{row.case.file}:{row.case.line}", "critical" * row.case.critical
            ),
            "tags": row.case.tags,
            "sides": [side and _side(side) for side in row.sides],
        }
        | _present(differs=row.differs)
        for row in rows
    ]
    return {
        "runs": run_names(runs),
        "cases": cases,
        "figures": figures.key_figures(runs),
        "rates": figures.pass_rates(runs),
        "spreads": figures.histograms(runs),
    }


def _readable(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value)).decode()


def _call(call: ToolCall) -> Data:
    return _present(
        name=call.name,
        arguments=_readable(call.arguments),
        result=_readable(call.result),
        error=call.error,
        approval=call.approval,
        unconfirmed=call.unconfirmed,
    )


def _check(check: Check, case: CaseResult) -> Data:
    graded = check.score is not None and (check.threshold != 1 or check.score not in (0, 1))
    aside = dotted(
        check.subject,
        f"score {check.score:.3g}, needs {check.threshold:g}" if graded else None,
        "whole conversation" * check.overall,
        "skipped" * (check.status == "skipped"),
        check.source and f"{check.source} error",
    )
    return _present(
        tone=_tone(check.status, case),
        name=check.name,
        aside=aside,
        criterion=check.criterion,
        reason=check.reason,
    )


def _turn(turn: Exchange, case: CaseResult) -> Data:
    speaker = "Returned by the eval's run" if turn.from_run else "Agent"
    return {
        "input": turn.input,
        "reply": turn.reply if has_reply(turn) else None,
        "about": dotted(speaker, cost(turn.ms, turn.usage.total_tokens if turn.usage else None), turn.run_id),
        "checks": [_check(check, case) for check in turn.checks],
    } | _present(calls=[_call(call) for call in turn.tool_calls or ()], raised=turn.raised)


def _trial(trial: Trial, case: CaseResult) -> Data:
    spent = cost(trial.ms, figures.tokens(trial)) if len(trial.turns) > 1 else None
    data = {
        "about": dotted(trial.conversation_id, spent),
        "turns": [_turn(turn, case) for turn in trial.turns],
    }
    if fault := trial.error:
        data |= _present(
            fault={"tone": _tone("error", case), "name": f"{fault.source} error", "reason": fault.message}
        )
    return data


def transcripts(row: Row) -> list[list[Data]]:
    """The case's trials in each run."""
    return [[_trial(trial, side) for trial in side.trials] if side else [] for side in row.sides]
