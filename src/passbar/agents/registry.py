"""From a target's `type` to its adapter, which is imported only then."""

from importlib import import_module
from typing import Any

from msgspec.structs import replace

from passbar.agents.base import BaseAgent, key_prefix
from passbar.agents.protocol import Agent
from passbar.config import Target
from passbar.errors import UsageError
from passbar.runtime import Runtime
from passbar.settings import TargetSettings
from passbar.text import did_you_mean

ENTRY_POINT_GROUP = "passbar.agents"
_BUILT_IN = {
    "python": "python",
    "http": "http",
    "chat": "chat",
    "command": "command",
    "a2a": "a2a",
    "ag-ui": "ag_ui",
}
_NEEDS = {"ready": "start", "otlp_port": "traces", "trace_wait": "traces"}


def build_agent(target: Target, runtime: Runtime) -> Agent:
    """Raises UsageError for a bad config, and Stop for an agent that cannot be reached."""
    with target.config.blamed():
        return _wrapped(_builder(target)(target, runtime), target, runtime)


def _wrapped(agent: Agent, target: Target, runtime: Runtime) -> Agent:
    """Adds what any kind of target may ask for: a server to start, and traces."""
    shared = {key: value for key, value in target.table.items() if key in TargetSettings.__struct_fields__}
    settings, prefix = replace(target, table=shared).settings(TargetSettings), key_prefix(target)
    for key, needed in _NEEDS.items():
        if shared.get(key) and not shared.get(needed):
            raise UsageError(
                f"{prefix}{key} has no effect without {needed}", f"set {needed}, or leave it out"
            )
    layers = [agent]
    if settings.start:
        from passbar.agents.started import Started

        layers.append(Started(agent, settings, runtime, prefix))
    if not settings.traces:
        return layers[-1]
    from passbar.agents.traced import Traced

    traced = Traced(layers[-1], settings, runtime)
    for layer in layers:
        if isinstance(layer, BaseAgent):
            layer.environment = traced.environment
    return traced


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
