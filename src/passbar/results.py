"""What a run found: the shape of `--out`, and of every report's input."""

from typing import Any, Literal

from msgspec import Struct

from passbar.model import Evidence, Source, Status, ToolCall, Usage

SCHEMA_VERSION = 1

# How a case stands against a baseline. Only "broken" and "blocking" turn the gate red.
Standing = Literal["broken", "blocking", "dropped", "noise", "known", "improved", "steady"]


class Record(Struct, rename="camel", omit_defaults=True, gc=False):
    """Fields without a default are always written; the others only when they say something."""


class Fault(Record):
    source: Source
    message: str


class Check(Record):
    name: str
    status: Status
    score: float | None
    threshold: float
    reason: str | None
    # Checks on the whole conversation are listed under its last turn.
    overall: bool = False
    # The tools that it names.
    subject: str = ""
    criterion: str | None = None
    needs: Evidence | None = None
    source: Source | None = None
    forbidden: bool = False


class Exchange(Record):
    """One turn as it happened."""

    input: str
    reply: str
    run_id: str | None
    ms: int | None
    tool_calls: list[ToolCall] | None
    checks: list[Check]
    usage: Usage | None = None
    # The agent's own error, which a `raises` check may expect.
    raised: str | None = None
    # The turn ended with no answer to score; the trial's error says why.
    unanswered: bool = False
    # How much of `ms` other conversations may have caused by blocking the event loop.
    delay_ms: int = 0
    # Not the agent's answer, but what the eval's `run` returned in its place.
    from_run: bool = False


class Trial(Record):
    status: Status
    conversation_id: str
    error: Fault | None
    turns: list[Exchange]
    number: int = 0
    # What `setup` added to the case's context, kept when a scorer may need it.
    context: dict[str, Any] | None = None
    redacted: bool = False
    # Conversations begun for this trial and given up, after a crash or a lost worker.
    reruns: int = 0
    # The agent was down or refused our key, so a resumed run asks again.
    not_taken: bool = False

    @property
    def checks(self) -> list[Check]:
        return [check for turn in self.turns for check in turn.checks]

    @property
    def ms(self) -> int | None:
        total = None
        for turn in self.turns:
            if turn.ms is not None and not turn.from_run:
                total = (total or 0) + turn.ms
        return total


class CaseResult(Record):
    name: str
    file: str
    line: int
    status: Status
    skip_reason: str | None
    trials: list[Trial]
    # What finds this case in another run: its name, or for an unnamed case a digest of its content.
    id: str = ""
    # Digests of what the agent is sent, and of that with the checks and the judge.
    input_digest: str = ""
    fingerprint: str = ""
    critical: bool = False
    tags: tuple[str, ...] = ()
    # The run stopped before all its trials were in; its status is then never "pass".
    unfinished: bool = False
    standing: Standing | None = None
    standing_reason: str | None = None

    @property
    def is_red(self) -> bool:
        """Whether a report shows it as a failure. Against a baseline, noise is not one."""
        if self.standing:
            return self.standing in ("broken", "blocking")
        return self.status in ("fail", "error")


class SuiteChange(Record):
    """Mean pass rates, from 0 to 1, over the cases that the baseline covers."""

    before: float
    now: float
    interval: tuple[float, float]
    dropped: bool


class Against(Record):
    """The figures behind a verdict against a baseline."""

    false_alarm: float
    extra_trials: int
    suite: SuiteChange | None
    noise: list[str]
    improved: list[str]
    unprotected: list[str]


class Gate(Record):
    passed: bool
    reasons: list[str]
    regressed: list[str]
    # Plain sentences that every report prints under the verdict.
    notes: list[str]
    baseline: Against | None = None


class Spend(Record):
    calls: int
    tokens: Usage | None
    cached: int = 0


class Summary(Struct, rename="camel"):
    total: int
    passed: int
    failed: int
    errors: int
    skipped: int
    skipped_checks: int
    p50_ms: int | None
    p95_ms: int | None
    trials: int
    pass_k: dict[str, float] = {}
    pass_at_k: dict[str, float] = {}
    unfinished: int = 0
    spend: dict[Source, Spend] = {}


class Comparison(Struct, rename="camel"):
    newly_failing: list[str]
    fixed: list[str]
    new: list[str]
    not_run: list[str]
    changed: list[str]


class Results(Struct, rename="camel", kw_only=True):
    schema_version: int = SCHEMA_VERSION
    run_id: str
    agent: str
    target: str | None
    judge_model: str | None
    started_at: str = ""
    duration_ms: int = 0
    # Only some of the project's cases were selected.
    filtered: bool = False
    finished: bool = True
    stopped: Fault | None = None
    gate: Gate
    summary: Summary
    cases: list[CaseResult]
    compare: Comparison | None = None
    # What `merge` needs to know of a run made with `--shard`.
    shard: dict[str, Any] | None = None
