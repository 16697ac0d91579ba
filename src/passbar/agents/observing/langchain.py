"""Adds a callback handler to everything that LangChain and LangGraph run, sub-agents too."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tracers.context import register_configure_hook

from passbar.agents.observing.recording import Call, Recording, attribute, owner
from passbar.agents.observing.watch import Patches
from passbar.model import Usage


class _Slot:
    """In place of a context variable, which a bare thread would not see. LangChain cannot drop a hook."""

    handler: BaseCallbackHandler | None = None

    def get(self) -> BaseCallbackHandler | None:
        return self.handler


_slot: Any = _Slot()
register_configure_hook(_slot, inheritable=True)


def install(patches: Patches) -> None:
    _slot.handler = _Recorder()
    patches.callback(setattr, _slot, "handler", None)


def approval_requests(interrupt: Any) -> list[dict[str, Any]]:
    """The calls that an interrupt of the human-in-the-loop middleware asks about; none for any other."""
    value = interrupt.value if isinstance(interrupt.value, dict) else {}
    return [value] if value.get("type") == "tool_approval" else list(value.get("action_requests", ()))


def unstarted(recording: Recording) -> Iterator[Call]:
    return (
        call for name in list(recording.unfinished) for call in recording.waiting(name) if not call.started
    )


class _Recorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self._tools: dict[UUID, tuple[Recording, Call]] = {}
        self._structured: set[UUID] = set()
        # An interrupt passes through each tool and graph above it, but is about the innermost.
        self._interrupts: dict[int, Any] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, metadata: Any = None, **_: Any) -> None:
        if "langgraph_node" in (metadata or ()) and (recording := owner()):
            recording.knows_calls = True

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **more: Any) -> None:
        # Such a model's "tool call" is its answer.
        if "ls_structured_output_format" in (more.get("options") or ()):
            self._structured.add(run_id)
        # A loop of the agent's own shows what came of a call only by telling the model.
        for prompt in messages:
            _take_answers(prompt)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        is_answer = run_id in self._structured
        self._structured.discard(run_id)
        if not (recording := attribute("a LangChain model")):
            return
        for choices in filter(None, response.generations):
            message: Any = getattr(choices[0], "message", None)
            counts = getattr(message, "usage_metadata", None)
            recording.usages.append(
                Usage(counts["input_tokens"], counts["output_tokens"]) if counts else None
            )
            if hasattr(message, "tool_calls") and not is_answer:
                for call in (*message.tool_calls, *message.invalid_tool_calls):
                    recording.asked(call["name"] or "", call["args"], call["id"]).may_run_unseen = True
                _record_provider_tools(recording, message.content_blocks)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **more: Any) -> None:
        name = serialized["name"]
        if recording := attribute(f"the tool {name}"):
            arguments = input_str if more.get("inputs") is None else more["inputs"]
            self._tools[run_id] = recording, recording.began(name, arguments, more.get("tool_call_id"))

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if running := self._tools.pop(run_id, None):
            _finish(running[1], output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if running := self._tools.pop(run_id, None):
            recording, call = running
            if _is(error, "GraphInterrupt"):
                self._interrupted(recording, error, call)
            else:
                # A ParentCommand is how a tool hands off.
                call.finish(error=None if _is(error, "ParentCommand") else error)

    def on_chain_error(self, error: BaseException, **_: Any) -> None:
        if _is(error, "GraphInterrupt") and (recording := attribute("a LangGraph graph")):
            self._interrupted(recording, error, None)

    def on_chain_end(self, outputs: Any, **_: Any) -> None:
        """A node may answer a call itself: with a plain function, a refusal or "no such tool"."""
        _take_answers(_messages_in(outputs))

    def _interrupted(self, recording: Recording, error: BaseException, inside: Call | None) -> None:
        for interrupt in error.args[0]:
            if id(interrupt) in self._interrupts:
                continue
            self._interrupts[id(interrupt)] = interrupt
            requests = approval_requests(interrupt)
            for request in requests:
                waiting = [c for c in recording.waiting(request["name"]) if not c.started]
                waiting.sort(key=lambda c: (c.arguments != request["args"], c.approval == "pending"))
                call = waiting[0] if waiting else recording.asked(request["name"], request["args"], None)
                call.approval = "pending"
            if not requests:
                for call in [inside] if inside else unstarted(recording):
                    call.approval = "pending"


def _is(error: BaseException, kind: str) -> bool:
    """LangChain may be installed without LangGraph."""
    return any(each.__name__ == kind for each in type(error).__mro__)


def _messages_in(output: Any) -> list[Any]:
    """Those that a node or a tool adds to the state, directly or through a Command."""
    update = getattr(output, "update", None) if type(output).__name__ == "Command" else output
    messages = update.get("messages", []) if isinstance(update, dict) else []
    return messages if isinstance(messages, list) else [messages]


def _answers(messages: list[Any]) -> dict[str | None, ToolMessage]:
    """The tool messages that end the list, by call id."""
    answers: dict[str | None, ToolMessage] = {}
    for message in reversed(messages):
        if isinstance(message, dict) and message.get("tool_call_id"):
            message = ToolMessage(
                message.get("content", ""),
                tool_call_id=message["tool_call_id"],
                status=message.get("status", "success"),
            )
        if not isinstance(message, ToolMessage):
            break
        answers[message.tool_call_id] = message
    return answers


def _take_answers(messages: list[Any]) -> None:
    if (answers := _answers(messages)) and (recording := owner()):
        for call in unstarted(recording):
            if answer := answers.get(call.id):
                _finish(call, answer)
                if call.approval == "pending":
                    call.approval = "rejected" if call.error else "approved"


def _finish(call: Call, output: Any) -> None:
    output = _answers(_messages_in(output)).get(call.id, output)
    if not isinstance(output, ToolMessage):
        call.finish(output)
    elif output.status == "error":
        call.finish(error=output.text or "failed")
    else:
        call.finish(output.content)


def _record_provider_tools(recording: Recording, blocks: list[Any]) -> None:
    results = {block["tool_call_id"]: block for block in blocks if block["type"] == "server_tool_result"}
    for block in blocks:
        if block["type"] == "server_tool_call":
            result = results.get(block["id"], {})
            call = recording.began(block["name"], block.get("args"), block["id"])
            call.finish(result.get("output"), "failed" if result.get("status") == "error" else None)
