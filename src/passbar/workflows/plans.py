"""Picks the plan that a session's settings ask for."""

from collections.abc import Mapping

from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.gate.fixed import FixedPlan
from passbar.gate.plan import Plan
from passbar.results import Results


def plan_for(session: Session, recorded: Mapping[str, int] | None = None, run: Results | None = None) -> Plan:
    """After `session.prepare`, and may narrow it. `recorded` counts `run`'s trials to rescore, by id."""
    settings = session.settings
    for key in ("false_alarm", "max_trials"):
        if key in session.flags and not settings.baseline:
            raise UsageError(
                f"--{key.replace('_', '-')} is for runs against a baseline", "add --baseline FILE"
            )
    if settings.shard and recorded is None:
        from passbar.workflows.merging import shard_plan

        return shard_plan(session, settings.shard)
    if settings.baseline:
        from passbar.gate.regression import RegressionPlan
        from passbar.workflows.terms import terms_for

        terms = terms_for(session, settings.baseline, rounds=_rounds_of(run) if run else None)
        return RegressionPlan(terms, settings.min_pass_rate, settings.strict, recorded=recorded)
    return FixedPlan(recorded or settings.repeat or 1, settings.min_pass_rate, settings.strict)


def _rounds_of(run: Results) -> int:
    """The trials that every case was given from the start, so that the suite is tested where it was then."""
    bought = run.gate.baseline.extra_trials if run.gate.baseline else 0
    return max((run.summary.trials - bought) // max(sum(bool(case.trials) for case in run.cases), 1), 1)


def annotate(results: Results, plan: Plan) -> None:
    """Add what only the plan knows, before the results are written."""
    if hasattr(plan, "shard_after"):
        results.shard = plan.shard_after(results.gate)
