"""One turn's trace as it arrives, and when to believe that it is whole. OTLP never says so."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from passbar.errors import Trouble
from passbar.text import plural
from passbar.traces.spans import Span, missing_parents

MOST_SPANS = 100_000


class Arrivals:
    def __init__(self) -> None:
        self.trace_id = os.urandom(16).hex()
        # The agent's top span names this as its parent.
        self._parent_id = os.urandom(8).hex()
        self.spans: list[Span] = []
        self._last_came = 0.0
        self._loss: str | None = None
        self._news = asyncio.Event()

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self._parent_id}-01"

    def add(self, span: Span) -> None:
        if len(self.spans) < MOST_SPANS:
            self.spans.append(span)
        else:
            self.lose(f"it has over {MOST_SPANS:,} spans, the limit")
        self._last_came = monotonic()
        self._news.set()

    def lose(self, why: str) -> None:
        """Spans that may be this trace's were thrown away."""
        self._loss = why
        self._news.set()

    async def whole(
        self, quiet: float, patience: float, longest: float, on_news: Callable[[], None] = lambda: None
    ) -> list[Span]:
        """Call it at the reply. Raises Trouble if the trace is not whole. `on_news` is called at each look.

        It is whole once its top span is in, no parent is missing, and nothing came for `quiet` seconds.
        It is given up after `patience` seconds with no news, or `longest` seconds in all.
        """
        replied = monotonic()
        while not self._loss:
            self._news.clear()
            on_news()
            lack = self._lack()
            end = max(replied, self._last_came) + (patience if lack else quiet)
            if monotonic() >= end:
                if lack:
                    raise Trouble("harness", f"after {patience:g}s, {lack}")
                return self.spans
            if monotonic() >= replied + longest:
                raise Trouble("harness", f"spans were still coming {longest:g}s after the reply")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), end - monotonic())
        raise Trouble("harness", f"the trace may lack spans: {self._loss}")

    def _lack(self) -> str | None:
        if not self.spans:
            return "no trace has come for this turn"
        missing = missing_parents(self.spans)
        if self._parent_id not in missing:
            return "the trace has no top span, whose parent is the traceparent that was sent"
        return f"the trace lacks {plural(len(missing) - 1, 'parent span')}" if len(missing) > 1 else None
