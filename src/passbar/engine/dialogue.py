"""One conversation with the agent, a turn at a time, with its approvals."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal

from msgspec.structs import replace

from passbar import limits
from passbar.agents.protocol import Agent, Conversation, Opening
from passbar.clock import Clock
from passbar.engine.transcript import total_usage
from passbar.errors import AgentError, Trouble
from passbar.model import Reply, ToolCall
from passbar.results import Exchange, Trial
from passbar.runtime import Runtime
from passbar.text import excerpt, listing

Approval = Literal["approve", "reject"] | None


class Dialogue:
    def __init__(self, agent: Agent | None, opening: Opening, trial: Trial, runtime: Runtime) -> None:
        self._agent = agent
        self.opening = opening
        self._trial = trial
        self._runtime = runtime
        self._conversation: Conversation | None = None
        # The HTTP status of the agent's last error.
        self.status: int | None = None

    async def turn(self, text: str, approval: Approval = None) -> Exchange:
        """Adds the turn to the trial. The agent's own error is kept in it; other trouble is raised."""
        if self._agent is None:
            raise Trouble("harness", "run_agent needs a target: pass --agent, or add one to passbar.toml")
        turn = Exchange(text, "", None, None, None, [], unanswered=True)
        self._trial.turns.append(turn)
        conversation = self._conversation = self._conversation or self._agent.open(self.opening)
        try:
            reply = await self._call(partial(conversation.send, text), turn)
            turn.reply, turn.tool_calls = reply.text, reply.tool_calls
            turn.run_id, turn.usage = reply.run_id, reply.usage
            if reply.status != "done":
                await self._settle(conversation, turn, approval)
            if turn.tool_calls is None and self._agent.traits.reports_tools:
                turn.tool_calls = []
        except AgentError as error:
            turn.raised, self.status = error.message, error.status
            turn.tool_calls = _with_new(turn.tool_calls, error.tool_calls)
        turn.unanswered = False
        return turn

    async def close(self) -> None:
        if self._conversation:
            await self._conversation.close()

    async def _call(self, call: Callable[[Clock], Awaitable[Reply]], turn: Exchange) -> Reply:
        meter, clock = self._runtime.meter, self._runtime.timers.clock("agent")
        meter.begin_call("agent")
        try:
            with clock:
                reply = await call(clock)
        finally:
            turn.ms = (turn.ms or 0) + clock.ms
            turn.delay_ms += int(clock.delay * 1000)
        meter.end_call("agent", reply.usage)
        return reply

    async def _settle(self, conversation: Conversation, turn: Exchange, approval: Approval) -> None:
        if approval is None:
            names = listing([call.name for call in turn.tool_calls or () if call.approval == "pending"])
            what = f" of {excerpt(names)}" if names else ""
            hint = 'give the turn "approval": "approve" or "reject"'
            raise Trouble("agent", f"the agent is waiting on an approval{what}; {hint}")
        answer: Literal["approved", "rejected"] = "approved" if approval == "approve" else "rejected"
        for _ in range(limits.APPROVALS_PER_TURN):
            calls = turn.tool_calls or []
            asked = [position for position, call in enumerate(calls) if call.approval == "pending"]
            for position in asked:
                calls[position] = replace(calls[position], approval=answer)
            reply = await self._call(partial(conversation.decide, approval == "approve"), turn)
            turn.reply = "\n".join(filter(None, (turn.reply, reply.text)))
            turn.usage = total_usage([turn.usage, reply.usage])
            turn.run_id = reply.run_id or turn.run_id
            turn.tool_calls = _with_new(turn.tool_calls, _without_answered(calls, asked, reply.tool_calls))
            if reply.status == "done":
                return
        raise Trouble("agent", f"the agent paused more than {limits.APPROVALS_PER_TURN} times in one turn")


def _with_new(calls: list[ToolCall] | None, new: list[ToolCall] | None) -> list[ToolCall] | None:
    return calls if new is None else (calls or []) + new


def _without_answered(
    calls: list[ToolCall], asked: list[int], new: list[ToolCall] | None
) -> list[ToolCall] | None:
    """An approved call that has now run takes the place of its request, so that it counts once."""
    rest = list(new or ())
    for position in asked:
        request = calls[position]
        same = [call for call in rest if call.name == request.name and call.approval != "pending"]
        same.sort(key=lambda call: call.arguments != request.arguments)
        # A rejected call that comes back with no error has run all the same, and stays as a further call.
        if same and (request.ran or same[0].error or not same[0].ran):
            rest.remove(same[0])
            calls[position] = replace(same[0], approval=request.approval)
    return None if new is None else rest
