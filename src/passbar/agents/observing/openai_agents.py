"""Adds hooks to every run of openai-agents, a sub-agent's too, and gives its traces to no processor."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents import Handoff, RunHooks, Runner
from agents.tracing import get_current_span, get_trace_provider, set_trace_provider
from agents.tracing.provider import DefaultTraceProvider

from passbar.agents.observing.recording import Recording, attribute
from passbar.agents.observing.watch import Patches
from passbar.model import Usage


def install(patches: Patches) -> None:
    provider = get_trace_provider()
    set_trace_provider(_UnsentTraces(provider))
    patches.callback(
        lambda: set_trace_provider(provider) if isinstance(get_trace_provider(), _UnsentTraces) else None
    )
    for name in ("run", "run_sync", "run_streamed"):
        patches.set(Runner, name, classmethod(_hooked(vars(Runner)[name].__func__)))


class _UnsentTraces(DefaultTraceProvider):
    """Always on, as only its span says that a tool raised. Settings go to the provider it stands in for."""

    def __init__(self, replaced: Any) -> None:
        super().__init__()
        self.set_disabled(False)
        for name in ("register_processor", "set_processors", "remove_processor", "set_disabled"):
            if hasattr(replaced, name):
                setattr(self, name, getattr(replaced, name))

    def create_trace(self, *args: Any, **kwargs: Any) -> Any:
        kwargs["disabled"] = False
        return super().create_trace(*args, **kwargs)


def _hooked(run: Callable[..., Any]) -> Callable[..., Any]:
    def start(runner: Any, *args: Any, **options: Any) -> Any:
        recording = attribute("an openai-agents agent")
        if recording is None:
            return run(runner, *args, **options)
        recording.knows_calls = True
        config = options.get("run_config")
        if isinstance(config, dict):
            options["run_config"] = config | {"tracing_disabled": False}
        elif config and config.tracing_disabled:
            options["run_config"] = replace(config, tracing_disabled=False)
        result = run(runner, *args, **options | {"hooks": _Hooks(recording, options.get("hooks"))})

        def noted(result: Any) -> Any:
            recording.settlers.append(lambda: _mark_pending(recording, result.interruptions))
            return result

        async def awaited() -> Any:
            return noted(await result)

        return awaited() if inspect.iscoroutine(result) else noted(result)

    return start


def _mark_pending(recording: Recording, interruptions: list[Any]) -> None:
    for item in interruptions:
        for call in recording.waiting(item.name):
            if call.id == item.call_id and not call.started:
                call.approval = "pending"


class _Hooks(RunHooks[Any]):
    def __init__(self, recording: Recording, theirs: Any) -> None:
        self._recording = recording
        self._theirs = theirs or RunHooks()
        for name in dir(self._theirs):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(self._theirs, name))

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        self._recording.usages.append(Usage(response.usage.input_tokens, response.usage.output_tokens))
        handoffs = [
            each.tool_name if isinstance(each, Handoff) else Handoff.default_tool_name(each)
            for each in agent.handoffs
        ]
        for item in response.output:
            self._asked(item if isinstance(item, dict) else item.model_dump(), handoffs)
        await self._theirs.on_llm_end(context, agent, response)

    def _asked(self, item: dict[str, Any], handoffs: list[str]) -> None:
        kind = item.get("type") or ""
        if not kind.endswith("_call") and kind != "mcp_approval_request":
            return
        name = item.get("name") or kind.removesuffix("_call")
        arguments = next((item[key] for key in ("arguments", "action", "input") if item.get(key)), None)
        if request_id := item.get("approval_request_id"):
            call = self._recording.began(name, arguments, request_id)
        else:
            call = self._recording.asked(name, arguments, item.get("call_id") or item.get("id"))
        # A tool that the provider runs has no call id, and has already ended.
        if name in handoffs or (kind.endswith("_call") and not item.get("call_id")):
            error = item.get("error") or ("failed" if item.get("status") == "failed" else None)
            call.started = True
            call.finish(item.get("output"), error and str(error))

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        self._recording.began(*_identity(context, tool))
        await self._theirs.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        name, _, call_id = identity = _identity(context, tool)
        started = [c for c in self._recording.waiting(name) if c.started and call_id in (c.id, None)]
        call, span = started[0] if started else self._recording.began(*identity), get_current_span()
        if span and span.error:
            call.finish(error=str(result))
        else:
            call.finish(result)
        await self._theirs.on_tool_end(context, agent, tool, result)


def _identity(context: Any, tool: Any) -> tuple[str, Any, str | None]:
    """Only a function tool's context says which call this is."""
    name = "computer" if tool.name.startswith("computer_use") else tool.name
    return name, getattr(context, "tool_arguments", None), getattr(context, "tool_call_id", None)
