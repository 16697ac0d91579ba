"""How the reports label a case and line up several runs, so that they all follow the gate alike."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from passbar.reports import wording
from passbar.results import CaseResult, Exchange, Results, Trial
from passbar.text import excerpt, listing

# "tolerated" is a failure that the gate does not hold against the case.
Tone = Literal["fail", "error", "tolerated", "skipped", "pass"]

TURNS_QUOTED = 3
_TOLERATED = {"noise": "noise", "known": "known failure", "dropped": "dropped"}


class Outcome(NamedTuple):
    tone: Tone
    word: str


def outcome(case: CaseResult) -> Outcome:
    if case.unfinished and not (case.is_red and case.status == "fail"):
        # The stop is to blame, and the gate's reasons say so once.
        return Outcome("skipped", "unfinished")
    if case.is_red:
        if case.standing == "broken":
            return Outcome("fail", "broken")
        return Outcome("error", "error") if case.status == "error" else Outcome("fail", "failed")
    if case.status == "skipped":
        return Outcome("skipped", "skipped")
    if case.status == "pass":
        return Outcome("pass", "improved" if case.standing == "improved" else "passed")
    return Outcome("tolerated", _TOLERATED.get(case.standing or "", "tolerated"))


def is_blamed(case: CaseResult) -> bool:
    return outcome(case).tone in ("fail", "error")


def culprits(results: Results) -> list[int]:
    """The positions of the cases to read first: the red ones, or else those that fell with the suite."""
    cases = results.cases
    fallen = [n for n, case in enumerate(cases) if case.standing == "dropped" and not results.gate.passed]
    fallen.sort(key=lambda n: _passes(cases[n]) / len(cases[n].trials))
    newly = set(results.compare.newly_failing if results.compare else ())
    red = [n for n, case in enumerate(cases) if is_blamed(case)]
    return sorted(red, key=lambda n: (cases[n].name not in newly, cases[n].status != "fail")) or fallen


def _passes(case: CaseResult) -> int:
    return sum(trial.status == "pass" for trial in case.trials)


def headline(results: Results) -> str:
    return "Gate passed" if results.gate.passed else "Gate failed"


def reasons(results: Results) -> list[str]:
    gate = results.gate
    return ["no regression from the baseline"] if gate.passed and gate.baseline else gate.reasons


def remarks(results: Results) -> list[str]:
    """What a report says under the verdict and its reasons."""
    return [*results.gate.notes, *(wording.compare_lines(results.compare) if results.compare else ())]


def explanation(case: CaseResult) -> list[str]:
    """Why the case did not simply pass: what the gate made of it, then what went wrong."""
    lines = [case.standing_reason, case.skip_reason]
    if case.unfinished:
        lines.append("the run stopped before all its trials were in")
    return [*filter(None, lines), *wording.problems(case)]


def telling_trial(case: CaseResult) -> Trial | None:
    """The first trial that ended as the case did."""
    return next((trial for trial in case.trials if trial.status == case.status), None)


def has_reply(turn: Exchange) -> bool:
    """An empty reply is one, unless the turn ended in an error."""
    return bool(turn.reply) or not (turn.unanswered or turn.raised)


def conversation(case: CaseResult) -> list[str]:
    """The turns that led to the first failed check, a line to a message."""
    trial = telling_trial(case)
    turns = trial.turns if trial else []
    faulty = (n for n, turn in enumerate(turns, 1) if any(c.status in ("fail", "error") for c in turn.checks))
    end = next(faulty, len(turns))
    lines = []
    for turn in turns[max(end - TURNS_QUOTED, 0) : end]:
        lines.append(f"user:  {excerpt(turn.input, 300)}")
        if turn.tool_calls:
            lines.append(f"tools: {excerpt(listing([call.name for call in turn.tool_calls]), 300)}")
        if has_reply(turn):
            lines.append(f"agent: {excerpt(turn.reply, 600) or '(no text)'}")
    return lines


def tally(case: CaseResult) -> str:
    """Such as "3/5 passed", for a case with several trials."""
    return f"{_passes(case)}/{len(case.trials)} passed" if len(case.trials) > 1 else ""


def run_names(runs: Sequence[Results]) -> list[str]:
    """Their targets or agents, if those tell the runs apart."""
    for names in [run.target or run.agent for run in runs], [run.agent for run in runs]:
        if len(set(names)) == len(runs):
            return names
    return ["before", "now"] if len(runs) == 2 else [f"run {n}" for n in range(1, len(runs) + 1)]


class Row(NamedTuple):
    """One case across the runs: None where a run lacks it. `case` is from the latest that has it."""

    case: CaseResult
    sides: list[CaseResult | None]

    @property
    def differs(self) -> bool:
        return len({side and side.status for side in self.sides}) > 1


def lined_up(runs: Sequence[Results]) -> list[Row]:
    """The last run's cases in order, then those that only earlier runs have."""
    rows: dict[tuple[str, int], Row] = {}
    for position, run in reversed(list(enumerate(runs))):
        seen: Counter[str] = Counter()
        for case in run.cases:
            key = case.id or case.name
            seen[key] += 1
            rows.setdefault((key, seen[key]), Row(case, [None] * len(runs))).sides[position] = case
    return list(rows.values())
