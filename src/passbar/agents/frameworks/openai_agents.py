"""Drives an openai-agents `Agent`."""

from typing import Any, get_args

from agents import ItemHelpers, MessageOutputItem, Runner

from passbar.agents.frameworks import mcp_servers
from passbar.agents.frameworks.common import reply_of, typed_context
from passbar.agents.observing.recording import Recording
from passbar.agents.protocol import Opening
from passbar.model import Reply


class Driver:
    def __init__(self, agent: Any, opening: Opening, recording: Recording) -> None:
        self._agent = agent
        self._opening = opening
        self._recording = recording
        self._items: list[Any] = [{"role": each.role, "content": each.text} for each in opening.history]
        self._context: Any = None
        self._result: Any = None
        # A resumed run repeats the messages from before its pause.
        self._told = 0

    async def send(self, text: str) -> Reply:
        if self._result is None:
            await mcp_servers.connect(self._agent, self._recording.closers.append)
        if self._context is None:
            # `Agent[Customer](...)` remembers its type.
            declared = get_args(getattr(self._agent, "__orig_class__", None))
            self._context = typed_context(declared[0] if declared else None, self._opening.context)
        self._told = 0
        items: list[Any] = [*self._items, {"role": "user", "content": text}]
        return self._read(await Runner.run(self._agent, items, context=self._context))

    async def decide(self, approve: bool) -> Reply:
        state = self._result.to_state()
        for request in self._result.interruptions:
            (state.approve if approve else state.reject)(request)
        return self._read(await Runner.run(self._agent, state))

    def _read(self, result: Any) -> Reply:
        self._result = result
        messages = [item for item in result.new_items if isinstance(item, MessageOutputItem)]
        texts = [ItemHelpers.text_message_output(item) for item in messages[self._told :]]
        self._told = len(messages)
        if result.interruptions:
            return reply_of(texts, paused=True)
        # After a handoff, the next turn goes to the agent that took over.
        self._agent, self._items = result.last_agent, result.to_input_list()
        if not (messages and result.new_items[-1] is messages[-1]):
            # A tool ended the run.
            return reply_of(texts, result.final_output)
        # A structured output stands in for its message, where the SDK may have put it in a wrapper.
        return (
            reply_of(texts)
            if isinstance(result.final_output, str)
            else reply_of(texts[:-1], result.final_output)
        )
