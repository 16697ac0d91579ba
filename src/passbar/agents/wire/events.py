"""An `http` target's stream, read by the expressions under `events`."""

from contextlib import suppress
from typing import Any

from msgspec import structs

from passbar import jsondata
from passbar.agents.wire.calls import CallLog
from passbar.agents.wire.paths import Path
from passbar.errors import Trouble, UsageError
from passbar.llm.streams import Event, Framing
from passbar.model import Reply, Usage
from passbar.replies import read_tool_call, read_usage
from passbar.settings import Section
from passbar.text import excerpt
from passbar.validation import Text

# As `end`: the stream has no last event, and ends when the server closes it in good order.
AT_CLOSE = "close"
EXAMPLE = """events = { text = "data.delta", end = "raw == '[DONE]'" }"""
_FIELDS = ("event", "data", "raw")
_FIELDS_HINT = (
    "an event is its name (event), its parsed data (data) and its text (raw), as in "
    "data.delta, data.type == 'done' or raw == '[DONE]'"
)


class EventSettings(Section, frozen=True, kw_only=True):
    text: Text
    end: Text | None = None
    tool_calls: Text | None = None
    tool_results: Text | None = None
    error: Text | None = None
    usage: Text | None = None
    session: Text | None = None
    paused: Text | None = None
    format: Framing | None = None

    def paths(self, prefix: str) -> dict[str, Path]:
        if self.end is None:
            hint = (
                "it finds the last event, as raw == '[DONE]' does, so that a cut stream is no reply; "
                f'if the server sends none, write end = "{AT_CLOSE}"'
            )
            raise UsageError(f"{prefix}end is missing", hint)
        given = structs.asdict(self) | {"format": None, "end": self.end != AT_CLOSE and self.end}
        paths = {key: Path(prefix + key, value) for key, value in given.items() if value}
        for key, path in paths.items():
            # It would find the same in every event: no tool call ever, or the end at once.
            if not path.roots or not path.roots <= {*_FIELDS, "@"}:
                raise UsageError(f"{prefix}{key} reads no part of an event: {path.expression}", _FIELDS_HINT)
        return paths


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
        seen = dict(zip(_FIELDS, (event.name, data, event.data), strict=True))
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

    @property
    def has_answer(self) -> bool:
        return bool(self._pieces or self._latest.keys() & {"error", "paused"})

    def so_far(self) -> Reply:
        has_results = "tool_results" in self._paths
        calls = self._calls.take(expects_results=has_results)
        is_known = has_results or "tool_calls" in self._paths
        return Reply("".join(self._pieces), calls if is_known else None, self._usage)

    def fields(self) -> dict[str, Any]:
        return structs.asdict(self.so_far()) | self._latest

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
