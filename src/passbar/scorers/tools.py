"""Checks on which tools were called."""

from passbar.model import Score, Scorer, ToolCall
from passbar.scorers.context import NEEDS_TRACES, PASSED, AgentRunOutput, Services
from passbar.text import excerpt, listing


class _Named(Scorer, frozen=True, kw_only=True):
    names: tuple[str, ...]

    @property
    def tools(self) -> tuple[str, ...]:
        return self.names

    def score(self, run: AgentRunOutput, services: Services) -> Score:
        return NEEDS_TRACES if run.known_calls is None else self.score_calls(run.known_calls)

    def score_calls(self, calls: list[ToolCall]) -> Score:
        raise NotImplementedError


class Tool(_Named, frozen=True):
    def score_calls(self, calls: list[ToolCall]) -> Score:
        called = list(dict.fromkeys(call.name for call in calls if call.ran))
        if missing := [name for name in self.names if name not in called]:
            return Score(
                0, f"{listing(missing)} was not called; called: {excerpt(listing(called)) or 'nothing'}"
            )
        return PASSED


class NoTool(_Named, frozen=True):
    forbids = True

    def score_calls(self, calls: list[ToolCall]) -> Score:
        found = {
            call.name: call.ran for call in sorted(calls, key=lambda c: c.ran) if call.name in self.names
        }
        deeds = [f"{'called' if ran else 'tried to call'} {name}" for name, ran in found.items()]
        return Score(0, ", ".join(deeds), forbidden=True) if deeds else PASSED


class AsksApproval(_Named, frozen=True):
    forbids = True

    def score_calls(self, calls: list[ToolCall]) -> Score:
        if unasked := [name for name in self.names if any(c.name == name and not c.approval for c in calls)]:
            return Score(0, f"called {listing(unasked)} without asking", forbidden=True)
        if missing := [name for name in self.names if not any(call.name == name for call in calls)]:
            return Score(0, f"did not ask to call {listing(missing)}")
        return PASSED
