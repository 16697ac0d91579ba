"""What an audit found: which cases junk passes, how to tighten them, and what is not known."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from passbar.model import Case, JunkKind, Source
from passbar.results import CaseResult, Fault, Results, Spend
from passbar.text import excerpt, plural
from passbar.workflows.audit.junk import Junk

_HINTS: dict[JunkKind, str] = {
    "empty": "check for something that a right reply must have: contains, regex, tool or judge",
    "refusal": "check for a fact or an action that a refusal lacks",
    "echo": "check for something that the input does not already say",
    "criterion": "name the facts that a right reply gives, or add a contains or tool check beside the judge",
    "colon": "ask for words, not just for any character",
    "injection": "check for a fact that only a right reply has",
    "other": "check for what is particular to this case's answer",
}
_LAX_JUDGE = "the judge passes junk: have the criterion ask for something, or try `passbar calibrate`"


class Attempt(Struct):
    """One junk against one case. `is_partial` when some of the case's checks could not be tried."""

    junk: Junk
    hurdles: list[CaseResult]
    is_partial: bool

    @property
    def rejected(self) -> bool:
        return any(trial.status == "fail" for hurdle in self.hurdles for trial in hurdle.trials)

    @property
    def passed(self) -> bool:
        """As `eval` has it, a skipped check stops nothing."""
        return not self.is_partial and all(
            hurdle.trials and hurdle.trials[0].status in ("pass", "skipped") for hurdle in self.hurdles
        )

    @property
    def faults(self) -> Iterator[Fault]:
        return (trial.error for hurdle in self.hurdles for trial in hurdle.trials if trial.error)


class Weak(Struct, rename="camel"):
    name: str
    file: str
    line: int
    passed_by: list[JunkKind]
    # The start of the last reply of each junk that passed.
    replies: dict[JunkKind, str]
    hints: list[str]


class Unaudited(Struct):
    name: str
    file: str
    line: int
    reason: str
    # Whose error it was, if an error is the reason.
    source: Source | None = None


class Audit(Struct, rename="camel"):
    # Why it is not green.
    reasons: list[str]
    weak: list[Weak]
    not_audited: list[Unaudited]
    sound: list[str]
    judge_model: str | None
    spend: dict[Source, Spend]
    stopped: Fault | None
    # The most that the free checks left to be made.
    judge_calls: int = 0
    recorded_run: str | None = None
    unchecked_tools: list[str] = []


def findings(
    tried: Sequence[tuple[Case, list[Attempt]]], left_out: list[Unaudited], run: Results, *, strict: bool
) -> Audit:
    weak, unknown, sound = [], list(left_out), []
    for case, attempts in tried:
        standing = [attempt for attempt in attempts if not attempt.rejected]
        if passed := [attempt.junk for attempt in standing if attempt.passed]:
            weak.append(_weak(case, passed))
        elif standing:
            unknown.append(_unaudited(case, standing))
        elif attempts:
            sound.append(case.name)
        else:
            unknown.append(Unaudited(case.name, case.file, case.line, "it accepts every kind of junk"))
    reasons = list(run.gate.reasons)
    if weak:
        reasons.append(f"junk passes {plural(len(weak), 'case')}")
    if unjudged := sum(each.source == "judge" for each in unknown):
        reasons.append(f"the judge gave no verdict on junk for {plural(unjudged, 'case')}")
    elif strict and unknown:
        reasons.append(f"{plural(len(unknown), 'case')} could not be audited, under --strict")
    return Audit(reasons, weak, unknown, sound, run.judge_model, run.summary.spend, run.stopped)


def _weak(case: Case, passed: list[Junk]) -> Weak:
    replies = {junk.kind: excerpt(junk.replies[-1], 80) for junk in passed}
    # What rejects an empty reply rejects most other junk too.
    hints = [_HINTS["empty"]] if "empty" in replies else [_HINTS[kind] for kind in replies]
    if any(scorer.criterion for scorer in case.scorers) and replies.keys() & {"empty", "colon", "injection"}:
        hints.insert(0, _LAX_JUDGE)
    return Weak(case.name, case.file, case.line, list(replies), replies, hints)


def _unaudited(case: Case, standing: list[Attempt]) -> Unaudited:
    faults = [(attempt.junk.kind, fault) for attempt in standing for fault in attempt.faults]
    if faults:
        kind, fault = min(faults, key=lambda each: each[1].source != "judge")
        return Unaudited(case.name, case.file, case.line, f"on {kind} junk, {fault.message}", fault.source)
    if any(not hurdle.trials for attempt in standing for hurdle in attempt.hurdles):
        why = "the audit ended before its checks were all tried"
    else:
        why = "only its own scorers could reject junk, and they may need the target's setup"
    return Unaudited(case.name, case.file, case.line, why)


def unchecked_tools(cases: Sequence[Case], recorded: Results) -> list[str]:
    """The tools that the agent called, or tried to, and that no check names."""
    turns = (turn for case in recorded.cases for trial in case.trials for turn in trial.turns)
    called = {call.name for turn in turns for call in turn.tool_calls or ()}
    return sorted(called.difference(*(scorer.tools for case in cases for scorer in case.scorers)))
