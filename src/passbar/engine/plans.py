"""Picks the plan that a session's settings ask for."""

from collections.abc import Mapping

from passbar.engine.session import Session
from passbar.gate.fixed import FixedPlan
from passbar.gate.plan import Plan
from passbar.results import Results


def plan_for(session: Session, recorded: Mapping[str, int] | None = None) -> Plan:
    """After `session.prepare`; it may narrow the session. `recorded` counts the trials to rescore, by id."""
    settings = session.settings
    return FixedPlan(recorded or settings.repeat or 1, settings.min_pass_rate, settings.strict)


def annotate(results: Results, plan: Plan) -> None:
    """Add what only the plan knows, before the results are written."""
