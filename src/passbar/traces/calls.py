"""From spans to tool calls and usage, each counted once however many spans tell of it.

One call can show as the model's request, in the spans of two libraries, and in both an MCP client
and its server. The functions raise Trouble for a value past a limit, or tokens that are not counts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import UNSET
from msgspec.structs import replace

from passbar.model import ToolCall, Usage
from passbar.traces import conventions
from passbar.traces.pairing import NOT_RUN, Sighting, joined, merged
from passbar.traces.spans import Span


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
    return [each.call for each in sightings(spans)]


def sightings(spans: Iterable[Span]) -> list[Sighting]:
    """One for each call, in the order they began."""
    tree = _Tree(spans)
    asking = {id(span): conventions.requests(span) for span in tree.spans if not conventions.is_tool(span)}
    ran = [conventions.execution(span) for span in tree.spans if id(span) not in asking]
    ran = _distinct(ran, tree.nearest_above(lambda span: id(span) not in asking))
    asked = [request for requests in asking.values() for request in requests]
    asked = _distinct(asked, tree.nearest_above(lambda span: bool(asking.get(id(span), True))))
    traced = {each.call.name for each in ran}
    # A request with no span of its own was not run, if its tool is one that makes spans.
    seen = [
        each._replace(call=replace(each.call, error=NOT_RUN, unconfirmed=UNSET))
        if not each.started and each.call.name in traced
        else each
        for each in joined(ran, asked)
    ]
    return sorted(seen, key=lambda each: (each.start_ns, each.started))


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
    return list(map(merged, groups))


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
