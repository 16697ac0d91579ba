"""What is new in an A2A message or task: its text, and tool calls as Google's ADK reports them."""

from typing import Any

from passbar import jsondata
from passbar.agents.wire.calls import CallLog
from passbar.model import ToolCall

CONFIRMATION = "adk_request_confirmation"


class PartReader:
    """A task that is continued comes back whole, so this remembers what it has read."""

    def __init__(self) -> None:
        self._messages: set[tuple[Any, Any]] = set()
        self._artifacts: dict[tuple[Any, Any], list[Any]] = {}
        self._confirmations: dict[str, None] = {}
        self.begin_turn()

    def begin_turn(self) -> None:
        self._calls = CallLog()
        # ADK puts the same part in a message and in an artifact.
        self._call_parts: set[str] = set()

    def task(self, task: dict[str, Any]) -> str | None:
        """Artifacts and the closing message are the reply. Progress notes are only if there are neither."""
        notes = [self._new_message(task["id"], message) for message in task.get("history", ())]
        texts = [self._new_artifact(task["id"], artifact) for artifact in task.get("artifacts", ())]
        if closing := task["status"].get("message"):
            listed = zip(task.get("history", ()), notes, strict=True)
            copy = next((note for message, note in listed if message == closing), None)
            texts.append(self._new_message(task["id"], closing) or copy)
        return _joined(list(dict.fromkeys(texts)), "\n") or _joined([*notes, *texts], "\n")

    def message(self, message: dict[str, Any]) -> str | None:
        return _joined([self._part(part) for part in message.get("parts", ())], "\n")

    def take_calls(self) -> list[ToolCall] | None:
        """A2A itself has no tool calls, so they are unknown unless the agent has listed some."""
        return self._calls.take() if self._call_parts else None

    @property
    def awaits_confirmation(self) -> bool:
        return bool(self._confirmations)

    def take_confirmations(self) -> list[str]:
        asked, self._confirmations = self._confirmations, {}
        return list(asked)

    def _new_message(self, task_id: str, message: dict[str, Any]) -> str | None:
        key = (task_id, message.get("messageId") or jsondata.dumps(message))
        if message.get("role") == "ROLE_USER" or key in self._messages:
            return None
        self._messages.add(key)
        return self.message(message)

    def _new_artifact(self, task_id: str, artifact: dict[str, Any]) -> str | None:
        key, parts = (task_id, artifact.get("artifactId")), artifact["parts"]
        known = self._artifacts.get(key, [])
        self._artifacts[key] = parts
        new = parts[len(known) :] if parts[: len(known)] == known else parts
        # An artifact that was streamed has a part for each piece.
        return _joined([self._part(part) for part in new], "")

    def _part(self, part: dict[str, Any]) -> str | None:
        metadata = part.get("metadata") or {}
        if (kind := metadata.get("adk_type")) in ("function_call", "function_response"):
            self._tool_part(kind, part["data"])
        if kind or metadata.get("adk_thought"):
            return None
        return jsondata.dumps(part["data"]) if "data" in part else part.get("text")

    def _tool_part(self, kind: str, data: dict[str, Any]) -> None:
        identity = jsondata.dumps([kind, data])
        if data.get("id") and identity in self._call_parts:
            return
        self._call_parts.add(identity)
        if data["name"] == CONFIRMATION:
            if kind == "function_call":
                self._confirmations[data["id"]] = None
                asked = data["args"]["originalFunctionCall"]
                call = self._calls.get(asked.get("id"))
                call = call or self._calls.begin(asked.get("id"), asked["name"], asked.get("args"))
                # ADK first answers such a call with an error that asks for the confirmation.
                call.result, call.error, call.approval = None, None, "pending"
        elif kind == "function_call":
            self._calls.begin(data.get("id"), data["name"], data.get("args"))
        elif not (self._confirmations and self._is_pending(data.get("id"))):
            response = data.get("response") or {}
            self._calls.finish(data.get("id"), response, response.get("error"), data["name"])

    def _is_pending(self, call_id: Any) -> bool:
        call = self._calls.get(call_id)
        return call is not None and call.approval == "pending"


def _joined(texts: list[str | None], separator: str) -> str | None:
    found = [text for text in texts if text is not None]
    return separator.join(found) if found else None
