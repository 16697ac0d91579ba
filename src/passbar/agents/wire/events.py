"""An `http` target's stream, read by the expressions under `events`."""

from contextlib import suppress
from typing import Any

from msgspec import structs

from passbar import jsondata
from passbar.agents.wire.calls import CallLog
from passbar.agents.wire.paths import Path
from passbar.errors import Trouble
from passbar.llm.streams import Event, Framing
from passbar.model import Usage
from passbar.replies import read_tool_call, read_usage
from passbar.settings import Section
from passbar.text import excerpt
from passbar.validation import Text

# As `end`: the stream has no last event, and ends when the server closes it in good order.
AT_CLOSE = "close"


class EventSettings(Section, frozen=True, kw_only=True):
    text: Text
    end: Text
    tool_calls: Text | None = None
    tool_results: Text | None = None
    error: Text | None = None
    usage: Text | None = None
    session: Text | None = None
    paused: Text | None = None
    format: Framing | None = None

    def paths(self, prefix: str) -> dict[str, Path]:
        given = structs.asdict(self).items()
        return {key: Path(prefix + key, value) for key, value in given if value and key != "format"}


class Collector:
    """Gathers one stream into the fields of an ordinary answer."""

    def __init__(self, paths: dict[str, Path], calls: CallLog) -> None:
        self._paths = paths
        self._calls = calls
        self._pieces: list[str] = []
        self._usage: Usage | None = None
        self._latest: dict[str, Any] = {}
        self._at_index: dict[str, Any] = {}

    def take(self, event: Event) -> bool:
        """Whether the stream is over."""
        data: Any = event.data
        if event.data.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError):
                data = jsondata.parse(event.data)
        seen = {"event": event.name, "data": data, "raw": event.data}
        found = {key: value for key, path in self._paths.items() if (value := path.find(seen)) is not None}
        # It may have been a tool call.
        if data is event.data and data.lstrip().startswith("{") and not found.keys() & {"text", "error"}:
            raise Trouble("agent", f"an event in the agent's stream is not JSON: {excerpt(data)}")
        for piece in _each(found.get("text")):
            if not isinstance(piece, str):
                raise Trouble("agent", f"events.text found {excerpt(jsondata.dumps(piece))}, not text")
            self._pieces.append(piece)
        for call in _each(found.get("tool_calls")):
            self._add_call(call)
        for result in _each(found.get("tool_results")):
            self._add_result(result)
        for usage in filter(None, map(read_usage, _each(found.get("usage")))):
            self._usage = usage + (self._usage or Usage())
        self._latest |= {key: found[key] for key in ("session", "paused", "error") if found.get(key)}
        return bool(found.get("end") or found.get("error"))

    def fields(self) -> dict[str, Any]:
        reports_tools = "tool_calls" in self._paths or "tool_results" in self._paths
        return self._latest | {
            "text": "".join(self._pieces) if self._pieces else None,
            "tool_calls": self._calls.take() if reports_tools else None,
            "usage": self._usage,
        }

    def _add_call(self, given: Any) -> None:
        fields = given if isinstance(given, dict) else {"name": given}
        if isinstance(fields.get("function"), dict):
            fields = fields | fields["function"]
        call_id, index = fields.get("id") or None, fields.get("index")
        if index is not None:
            call_id = self._at_index[str(index)] = call_id or self._at_index.get(str(index), f"#{index}")
        piece = fields.get("arguments", fields.get("args"))
        if not fields.get("name") and call_id is not None and isinstance(piece, str):
            self._calls.extend(call_id, piece)
            return
        read = read_tool_call(fields)
        call = self._calls.begin(call_id, read.name, piece if isinstance(piece, str) else read.arguments)
        if not call.answered:
            call.result, call.error, call.approval = read.result, read.error, read.approval
            call.answered = read.result is not None or read.error is not None

    def _add_result(self, fields: Any) -> None:
        if not isinstance(fields, dict) or not isinstance(fields.get("name"), str | None):
            shown = excerpt(jsondata.dumps(fields))
            raise Trouble("agent", f"events.tool_results found {shown}, not an object with an id or a name")
        self._calls.finish(fields.get("id"), fields.get("result"), fields.get("error"), fields.get("name"))


def _each(found: Any) -> list[Any]:
    return found if isinstance(found, list) else [] if found is None else [found]
