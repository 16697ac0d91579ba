"""A turn's tool calls, put together from events that each tell a part."""

from collections import defaultdict, deque
from typing import Any

from passbar import jsondata
from passbar.errors import Trouble
from passbar.llm.shapes import read_arguments
from passbar.model import ToolCall
from passbar.replies import read_tool_call
from passbar.text import excerpt


class Call:
    def __init__(self, name: str) -> None:
        self.name = name
        # Parsed arguments, or else the pieces of their JSON text.
        self.arguments: Any = None
        self.pieces: list[str] = []
        self.result: Any = None
        self.error: Any = None
        self.approval: str | None = None
        self.answered = False

    def read(self, *, expects_result: bool = False) -> ToolCall:
        fields = vars(self) | {"unconfirmed": expects_result and not (self.answered or self.approval)}
        return read_tool_call(fields | ({"arguments": "".join(self.pieces)} if self.pieces else {}))


class CallLog:
    """Lasts for one turn, through its pauses. An id is any JSON value, or None."""

    def __init__(self) -> None:
        self._by_id: dict[str, Call] = {}
        self._by_name: defaultdict[str, deque[Call]] = defaultdict(deque)
        self._news: dict[Call, None] = {}

    def get(self, call_id: Any) -> Call | None:
        return None if call_id is None else self._by_id.get(str(call_id))

    def begin(self, call_id: Any, name: str, arguments: Any = None) -> Call:
        """A new call, or the known one with this id. Servers repeat a call, and also use an id twice."""
        call = self.get(call_id)
        is_same = call is not None and call.name == name and not _differ(call, arguments)
        if call and is_same and call.answered and arguments not in (None, ""):
            return call
        if call is None or not is_same or call.answered:
            call = Call(name)
            self._by_name[name].append(call)
            if call_id is not None:
                self._by_id[str(call_id)] = call
        if isinstance(arguments, str):
            call.pieces = [arguments] if arguments else call.pieces
        elif arguments or not (call.arguments or call.pieces):
            call.arguments, call.pieces = arguments, []
        self._news[call] = None
        return call

    def extend(self, call_id: Any, piece: str) -> None:
        self._known(call_id).pieces.append(piece)

    def finish(self, call_id: Any, result: Any, error: Any = None, name: str | None = None) -> Call:
        call = self.get(call_id)
        if call is None and name:
            waiting = self._by_name[name]
            while waiting and waiting[0].answered:
                waiting.popleft()
            call = waiting[0] if waiting else self.begin(call_id, name)
        call = call or self._known(call_id)
        call.result, call.error, call.answered = result, error, True
        call.approval = None if call.approval == "pending" else call.approval
        self._news[call] = None
        return call

    def take(self, *, expects_results: bool = True) -> list[ToolCall]:
        """The calls that began or finished since the last time."""
        news, self._news = self._news, {}
        return [call.read(expects_result=expects_results) for call in news]

    def _known(self, call_id: Any) -> Call:
        if call := self.get(call_id):
            return call
        # Passing over it would hide a call from `noTool`.
        shown = excerpt(jsondata.dumps(call_id))
        raise Trouble("agent", f"the agent reported on the tool call {shown}, but never named its tool")


def _differ(call: Call, arguments: Any) -> bool:
    new = read_arguments(arguments)
    return bool(new and (known := call.read().arguments) and known != new)
