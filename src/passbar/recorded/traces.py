"""Reads one trace as a conversation of one turn."""

import re
from collections import defaultdict
from collections.abc import Sequence

from passbar.recorded.recording import Recording
from passbar.results import Exchange
from passbar.traces import calls, conventions
from passbar.traces.spans import Span, missing_parents

_MESSAGE_KEY = re.compile(
    r"llm\.(input|output)_messages\.(\d{1,9})\.message\.(role|content|contents\.\d+\.message_content\.text)"
)


def read_trace(file: str, line: int, spans: Sequence[Span]) -> Recording:
    """Raises Trouble, as `traces.calls` does."""
    spans = sorted(spans, key=lambda span: (span.start_ns, -span.end_ns))
    talking = [
        span for span in spans if conventions.follows_conventions(span) and not conventions.is_tool(span)
    ]
    missing = missing_parents(spans)
    tops = [span for span in spans if span.parent_id is None or span.parent_id in missing] or spans
    ms = max(0, round((max(span.end_ns for span in tops) - tops[0].start_ns) / 1e6))
    turn = Exchange(
        _question(talking) or "", "", None, ms if tops[0].start_ns else None, calls.tool_calls(spans), [],
        calls.usage(spans),
    )  # fmt: skip
    if tops[0].error is not None and not conventions.is_tool(tops[0]):
        turn.raised = tops[0].error or "the trace's top span failed"
    reply = _reply(talking)
    turn.reply = reply or ""
    # The top span's own parent may be in a caller that exports elsewhere.
    is_whole = len({span.parent_id for span in tops}) == 1
    return Recording(
        file=file,
        line=line,
        key=spans[0].trace_id,
        turns=[turn],
        conversation_id=next(filter(None, map(_conversation_id, spans)), ""),
        usage=turn.usage,
        ms=turn.ms,
        has_reply=reply is not None,
        flaw=None if is_whole else "spans are missing from its trace; name every file of the export",
    )


def _conversation_id(span: Span) -> str:
    return str(conventions.first(span, "gen_ai.conversation.id", "session.id") or "")


def _question(spans: list[Span]) -> str | None:
    """The outermost span that tells is nearest to the user."""
    texts = (_last_said(span, "input") or _plain_value(span, "input") for span in spans)
    return next(filter(None, texts), None)


def _reply(spans: list[Span]) -> str | None:
    """What ended last: the agent's own span, or else its last model call."""
    for span in sorted(spans, key=lambda span: (-span.end_ns, span.start_ns)):
        if text := _last_said(span, "output") or _plain_value(span, "output"):
            return text
        if conventions.is_model(span):
            # What earlier model calls said is not the reply.
            break
    return None


def _plain_value(span: Span, side: str) -> str | None:
    value = span.attributes.get(f"{side}.value")
    is_json = span.attributes.get(f"{side}.mime_type") == "application/json"
    return value if isinstance(value, str) and not is_json and value != conventions.HIDDEN else None


def _last_said(span: Span, side: str) -> str | None:
    flattened: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for key, value in span.attributes.items():
        if (found := _MESSAGE_KEY.fullmatch(key)) and found[1] == side and isinstance(value, str):
            flattened[int(found[2])][found[3]] = value
    messages = [(flattened[n].pop("role", None), list(flattened[n].values())) for n in sorted(flattened)]
    for message in conventions.listed_messages(span, f"gen_ai.{side}.messages"):
        parts = (part for part in conventions.objects(message.get("parts")) if part.get("type") == "text")
        messages.append((message.get("role"), [str(part["content"]) for part in parts if "content" in part]))
    said = [texts for who, texts in messages if texts and (side == "output" or who == "user")]
    return "\n".join(said[-1]) if said and conventions.HIDDEN not in said[-1] else None
