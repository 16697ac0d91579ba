"""Puts a streamed completion together, into the answer that the server gives when it does not stream."""

from collections import defaultdict
from typing import Any

from passbar import jsondata
from passbar.clock import Clock
from passbar.errors import AgentError
from passbar.llm.http import Http, Response
from passbar.llm.providers import Wire
from passbar.llm.shapes import error_text, read_arguments, reading
from passbar.llm.streams import Event, read_events


class _Part:
    """An object some of whose texts come in pieces."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        self.pieces: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, key: str, piece: Any) -> None:
        self.pieces[key].append("" + piece)

    def texts(self) -> dict[str, str]:
        return {key: "".join(pieces) for key, pieces in self.pieces.items()}


class OpenAIStream:
    def __init__(self) -> None:
        self._top: dict[str, Any] = {}
        self._finish = None
        self._message = _Part({"role": "assistant", "content": None})
        self._calls: list[_Part] = []
        self._at_index: dict[Any, _Part] = {}

    def take(self, data: str) -> bool:
        if data == "[DONE]":
            return True
        chunk = _parsed(data)
        self._top |= {key: chunk[key] for key in ("id", "usage") if chunk.get(key)}
        for choice in chunk.get("choices") or ():
            if not choice.get("index"):
                self._finish = choice.get("finish_reason") or self._finish
                self._add(choice.get("delta") or {})
        return False

    def _add(self, delta: dict[str, Any]) -> None:
        for key, value in delta.items():
            if key == "tool_calls":
                for call in value or ():
                    self._add_call(call)
            elif key == "content" and isinstance(value, list):
                self._message.add(key, "".join(part["text"] for part in value if part["type"] == "text"))
            elif key != "role" and value is not None and (key == "content" or isinstance(value, str)):
                self._message.add(key, value)

    def _add_call(self, delta: dict[str, Any]) -> None:
        index, function = delta.get("index"), delta.get("function") or {}
        call, call_id = self._at_index.get(index), delta.get("id")
        # Some servers give no index, or the same one to every call.
        is_unmarked = index is None and not call_id and function.get("name")
        if call is None or is_unmarked or (call_id and call_id != call.fields.get("id", call_id)):
            call = self._at_index[index] = _Part({"type": "function"})
            self._calls.append(call)
        call.fields |= {
            key: value for key, value in delta.items() if value and key not in ("index", "function")
        }
        if function.get("name"):
            call.pieces["name"] = ["" + function["name"]]
        arguments = function.get("arguments") or ""
        call.add("arguments", arguments if isinstance(arguments, str) else jsondata.dumps(arguments))

    def answer(self) -> dict[str, Any]:
        message = self._message.fields | self._message.texts()
        if self._calls:
            message["tool_calls"] = [call.fields | {"function": call.texts()} for call in self._calls]
        has_choice = self._finish or self._calls or self._message.pieces
        return self._top | {
            "choices": [{"message": message, "finish_reason": self._finish}] if has_choice else []
        }


class AnthropicStream:
    def __init__(self) -> None:
        self._top: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[int, _Part] = {}

    def take(self, data: str) -> bool:
        event = _parsed(data)
        kind = event["type"]
        if kind in ("message_start", "message_delta"):
            self._top |= event["message" if kind == "message_start" else "delta"]
            # The counts are running totals.
            counts = event.get("message", event).get("usage") or {}
            self._usage |= {key: count for key, count in counts.items() if count is not None}
        elif kind == "content_block_start":
            self._blocks[event["index"]] = _Part({**event["content_block"]})
        elif kind == "content_block_delta":
            for key in event["delta"].keys() & {"text", "partial_json", "thinking", "signature"}:
                self._blocks[event["index"]].add(key, event["delta"][key])
        return bool(kind == "message_stop")

    def answer(self) -> dict[str, Any]:
        blocks = [block.fields | block.texts() for block in self._blocks.values()]
        for block in blocks:
            if text := block.pop("partial_json", None):
                block["input"] = read_arguments(text)
        return self._top | {"content": blocks, "usage": self._usage}


def _parsed(data: str) -> Any:
    chunk = jsondata.parse(data)
    if error := chunk.get("error"):
        raise AgentError(error_text(error))
    return chunk


async def read_completion(http: Http, wire: Wire, clock: Clock, response: Response) -> Any:
    # A server that cannot stream answers all at once.
    if response.content_type == "application/json":
        return await http.json(response)
    stream = OpenAIStream() if wire == "openai" else AnthropicStream()

    def take(event: Event) -> bool:
        with reading("a piece of a completion", event.data):
            return bool(event.data) and stream.take(event.data.strip())

    await read_events(http, response, clock, take)
    return stream.answer()
