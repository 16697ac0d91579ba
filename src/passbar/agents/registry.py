"""From a target's `type` to its adapter, which is imported only then."""

from importlib import import_module
from typing import Any

from passbar.agents.protocol import Agent
from passbar.config import Target
from passbar.errors import UsageError
from passbar.runtime import Runtime
from passbar.text import did_you_mean

ENTRY_POINT_GROUP = "passbar.agents"
_BUILT_IN = {"python": "python", "http": "http", "chat": "chat"}


def build_agent(target: Target, runtime: Runtime) -> Agent:
    """Raises UsageError for a bad config, and Stop for an agent that cannot be reached."""
    with target.config.blamed():
        agent: Agent = _builder(target)(target, runtime)
    return agent


def _builder(target: Target) -> Any:
    kind = target.table.get("type")
    if isinstance(kind, str) and kind in _BUILT_IN:
        return import_module(f"passbar.agents.{_BUILT_IN[kind]}").build
    from importlib.metadata import entry_points

    added = entry_points(group=ENTRY_POINT_GROUP)
    known = [*_BUILT_IN, *added.names]
    if kind not in known:
        problem = "is missing" if kind is None else f"cannot be {kind!r}"
        hint = did_you_mean(str(kind), known) or f"the types are {', '.join(known)}"
        raise UsageError(f"targets.{target.name}.type {problem}", hint)
    return added[str(kind)].load()
