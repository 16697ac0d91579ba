"""Drives a compiled LangGraph graph whose state has `messages`."""

from collections.abc import Collection
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langgraph.channels import LastValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from passbar.agents.frameworks.common import reply_of, typed_context
from passbar.agents.observing.langchain import approval_requests, unstarted
from passbar.agents.observing.recording import Call, Recording
from passbar.agents.protocol import Opening
from passbar.errors import Trouble
from passbar.model import Reply


class _Shelf:
    """A serializer that keeps the objects, since a graph without a checkpointer may hold anything."""

    def __init__(self) -> None:
        self._objects: dict[bytes, Any] = {}

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        # LangGraph goes on changing a checkpoint's own dicts.
        self._objects[key := uuid4().bytes] = _copied(obj)
        return "shelved", key

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return _copied(self._objects[data[1]])


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else value


def input_keys(graph: Any) -> Collection[str]:
    """The keys of its state that a caller may set."""
    builder = getattr(graph, "builder", None)
    keys: Collection[str] = builder.schemas[builder.input_schema] if builder else graph.channels
    return keys


class Driver:
    def __init__(self, graph: Any, opening: Opening, recording: Recording) -> None:
        self._graph = graph
        self._opening = opening
        self._recording = recording
        self._config: Any = {"configurable": {**opening.context, "thread_id": opening.conversation_id}}
        self._context: Any = None
        self._state: Any = None
        self._held: list[Call] = []
        self._seen: set[Any] = set()

    async def send(self, text: str) -> Reply:
        message = HumanMessage(text, id=str(uuid4()))
        state: dict[str, Any] = {}
        if self._state is None:
            await self._prepare()
            state = {
                key: value for key, value in self._opening.context.items() if key in input_keys(self._graph)
            }
            before = added = convert_to_messages([(each.role, each.text) for each in self._opening.history])
            for earlier in before:
                earlier.id = str(uuid4())
        else:
            before = self._messages()
            # Without a reducer, the input replaces the messages.
            added = before if isinstance(self._graph.channels["messages"], LastValue) else []
        self._seen = {_key(*each) for each in enumerate([*before, message])}
        return await self._run(state | {"messages": [*added, message]})

    async def decide(self, approve: bool) -> Reply:
        if interrupts := self._state.interrupts:
            return await self._run(Command(resume={each.id: _answer(each, approve) for each in interrupts}))
        if not approve:
            if not self._held:
                return Reply("")
            refusal = "The user rejected this call."
            answers = [ToolMessage(refusal, tool_call_id=call.id, status="error") for call in self._held]
            await self._graph.aupdate_state(self._config, {"messages": answers}, as_node=self._state.next[0])
        return await self._run(None)

    async def _prepare(self) -> None:
        self._context = typed_context(self._graph.context_schema, self._opening.context)
        if not await _works_async(self._graph.checkpointer, self._config):
            self._graph = self._graph.copy({"checkpointer": InMemorySaver(serde=_Shelf())})

    async def _run(self, step: Any) -> Reply:
        try:
            await self._graph.ainvoke(step, self._config, context=self._context)
        finally:
            self._state = await self._graph.aget_state(self._config)
        messages = {_key(at, message): message for at, message in enumerate(self._messages())}
        new = [message for key, message in messages.items() if key not in self._seen]
        self._seen.update(messages)
        texts = [message.text for message in new if isinstance(message, AIMessage)]
        if self._state.interrupts:
            return reply_of(texts, paused=True)
        if self._state.next:
            # A breakpoint, as `interrupt_before=["tools"]` sets.
            self._held = list(unstarted(self._recording))
            for call in self._held:
                call.approval = "pending"
            return reply_of(texts, paused=True)
        if isinstance(step, dict) and not any(isinstance(each, AIMessage | ToolMessage) for each in new):
            raise Trouble(
                "agent", "the graph added no reply to messages; call it from a function that finds it"
            )
        if not new or not isinstance(new[-1], ToolMessage):
            return reply_of(texts)
        # The turn ended in a structured response, or in a tool that answers the user directly.
        structured = self._state.values.get("structured_response")
        return reply_of(texts, new[-1].text if structured is None else structured)

    def _messages(self) -> list[BaseMessage]:
        return convert_to_messages(self._state.values.get("messages", []))


def _key(position: int, message: BaseMessage) -> Any:
    """Only LangGraph's own reducer gives messages an id."""
    return message.id or (position, message.text)


async def _works_async(checkpointer: Any, config: Any) -> bool:
    if not isinstance(checkpointer, BaseCheckpointSaver):
        return False
    try:
        await checkpointer.aget_tuple(config)
    except NotImplementedError:
        return False
    return True


def _answer(interrupt: Any, approve: bool) -> Any:
    requests, decision = approval_requests(interrupt), {"type": "approve" if approve else "reject"}
    if not requests:
        return approve
    return {"decisions": [decision] * len(requests)} if "action_requests" in interrupt.value else decision
