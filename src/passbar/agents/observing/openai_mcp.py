"""openai-agents gives an MCP tool's failure to the model as an ordinary result. This marks its span."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from agents.mcp import server
from agents.tracing import SpanError, get_current_span

from passbar.agents.observing.watch import Patches


def install(patches: Patches) -> None:
    kinds = {server.MCPServerStdio, server.MCPServerSse, server.MCPServerStreamableHttp}
    for owner in {next(each for each in kind.__mro__ if "call_tool" in vars(each)) for kind in kinds}:
        patches.set(owner, "call_tool", _marking(vars(owner)["call_tool"]))


def _marking(call_tool: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(call_tool)
    async def call(*args: Any, **kwargs: Any) -> Any:
        result = await call_tool(*args, **kwargs)
        if result.model_dump(by_alias=True).get("isError") and (span := get_current_span()):
            span.set_error(SpanError(message="the MCP tool failed", data=None))
        return result

    return call
