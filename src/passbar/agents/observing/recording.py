"""What one conversation did, and whose conversation the running code belongs to.

`@passbar.tool` imports this in production, so it needs only the standard library.
"""

from collections.abc import Callable
from contextvars import ContextVar
from threading import Thread, current_thread
from time import time_ns
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from passbar.model import Usage
    from passbar.traces.spans import Span

Means = Literal["framework", "decorator"]
Approval = Literal["pending", "approved", "rejected"] | None


class Call:
    """A tool call as one means saw it. A model may ask for a call that never starts."""

    def __init__(self, means: Means, name: str, arguments: Any, call_id: str | None = None) -> None:
        self.means = means
        self.name = name
        self.arguments = _snapshot(arguments)
        self.id = call_id
        self.result: Any = None
        self.error: str | None = None
        self.approval: Approval = None
        self.started = False
        # The agent may run it as a plain function, of which its framework hears nothing.
        self.may_run_unseen = False
        self.seen_ns = time_ns()
        self.ended_ns: int | None = None

    def finish(self, result: Any = None, error: BaseException | str | None = None) -> None:
        from passbar.text import describe

        self.result = _snapshot(result)
        self.error = describe(error) if isinstance(error, BaseException) else error
        self.ended_ns = time_ns()


def _snapshot(value: Any) -> Any:
    """A copy, since the agent may change the value later. Recording must never break a tool."""
    from passbar.jsondata import plain

    try:
        return plain(value)
    except Exception:
        return f"<{type(value).__name__}>"


class Recording:
    __slots__ = (
        "calls",
        "closers",
        "doubt",
        "ended",
        "knows_calls",
        "settlers",
        "spans",
        "unfinished",
        "usages",
    )

    def __init__(self, *, ended: bool = False) -> None:
        self.calls: list[Call] = []
        # A framework's calls by name, for its later events to find.
        self.unfinished: dict[str, list[Call]] = {}
        # One for each model call; None where the model counted nothing.
        self.usages: list[Usage | None] = []
        # Each gives its span as it is by then, which may be still open.
        self.spans: list[Callable[[], Span]] = []
        # Run when the turn ends, for what a framework tells only by then.
        self.settlers: list[Callable[[], None]] = []
        # Run when the conversation ends.
        self.closers: list[Callable[[], None]] = []
        # Something ran that would have shown a call.
        self.knows_calls = False
        # Why some of this turn's calls may be missing.
        self.doubt: str | None = None
        self.ended = ended

    def add(self, call: Call) -> Call:
        if self.ended:
            report_late(call.name)
        else:
            self.calls.append(call)
        return call

    def asked(self, name: str, arguments: Any, call_id: str | None) -> Call:
        """A framework's model asked for a call."""
        call = self.add(Call("framework", name, arguments, call_id))
        self.unfinished.setdefault(name, []).append(call)
        return call

    def waiting(self, name: str) -> list[Call]:
        calls = self.unfinished[name] = [c for c in self.unfinished.get(name, ()) if c.ended_ns is None]
        return calls

    def find(self, name: str, arguments: Any, call_id: str | None) -> Call:
        """The unfinished call that a framework's event is about. Models may repeat an id, or give none."""
        calls = [call for call in self.waiting(name) if call.id == call_id or not (call_id or call.started)]
        calls.sort(key=lambda call: (call.arguments != arguments, call.started))
        return calls[0] if calls else self.asked(name, arguments, call_id)

    def began(self, name: str, arguments: Any, call_id: str | None) -> Call:
        call = self.find(name, arguments, call_id)
        call.started = True
        if call.approval == "pending":
            call.approval = "approved"
        return call

    def answer(self, approve: bool) -> None:
        """Answer the pending calls. A rejected one that starts all the same is then a call of its own."""
        for call in list(self.calls):
            if call.approval == "pending":
                call.approval = "approved" if approve else "rejected"
                if not approve and not call.started:
                    self.calls.remove(call)
                    self.unfinished[call.name].remove(call)


# False marks work that is known not to be the agent's, and "shared" a task that serves many conversations.
current: ContextVar[Recording | Literal[False, "shared"] | None] = ContextVar("recording", default=None)
# The conversation that started a bare thread, unless the thread has since taken work from another.
starters: "WeakKeyDictionary[Thread, Recording]" = WeakKeyDictionary()
# Conversations whose agent code is running now.
running: set[Recording] = set()
# One for each run under way; told the name of each tool that is called too late for any check.
listeners: list[Callable[[str], None]] = []


def report_late(name: str) -> None:
    for listener in listeners:
        listener(name)


def owner() -> Recording | Literal[False] | None:
    """The conversation that the running code is known to work for; False if for none; None if unknown."""
    recording = current.get()
    if recording is not None:
        return None if recording == "shared" else recording
    from passbar.isolation.user_threads import is_user_call

    return False if is_user_call() else None


def attribute(what: str) -> Recording | None:
    """The conversation to record `what` in. On a bare thread, that is certain only while it runs alone."""
    if not listeners:
        return None
    if (known := owner()) is not None:
        return known or None
    starter = starters.get(current_thread())
    # It may have been left behind, so it is not taken for the work of whoever runs now.
    if starter and starter.ended:
        return starter
    candidates = list({each for each in (*running.copy(), starter) if each and not each.ended})
    if len(candidates) > 1:
        for recording in candidates:
            recording.doubt = f"{what} ran in a thread or task that could be working for any conversation"
        return None
    return candidates[0] if candidates else Recording(ended=True)
