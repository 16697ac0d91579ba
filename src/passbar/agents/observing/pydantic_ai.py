"""Adds a recording capability to every run of a pydantic-ai agent, a sub-agent's too."""

from dataclasses import dataclass
from functools import wraps
from typing import Any

import pydantic_ai
from pydantic_ai import Agent, ApprovalRequired, CallDeferred
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import NativeToolCallPart, NativeToolReturnPart, ToolCallPart, ToolReturn

from passbar.agents.observing.recording import Recording, attribute
from passbar.agents.observing.watch import Patches
from passbar.model import Usage


def install(patches: Patches) -> None:
    # Every way to run an agent comes through here.
    original = Agent.iter

    @wraps(original)
    def iterate(*args: Any, **options: Any) -> Any:
        if recording := attribute("a pydantic-ai agent"):
            recording.knows_calls = True
            options["capabilities"] = [*(options.get("capabilities") or ()), _Recorder(recording)]
        return original(*args, **options)

    patches.set(Agent, "iter", iterate)
    # The banner comes with a call to the vendor, to look for updates.
    if hasattr(pydantic_ai, "BANNER_ENABLED"):
        patches.set(pydantic_ai, "BANNER_ENABLED", False)


@dataclass
class _Recorder(AbstractCapability[Any]):
    recording: Recording

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        self.recording.usages.append(Usage(response.usage.input_tokens, response.usage.output_tokens))
        outputs = [each.name for each in request_context.model_request_parameters.output_tools]
        for part in response.parts:
            if isinstance(part, ToolCallPart | NativeToolCallPart) and part.tool_name not in outputs:
                self.recording.asked(part.tool_name, part.args or {}, part.tool_call_id)
            elif isinstance(part, NativeToolReturnPart):
                call = self.recording.began(part.tool_name, None, part.tool_call_id)
                call.finish(part.content, None if part.outcome == "success" else part.outcome)
        return response

    async def wrap_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        seen = self.recording.began(call.tool_name, call.args or {}, call.tool_call_id)
        if ctx.tool_call_approved:
            seen.approval = "approved"
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            seen.finish(error=error)
            raise
        seen.finish(result.return_value if isinstance(result, ToolReturn) else result)
        return result

    async def handle_deferred_tool_calls(self, ctx: Any, *, requests: Any) -> None:
        for part in requests.approvals:
            self.recording.find(part.tool_name, part.args or {}, part.tool_call_id).approval = "pending"
