"""From spans to tool calls and usage, each counted once however many spans tell of it.

One call can show as the model's request, in the spans of two libraries, and in both an MCP client
and its server. The functions raise Trouble for a value past a limit, or tokens that are not counts.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from msgspec.structs import replace

from passbar.model import ToolCall, Usage
from passbar.traces import conventions
from passbar.traces.conventions import Sighting
from passbar.traces.spans import Span

NOT_RUN = "the model asked for it, but the trace does not show it being run"


class _Tree:
    def __init__(self, spans: Iterable[Span]) -> None:
        # An exporter that retries sends a span twice.
        self._by_id = {(span.trace_id, span.span_id): span for span in spans}
        self.spans = sorted(self._by_id.values(), key=lambda span: (span.start_ns, -span.end_ns))

    def nearest_above(self, wanted: Callable[[Span], bool]) -> dict[int, Span | None]:
        """For the `id()` of each span, its closest ancestor that is wanted."""
        nearest: dict[int, Span | None] = {}
        for start in self.spans:
            climbed, span = [], start
            while id(span) not in nearest:
                # Set before climbing on, so that parents that form a loop end it.
                nearest[id(span)] = None
                climbed.append(id(span))
                parent = self._by_id.get((span.trace_id, span.parent_id or ""))
                if parent is None or wanted(parent):
                    nearest[id(span)] = parent
                else:
                    span = parent
            nearest.update(dict.fromkeys(climbed, nearest[id(span)]))
        return nearest


def tool_calls(spans: Iterable[Span]) -> list[ToolCall]:
    """In the order they began. A call that only a model's span tells of has no result."""
    tree = _Tree(spans)
    asking = {id(span): conventions.requests(span) for span in tree.spans if not conventions.is_tool(span)}
    ran = [conventions.execution(span) for span in tree.spans if id(span) not in asking]
    ran = _distinct(ran, tree.nearest_above(lambda span: id(span) not in asking))
    asked = [request for requests in asking.values() for request in requests]
    asked = _distinct(asked, tree.nearest_above(lambda span: bool(asking.get(id(span), True))))
    traced = {each.call.name for each in ran}
    timed = []
    for request in _left_after_pairing(ran, asked):
        error = NOT_RUN if request.call.name in traced else None
        timed.append((request.span.end_ns, replace(request.call, error=error)))
    timed += [(each.span.start_ns, each.call) for each in ran]
    return [call for _, call in sorted(timed, key=lambda pair: pair[0])]


def usage(spans: Iterable[Span]) -> Usage | None:
    """The tokens of all model calls; None if no span counts any."""
    tree = _Tree(spans)
    counts = {id(span): used for span in tree.spans if (used := conventions.usage(span))}
    above = tree.nearest_above(lambda span: id(span) in counts)
    # An agent's span may repeat the sum of the model spans below it.
    sums = {id(above[each]) for each in counts}
    kept: defaultdict[Usage, list[Span]] = defaultdict(list)
    for span in tree.spans:
        if id(span) in counts and id(span) not in sums:
            equals = kept[counts[id(span)]]
            if not (equals and equals[-1].scope != span.scope and span.start_ns < equals[-1].end_ns):
                equals.append(span)
    return sum((used for used, each in kept.items() for _ in each), Usage()) if counts else None


def joined(reported: list[ToolCall], traced: list[ToolCall]) -> list[ToolCall]:
    """The calls of a trace, with those that the reply itself reported, each once."""
    nowhere = Span(trace_id="", span_id="")
    seen = [Sighting(call, None, nowhere) for call in traced]
    left = _left_after_pairing(seen, [Sighting(call, None, nowhere) for call in reported])
    return [each.call for each in seen + left]


def _distinct(sightings: list[Sighting], above: dict[int, Span | None]) -> list[Sighting]:
    groups: list[list[Sighting]] = []
    running: defaultdict[str, list[list[Sighting]]] = defaultdict(list)
    for new in sightings:
        name = new.call.name
        running[name] = [group for group in running[name] if _may_overlap(group[0].span, new.span)]
        twins = (group for group in running[name] if all(_same(old, new, group, above) for old in group))
        if twin := next(twins, None):
            twin.append(new)
        else:
            groups.append([new])
            running[name].append(groups[-1])
    return list(map(_merged, groups))


def _may_overlap(earlier: Span, later: Span) -> bool:
    return later.start_ns <= earlier.end_ns


def _same(old: Sighting, new: Sighting, group: list[Sighting], above: dict[int, Span | None]) -> bool:
    if old.span is new.span:
        return False
    ours, theirs = old.call.arguments, new.call.arguments
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours != theirs:
        return bool(old.call_id) and old.call_id == new.call_id and old.span.scope != new.span.scope
    if old.call_id and new.call_id:
        return old.call_id == new.call_id
    nested = above[id(new.span)] is group[-1].span or above[id(group[0].span)] is new.span
    return nested or old.span.scope != new.span.scope


def _merged(group: list[Sighting]) -> Sighting:
    calls = [each.call for each in group]
    call = ToolCall(
        calls[0].name,
        _best_arguments([call.arguments for call in calls]),
        next((call.result for call in calls if call.result is not None), None),
        next((call.error for call in calls if call.error), None),
        next((call.approval for call in calls if call.approval), None),
    )
    return Sighting(call, next((each.call_id for each in group if each.call_id), None), group[0].span)


def _best_arguments(versions: list[Any]) -> Any:
    """A tool's span may leave them out, or give them as Python prints them."""
    return min(versions, key=lambda each: (not isinstance(each, dict), each is None))


def _printed(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else str(arguments)


_PAIRINGS: tuple[Callable[[Sighting], Hashable], ...] = (
    lambda each: each.call_id and (each.call.name, each.call_id),
    lambda each: (each.call.name, _printed(each.call.arguments)),
    lambda each: each.call.name,
)


def _left_after_pairing(ran: list[Sighting], asked: list[Sighting]) -> list[Sighting]:
    """Those of `asked` that are not in `ran`. The others fill in what their twin in `ran` lacks."""
    unpaired, left = list(range(len(ran))), dict(enumerate(asked))
    for key in _PAIRINGS:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for number, request in left.items():
            waiting[key(request)].append(number)
        still = []
        for position in unpaired:
            if (found := key(ran[position])) and waiting[found]:
                ran[position] = _merged([ran[position], left.pop(waiting[found].popleft())])
            else:
                still.append(position)
        unpaired = still
    return list(left.values())
