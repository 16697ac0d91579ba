"""One conversation with the agent, a turn at a time, with its approvals."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from msgspec import UNSET
from msgspec.structs import replace

from passbar import limits
from passbar.agents.protocol import Agent, Conversation, Opening
from passbar.clock import Clock
from passbar.engine.transcript import total_usage
from passbar.errors import AgentError, Trouble
from passbar.model import Reply, ToolCall
from passbar.replies import read_reply
from passbar.results import Exchange, Trial
from passbar.runtime import Runtime
from passbar.text import excerpt, listing
from passbar.traces.pairing import joined, reported

Approval = Literal["approve", "reject"] | None
_ANSWERED: dict[str, dict[str, Any]] = {
    "approve": {"approval": "approved", "unconfirmed": True},
    "reject": {"approval": "rejected", "unconfirmed": UNSET},
}


class Dialogue:
    def __init__(self, agent: Agent | None, opening: Opening, trial: Trial, runtime: Runtime) -> None:
        self._agent = agent
        self.opening = opening
        self._trial = trial
        self._runtime = runtime
        self._conversation: Conversation | None = None
        # Where the turn has the calls that a pause asked about, and of which news may come.
        self._asked: list[int] = []
        # The HTTP status of the agent's last error.
        self.status: int | None = None

    async def turn(self, text: str, approval: Approval = None) -> Exchange:
        """Adds the turn to the trial. The agent's own error is kept in it; other trouble is raised."""
        if self._agent is None:
            raise Trouble("harness", "run_agent needs a target: pass --agent, or add one to passbar.toml")
        if self.opening.history and not self._agent.traits.takes_history:
            hint = "a Python agent needs a parameter named messages, and an http body {{messages}}"
            raise Trouble("harness", f"the case has a history, which this target cannot take; {hint}")
        turn = Exchange(text, "", None, None, None, [], unanswered=True)
        self._trial.turns.append(turn)
        self._asked = []
        conversation = self._conversation = self._conversation or self._agent.open(self.opening)
        try:
            reply = await self._call(partial(conversation.send, text), turn)
            if reply.status != "done":
                await self._settle(conversation, turn, approval)
            if turn.tool_calls is None and self._agent.traits.reports_tools:
                turn.tool_calls = []
        except AgentError as error:
            turn.raised, self.status = error.message, error.status
            self._add_calls(turn, error.tool_calls)
        turn.unanswered = False
        return turn

    async def close(self) -> None:
        # It leads back to the conversation, a cycle that only the garbage collector could free.
        self.opening.so_far = None
        if self._conversation:
            await self._conversation.close()

    async def _call(self, call: Callable[[Clock], Awaitable[Reply]], turn: Exchange) -> Reply:
        """One request of the turn: its first, or the answer to a pause. What comes is added to it."""
        meter, clock = self._runtime.meter, self._runtime.timers.clock("agent")
        is_first, self.opening.so_far = turn.ms is None, None
        meter.begin_call("agent")
        try:
            with clock:
                reply = await call(clock)
        except Trouble as trouble:
            # It is not scored, but it was paid for, and it may show a forbidden call.
            if self.opening.so_far and not isinstance(trouble, AgentError):
                with suppress(Trouble):
                    self._add(turn, read_reply(self.opening.so_far()), is_first)
            raise
        finally:
            turn.ms = (turn.ms or 0) + clock.ms
            turn.delay_ms += int(clock.delay * 1000)
        self._add(turn, reply, is_first)
        return reply

    def _add(self, turn: Exchange, reply: Reply, is_first: bool) -> None:
        self._runtime.meter.end_call("agent", reply.usage)
        turn.reply = "\n".join(filter(None, (turn.reply, reply.text)))
        turn.usage = reply.usage if is_first else total_usage([turn.usage, reply.usage])
        turn.run_id = reply.run_id or turn.run_id
        self._add_calls(turn, reply.tool_calls)

    async def _settle(self, conversation: Conversation, turn: Exchange, approval: Approval) -> None:
        if approval is None:
            names = listing([call.name for call in turn.tool_calls or () if call.approval == "pending"])
            what = f" of {excerpt(names)}" if names else ""
            hint = 'give the turn "approval": "approve" or "reject"'
            raise Trouble("agent", f"the agent is waiting on an approval{what}; {hint}")
        for _ in range(limits.APPROVALS_PER_TURN):
            calls = turn.tool_calls or []
            self._asked = [at for at in self._asked if calls[at].unconfirmed]
            for at, call in enumerate(calls):
                if call.approval == "pending":
                    calls[at] = replace(call, **_ANSWERED[approval])
                    self._asked.append(at)
            reply = await self._call(partial(conversation.decide, approval == "approve"), turn)
            if reply.status == "done":
                return
        raise Trouble("agent", f"the agent paused more than {limits.APPROVALS_PER_TURN} times in one turn")

    def _add_calls(self, turn: Exchange, new: list[ToolCall] | None) -> None:
        """News of a call that a pause asked about goes into that call, so that it counts once."""
        if new is None:
            return
        calls = turn.tool_calls = turn.tool_calls or []
        if self._asked:
            outcomes = reported([call for call in new if call.approval != "pending"])
            seen = [each.call for each in joined(reported([calls[at] for at in self._asked]), outcomes)]
            for at, call in zip(self._asked, seen, strict=False):
                calls[at] = call
            new = seen[len(self._asked) :] + [call for call in new if call.approval == "pending"]
        calls += new
