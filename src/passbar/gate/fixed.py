"""The gate without a baseline: a set number of trials, and every case must pass."""

from collections.abc import Mapping, Sequence

from passbar.gate.outcomes import case_status
from passbar.results import CaseResult, Gate
from passbar.text import listing, plural


class FixedPlan:
    def __init__(
        self, repeat: int | Mapping[str, int], min_pass_rate: float = 1.0, strict: bool = False
    ) -> None:
        """`repeat` is the number of trials for every case, or for each by its id."""
        self._repeat = repeat
        self._min_pass_rate = min_pass_rate
        self._strict = strict

    def wanted(self, cases: Sequence[CaseResult]) -> list[int]:
        repeat = self._repeat
        return [
            position
            for position, case in enumerate(cases)
            if not case.skip_reason
            for _ in range(len(case.trials), repeat if isinstance(repeat, int) else repeat[case.id])
        ]

    def decide(self, cases: Sequence[CaseResult]) -> Gate:
        for case in cases:
            case.status = case_status(case, self._min_pass_rate)
        failed = sum(case.status == "fail" for case in cases)
        errors = sum(case.status == "error" and not case.unfinished for case in cases)
        reasons = [f"{plural(failed, 'case')} failed"] if failed else []
        reasons += [f"{plural(errors, 'case')} could not be scored"] if errors else []
        reasons += skip_reasons(cases, self._strict)
        return Gate(not reasons, reasons, [], [])


def skip_reasons(cases: Sequence[CaseResult], strict: bool) -> list[str]:
    """Why skipped checks fail the gate, with or without a baseline."""
    skipping = [
        (case, check.needs)
        for case in cases
        for trial in case.trials
        for turn in trial.turns
        for check in turn.checks
        if check.status == "skipped"
    ]
    if not skipping:
        return []
    turns = (turn for case in cases for trial in case.trials for turn in trial.turns)
    reports_calls = any(turn.tool_calls is not None and not turn.from_run for turn in turns)
    rules = {
        "a check was skipped under --strict": [case.name for case, _ in skipping if strict],
        "a check of a critical case was skipped": [case.name for case, _ in skipping if case.critical],
        "a tool check was skipped, though the target reported tool calls elsewhere": [
            case.name for case, needs in skipping if reports_calls and needs == "traces"
        ],
    }
    return [f"{rule}: {listing(list(dict.fromkeys(names)))}" for rule, names in rules.items() if names]
