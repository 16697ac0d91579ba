"""`eval`: run the cases against the agent, and gate."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from passbar.engine.dialogue import Approval
from passbar.engine.run import INTERRUPTED, Observer, Run
from passbar.engine.session import Session
from passbar.engine.sources import Source
from passbar.errors import UsageError
from passbar.gate.fixed import FixedPlan
from passbar.gate.plan import Plan
from passbar.meter import UNMETERED
from passbar.model import Case, Turn
from passbar.results import Results
from passbar.settings import Settings
from passbar.workflows import plans
from passbar.workflows.outputs import Outputs


class Planned(Struct, rename="camel"):
    agent: str
    target: str | None
    judge_model: str | None
    cases: int
    trials: int
    agent_calls: int
    judge_calls: int


def source_for(session: Session) -> Source:
    if session.settings.dask:
        from passbar.cluster.source import cluster_source

        return cluster_source(session)
    return session.live_source()


def prepared_run(session: Session, observer: Observer | None, resume: Path | None = None) -> tuple[Run, Plan]:
    plan = plans.plan_for(session)
    return Run(session, source_for(session), plan, observer, resume), plan


def finish(run: Run, plan: Plan, outputs: Outputs) -> Results:
    def publish(results: Results) -> None:
        plans.annotate(results, plan)
        outputs.write(results)

    return run.execute(publish)


def dry_run(session: Session) -> Planned:
    """The first wave; against a baseline, more may follow."""
    if session.stop:
        raise UsageError(session.stop.message, code="agent")
    plan = plans.plan_for(session)
    session.live_source()
    wave = [
        session.entries[position] for position in plan.wanted([entry.result for entry in session.entries])
    ]
    return Planned(
        session.address,
        session.target_name,
        session.judge_model,
        len(session.entries),
        len(wave),
        sum(entry.agent_calls for entry in wave),
        sum(entry.judge_calls for entry in wave),
    )


def invoke(session: Session, text: str, context: dict[str, Any], approval: Approval) -> Results:
    """One message, as a case with nothing to check."""
    session.use([Case("invoke", (Turn(text, (), approval),), context=context)])
    session.connect_agent()
    session.prepare()
    return Run(session, session.live_source(), FixedPlan(1)).execute()


def keep_last_failures(session: Session) -> None:
    failed = {case.id for case in session.runtime.store.read_latest().cases if case.is_red or case.unfinished}
    session.keep([entry for entry in session.entries if entry.result.id in failed])
    if not session.entries:
        raise UsageError("no case failed in the latest run", "run without --failed", code="no_cases")
    session.selectors = [case.name for case in session.cases]


def exit_code(results: Results, settings: Settings) -> int:
    if results.stopped:
        return {INTERRUPTED: 130, UNMETERED: 2}.get(results.stopped.message.partition(":")[0], 1)
    return 0 if results.gate.passed or not (settings.fail or settings.ci) else 1
