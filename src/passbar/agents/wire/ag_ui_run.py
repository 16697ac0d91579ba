"""One AG-UI run's events, applied to the conversation that the client holds."""

from typing import Any

from passbar import jsondata
from passbar.agents.wire.calls import CallLog
from passbar.errors import AgentError, Trouble
from passbar.llm.shapes import error_text, reading
from passbar.llm.streams import Event
from passbar.model import Reply, Usage
from passbar.replies import read_reply, read_usage

Fields = dict[str, Any]


class Thread:
    def __init__(self, messages: list[Fields], state: Any) -> None:
        self.messages = messages
        self.state = state
        self.begin_turn()

    def begin_turn(self) -> None:
        self.calls = CallLog()
        # What this turn has said, since a snapshot may repeat it under another id.
        self.said: set[str] = set()


class Run:
    def __init__(self, thread: Thread, run_id: str) -> None:
        self.id = run_id
        self.interrupts: list[Fields] = []
        self._thread = thread
        self._calls = thread.calls
        self._messages: dict[str, Fields] = {}
        self._pieces: dict[str, list[str]] = {}
        # Where each call's arguments go in the conversation.
        self._functions: dict[Any, Fields] = {}
        self._texts: list[str] = []
        self._message_id = self._call_id = None
        self._usage: Usage | None = None
        self._error: str | None = None
        self._result: Any = None
        self._is_over = False

    def take(self, event: Event) -> bool:
        if event.data and not self._is_over:
            with reading("an AG-UI event", event.data):
                self._apply(jsondata.parse(event.data))
        return self._is_over

    def so_far(self) -> Reply:
        with reading("an AG-UI message", self._messages):
            self._flush()
        return Reply("\n".join(self._texts), self._calls.take() or None)

    def reply(self) -> Reply:
        calls = self._calls.take()
        if self._error:
            raise AgentError(self._error, calls)
        text = "\n".join(self._texts)
        if not text and self._result is not None:
            text = self._result if isinstance(self._result, str) else jsondata.dumps(self._result)
        if not (text or calls or self.interrupts or self._message_id):
            raise Trouble("agent", "the agent's run finished without a message")
        status = "awaiting_approval" if self.interrupts else "done"
        return read_reply(
            {"text": text, "tool_calls": calls, "usage": self._usage, "run_id": self.id, "status": status}
        )

    def _apply(self, event: Fields) -> None:
        match event["type"]:
            case "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK":
                self._message_id = event.get("messageId") or self._message_id
                message = self._message(self._message_id, event)
                self._pieces.setdefault(message["id"], []).append("" + (event.get("delta") or ""))
            case "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK":
                self._add_to_call(event)
            case "TOOL_CALL_RESULT":
                self._add_result(event | {"role": "tool"})
                self._message(event["messageId"], event | {"role": "tool"}).update(
                    content=event["content"], toolCallId=event["toolCallId"]
                )
            case "REASONING_ENCRYPTED_VALUE":
                self._add_outcome(self._messages.get(event["entityId"], {}), event["encryptedValue"])
            case "MESSAGES_SNAPSHOT":
                self._replace_messages(event["messages"])
            case "STATE_SNAPSHOT":
                self._thread.state = event["snapshot"]
            case "STATE_DELTA":
                import jsonpatch

                try:
                    self._thread.state = jsonpatch.apply_patch(
                        self._thread.state, event["delta"], in_place=True
                    )
                except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException) as error:
                    raise ValueError from error
            case "RUN_FINISHED" | "RUN_ERROR":
                self._finish(event)

    def _message(self, message_id: Any, event: Fields) -> Fields:
        if message_id not in self._messages:
            message = {"id": "" + message_id, "role": event.get("role") or "assistant"}
            self._messages[message_id] = message | _whose(event)
        return self._messages[message_id]

    def _add_to_call(self, event: Fields) -> None:
        call_id, name = event.get("toolCallId") or self._call_id, event.get("toolCallName")
        if name and (event["type"] == "TOOL_CALL_START" or call_id != self._call_id):
            self._calls.begin(call_id, "" + name).pieces.clear()
            self._functions[call_id] = function = {"name": name, "arguments": []}
            message = self._message(event.get("parentMessageId") or call_id, event)
            message.setdefault("toolCalls", []).append(
                {"id": call_id, "type": "function", "function": function}
            )
        self._call_id = call_id
        if piece := event.get("delta"):
            self._calls.extend(call_id, "" + piece)
            self._functions.get(call_id, {"arguments": []})["arguments"].append(piece)

    def _add_result(self, message: Fields) -> None:
        self._calls.finish(message["toolCallId"], message["content"], message.get("error"))

    def _add_outcome(self, message: Fields, value: str) -> None:
        """pydantic-ai says here, in plain JSON, that a result is no success, and expects it back."""
        message["encryptedValue"] = value
        if value.startswith('{"pydantic_ai"') and (call := self._calls.get(message.get("toolCallId"))):
            outcome = jsondata.parse(value)["pydantic_ai"].get("outcome")
            if outcome and call.approval != "rejected":
                call.error = f"{outcome}: {call.result}"

    def _replace_messages(self, messages: list[Fields]) -> None:
        self._flush()
        turn_began = max((n for n, message in enumerate(messages) if message["role"] == "user"), default=-1)
        known = {message["id"] for message in self._thread.messages}
        for message in messages[turn_began + 1 :]:
            for call in message.get("toolCalls") or ():
                if not self._calls.get(call["id"]):
                    self._calls.begin(call["id"], call["function"]["name"], call["function"]["arguments"])
            if message["role"] == "tool":
                call = self._calls.get(message["toolCallId"])
                if not (call and call.answered) or (message.get("error") and not call.error):
                    self._add_result(message)
            elif message["id"] not in known and message.get("content") not in self._thread.said:
                self._add_text(message)
        self._thread.messages = messages

    def _add_text(self, message: Fields) -> None:
        # A sub-agent speaks to its parent, not to the user.
        if message["role"] == "assistant" and message.get("content") and not _whose(message):
            self._texts.append("" + message["content"])
            self._thread.said.add(message["content"])

    def _flush(self) -> None:
        """Move what was streamed into the conversation."""
        for message_id, message in self._messages.items():
            if message_id in self._pieces:
                message["content"] = "".join(self._pieces[message_id])
            for call in message.get("toolCalls", ()):
                call["function"]["arguments"] = "".join(call["function"]["arguments"]) or "{}"
            self._add_text(message)
            if not _whose(message):
                self._thread.messages.append(message)
        self._messages, self._pieces, self._functions = {}, {}, {}

    def _finish(self, event: Fields) -> None:
        self._flush()
        self._is_over = True
        self._result = event.get("result")
        counts = [read_usage(entry) for entry in event.get("usage") or ()]
        self._usage = sum(filter(None, counts), Usage()) if counts and all(counts) else None
        outcome = event.get("outcome") or {"type": "success"}
        if event["type"] == "RUN_ERROR":
            self._error = error_text(event)
        elif outcome["type"] == "interrupt":
            self.interrupts = [outcome["interrupts"][0], *outcome["interrupts"][1:]]
            for interrupt in self.interrupts:
                if call := self._calls.get(interrupt.get("toolCallId")):
                    call.approval = "pending"
        elif outcome["type"] != "success":
            self._error = error_text(f"the run ended as {outcome['type']}")
        for call_id in outcome.get("pendingToolCallIds") or ():
            self._calls.finish(call_id, None, "not run: it was left to the client")


def _whose(event: Fields) -> Fields:
    return {"subagentRunId": event["subagentRunId"]} if event.get("subagentRunId") else {}
