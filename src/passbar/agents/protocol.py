"""What an adapter provides, and what it is given.

An adapter is a module with `build(target: Target, runtime: Runtime) -> Agent`. `build` runs before
the event loop does, so it may import user code; it raises UsageError for a bad config and Stop for
an agent that cannot be reached.
"""

from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from passbar.clock import Clock
from passbar.model import Message, Reply
from passbar.settings import ModelSettings


class Traits(Struct, frozen=True, kw_only=True):
    address: str
    takes_history: bool = True
    # With this set, a reply with no tool calls means that none were made.
    reports_tools: bool = False
    may_report_usage: bool = True
    # The agent's own model, which judges when no other is named.
    model: ModelSettings | None = None


class Opening(Struct):
    conversation_id: str
    context: dict[str, Any]
    history: tuple[Message, ...] = ()
    # Headers for the turn being sent, such as `traceparent`.
    headers: dict[str, str] = {}
    # Set for a last turn: call it once the agent has answered, if a long wait follows, to free its slot.
    vacate: Callable[[], None] | None = None
    # An adapter may set it during a call. If that call breaks off or times out, what this gives is kept.
    so_far: Callable[[], Reply] | None = None


class Conversation(Protocol):
    """Calls raise AgentError for the agent's own error, Trouble for a bad answer, Stop to end the run.

    They are cancelled at the timeout. Replies come from `replies.read_reply`.
    """

    async def send(self, text: str, clock: Clock) -> Reply:
        """One turn. A pause has the status "awaiting_approval" and calls whose approval is "pending"."""

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        """Answer a pause. The reply holds only what is new: text, usage, and calls that ran since."""

    async def close(self) -> None: ...


class Agent(Protocol):
    @property
    def traits(self) -> Traits: ...

    async def start(self) -> None: ...

    def open(self, opening: Opening) -> Conversation: ...

    async def stop(self) -> None: ...
