"""`traces = "otlp"`: wraps any agent, and reads each turn's tool calls and usage from its spans."""

import os
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from passbar.agents.protocol import Agent, Opening, Traits
from passbar.clock import Clock
from passbar.errors import AgentError, Stop, Trouble
from passbar.model import Reply
from passbar.replies import read_reply
from passbar.runtime import Runtime
from passbar.settings import TargetSettings
from passbar.text import excerpt, listing
from passbar.traces import calls
from passbar.traces.arrivals import Arrivals
from passbar.traces.pairing import joined, reported
from passbar.traces.receiver import Receiver
from passbar.traces.spans import Span

DEFAULT_PORT = 4318
# Exporters send a batch every 5 seconds unless told otherwise, and code can overrule what we tell them.
DEFAULT_QUIET_SECONDS = 6.0
# Long enough for two such batches.
_PATIENCE_SECONDS = 11.0
# With this many turns lost and no usable span yet, further replies would be paid for in vain.
_MOST_LOST_TURNS = 8
# A request turned away with one of these may never have reached code that makes spans.
_TURNED_AWAY = range(401, 406)
_NO_CONVENTIONS = (
    "the trace has no GenAI or OpenInference span, so it cannot show which tools were called; "
    "instrument the agent's framework, or set gen_ai.operation.name on its top span"
)
_EXPORTER_SETTINGS = {
    "OTEL_SDK_DISABLED": "false",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_TRACES_SAMPLER": "always_on",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
    "OTEL_BSP_SCHEDULE_DELAY": "50",
    # A full queue drops spans without a word.
    "OTEL_BSP_MAX_QUEUE_SIZE": "65536",
}


class Traced:
    def __init__(self, agent: Agent, settings: TargetSettings, runtime: Runtime) -> None:
        self.agent = agent
        self.receiver = Receiver()
        # For a process that passbar starts. Filled in before the inner agent starts.
        self.environment: dict[str, str] = {}
        self._runtime = runtime
        # Each of its conversations holds a process, and those must not pile up.
        self.is_command = settings.type == "command"
        is_ours = self.is_command or (settings.start and not settings.reuse)
        self._port = settings.otlp_port or (0 if is_ours else DEFAULT_PORT)
        self._quiet = settings.trace_wait or DEFAULT_QUIET_SECONDS
        self._lost: list[Trouble] = []

    @property
    def traits(self) -> Traits:
        return replace(self.agent.traits, reports_tools=True, may_report_usage=True)

    async def start(self) -> None:
        try:
            await self.receiver.start(self._port)
        except OSError as error:
            why = f"cannot receive traces on port {self._port}: {os.strerror(error.errno or 0)}"
            raise Stop("harness", f"{why}; set otlp_port to a free one, and export to that") from None
        url = self.receiver.url
        self.environment |= _EXPORTER_SETTINGS
        self.environment["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
        self.environment["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{url}/v1/traces"
        await self.agent.start()

    def open(self, opening: Opening) -> "TracedConversation":
        return TracedConversation(self, opening)

    async def stop(self) -> None:
        try:
            await self.agent.stop()
        finally:
            await self.receiver.stop()
        if late := self.receiver.late_tools:
            self._runtime.late_tools |= late
            names = excerpt(listing(sorted(late)))
            self._runtime.note(f"a span of {names} came after its turn was scored; raise trace_wait")

    def stop_if_hopeless(self) -> None:
        if len(self._lost) >= _MOST_LOST_TURNS and not self.receiver.saw_conventions:
            raise Stop("harness", f"no turn has had a usable trace: {self._lost[-1]}")

    async def wait_for(self, trace: Arrivals, vacate: Callable[[], None] | None = None) -> None:
        """Until the trace is whole. Raises Trouble. `vacate` is called once traces are known to work."""

        def vacate_if_working() -> None:
            nonlocal vacate
            if vacate and self.receiver.saw_conventions:
                vacate()
                vacate = None

        patience = max(_PATIENCE_SECONDS, self._quiet)
        longest = patience + self._runtime.settings.timeout
        try:
            await trace.whole(self._quiet, patience, longest, vacate_if_working)
        except Trouble as trouble:
            self._lost.append(Trouble(trouble.source, trouble.message + self._hint()))
            raise self._lost[-1] from None
        if not self.receiver.saw_conventions:
            self._lost.append(Trouble("harness", _NO_CONVENTIONS))
            raise self._lost[-1]

    def _hint(self) -> str:
        if self.receiver.saw_conventions:
            return ""
        if self.receiver.strays:
            return "; spans of other traces came, so the agent may be ignoring the traceparent header"
        return f"; the agent must export OTLP/HTTP to {self.receiver.url}"


class TracedConversation:
    def __init__(self, traced: Traced, opening: Opening) -> None:
        self._traced = traced
        self._opening = opening
        self._inner = traced.agent.open(opening)

    async def send(self, text: str, clock: Clock) -> Reply:
        self._traced.stop_if_hopeless()
        return await self._observed(partial(self._inner.send, text), clock)

    async def decide(self, approve: bool, clock: Clock) -> Reply:
        return await self._observed(partial(self._inner.decide, approve), clock)

    async def close(self) -> None:
        await self._inner.close()

    async def _observed(self, call: Callable[[Clock], Awaitable[Reply]], clock: Clock) -> Reply:
        with self._traced.receiver.new_trace() as trace:
            self._opening.headers["traceparent"] = trace.traceparent
            try:
                return await self._answer(call, clock, trace)
            except BaseException:
                told = self._opening.so_far or partial(Reply, "")
                self._opening.so_far = lambda: _with_spans(told(), trace.spans, is_whole=False)
                raise

    async def _answer(
        self, call: Callable[[Clock], Awaitable[Reply]], clock: Clock, trace: Arrivals
    ) -> Reply:
        try:
            reply = await call(clock)
        except AgentError as error:
            with clock.paused():
                await self._add_calls(error, trace)
            raise
        self._opening.so_far = lambda: reply
        may_vacate = reply.status == "done" and not self._traced.is_command
        with clock.paused():
            await self._traced.wait_for(trace, self._opening.vacate if may_vacate else None)
            return _with_spans(reply, trace.spans)

    async def _add_calls(self, error: AgentError, trace: Arrivals) -> None:
        """A forbidden call counts even in a turn that then failed."""
        told = Reply("", error.tool_calls)
        self._opening.so_far = lambda: told
        try:
            await self._traced.wait_for(trace)
        except Trouble as trouble:
            if error.status not in _TURNED_AWAY:
                raise Trouble("agent", f"{error}; and {trouble}") from None
        else:
            error.tool_calls = _with_spans(told, trace.spans).tool_calls


def _with_spans(reply: Reply, spans: list[Span], *, is_whole: bool = True) -> Reply:
    seen = joined(reported(reply.tool_calls), calls.sightings(spans))
    made = [each.call for each in sorted(seen, key=lambda each: each.start_ns)]
    usage = reply.usage or (calls.usage(spans) if is_whole else None)
    return read_reply(replace(reply, tool_calls=made if made or is_whole else None, usage=usage))
