"""Drives a pydantic-ai `Agent`."""

from typing import Any

from pydantic_ai import DeferredToolRequests, UserError
from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, TextPart, UserPromptPart

from passbar.agents.frameworks.common import reply_of, typed_context
from passbar.agents.observing.recording import Recording
from passbar.agents.protocol import Opening
from passbar.errors import Trouble
from passbar.model import Message, Reply
from passbar.text import listing


class Driver:
    def __init__(self, agent: Any, opening: Opening, recording: Recording) -> None:
        self._agent = agent
        self._opening = opening
        self._history: list[Any] | None = None
        self._deps: Any = None
        self._requests: Any = None

    async def send(self, text: str) -> Reply:
        if self._history is None:
            self._deps = typed_context(self._agent.deps_type, self._opening.context)
            self._history = [_message(each) for each in self._opening.history]
            # pydantic-ai adds the system prompt only to an empty history.
            if self._history and (
                parts := await self._agent.system_prompt_parts(deps=self._deps, prompt=text)
            ):
                self._history.insert(0, ModelRequest(parts))
        return await self._run(user_prompt=text)

    async def decide(self, approve: bool) -> Reply:
        answers = {call.tool_call_id: approve for call in self._requests.approvals}
        return await self._run(deferred_tool_results=self._requests.build_results(approvals=answers))

    async def _run(self, **options: Any) -> Reply:
        options |= {"deps": self._deps, "message_history": self._history}
        try:
            # An application may allow pauses for each run, and not on the agent.
            result = await self._agent.run(
                output_type=[self._agent.output_type, DeferredToolRequests], **options
            )
        except UserError as error:
            # Raised before the run begins.
            if "custom run `output_type`" not in str(error):
                raise
            result = await self._agent.run(**options)
        self._history = result.all_messages()
        responses = [message for message in result.new_messages() if isinstance(message, ModelResponse)]
        # A response without calls is the output, or a draft of it that a validator sent back.
        texts = [response.text or "" for response in responses if response.tool_calls]
        if not isinstance(result.output, DeferredToolRequests):
            return reply_of(texts, result.output)
        self._requests = result.output
        if external := [call.tool_name for call in result.output.calls]:
            raise Trouble(
                "harness", f"the agent left {listing(external)} for its caller to run; wrap it in a function"
            )
        return reply_of(texts, paused=True)


def _message(turn: Message) -> ModelRequest | ModelResponse:
    if turn.role == "assistant":
        return ModelResponse([TextPart(turn.text)])
    return ModelRequest([SystemPromptPart(turn.text) if turn.role == "system" else UserPromptPart(turn.text)])
