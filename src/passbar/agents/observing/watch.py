"""Taps into the libraries that an agent uses, for the length of a run, without importing any of them.

A tap is a module of this package with `install(patches)`. It goes in when its library is imported,
which may be in the middle of a turn.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from passbar.agents.observing import recording
from passbar.text import describe

# A library's module, a name that tells it from a user's module of the same name, and its tap.
_TAPS = {
    "agents": ("set_trace_provider", "openai_agents"),
    "agents.mcp.server": ("MCPServerStdio", "openai_mcp"),
    "concurrent.futures.thread": ("ThreadPoolExecutor", "thread_pools"),
    "langchain_core": ("__version__", "langchain"),
    "langsmith": ("__all__", "langsmith"),
    "opentelemetry.sdk.trace": ("Span", "otel_sdk"),
    "opentelemetry.trace": ("ProxyTracer", "otel_api"),
    "pydantic_ai": ("Agent", "pydantic_ai"),
    "threading": ("Thread", "workers"),
}


class Patches(ExitStack):
    def set(self, owner: Any, name: str, value: Any) -> None:
        """Replace one of `owner`'s own attributes until the run ends."""
        before = vars(owner)[name]
        setattr(owner, name, value)
        # If the user has wrapped ours since, it stays, and does nothing outside a run.
        self.callback(lambda: setattr(owner, name, before) if vars(owner)[name] is value else None)


class _Watch:
    """An import hook too. Runs that overlap share it."""

    def __init__(self) -> None:
        # Why a library could not be tapped, such as a version that is too old.
        self.failure: str | None = None
        self._patches: Patches | None = None
        self._lock = threading.Lock()

    def start(self, on_late_call: Callable[[str], None]) -> None:
        with self._lock:
            recording.listeners.append(on_late_call)
            if len(recording.listeners) == 1:
                # The host may have changed a library's settings since taps were left in.
                if self._patches:
                    self._patches.close()
                self._patches, self.failure = Patches(), None
                imported = [name for name in _TAPS if sys.modules.get(name)]
                sys.meta_path.insert(0, self)
                self._patches.callback(sys.meta_path.remove, self)
                for name in imported:
                    self.tap(name, sys.modules[name])

    def stop(self, on_late_call: Callable[[str], None]) -> None:
        recording.listeners.remove(on_late_call)
        self.leave_if_idle()

    def leave_if_idle(self) -> None:
        """A turn that timed out may outlive the run, and its traces must still go nowhere."""
        with self._lock:
            if self._patches and not recording.listeners and not recording.running:
                self._patches.close()
                self._patches = None

    def tap(self, name: str, module: ModuleType) -> None:
        mark, tap = _TAPS[name]
        if self._patches and hasattr(module, mark):
            try:
                import_module(f"{__package__}.{tap}").install(self._patches)
            except (ImportError, AttributeError, KeyError) as error:
                self.failure = f"passbar cannot watch this version of {name}: {describe(error)}"

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _TAPS:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader = _TappingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _TappingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        watch.tap(module.__spec__.name, module)


watch = _Watch()
