"""Shows a run as it goes: a line for each case that ends and, on a terminal, how far along it is."""

import asyncio
import time

from passbar.cli.console import Console
from passbar.engine.session import Session
from passbar.isolation import link
from passbar.reports import terminal
from passbar.results import CaseResult, Results
from passbar.text import duration

_BAR_WIDTH = 24
_REDRAW_SECONDS = 0.1


class Progress:
    """Use it in a `with`, and call `ended` after that."""

    def __init__(self, console: Console, session: Session, verb: str = "Running") -> None:
        self._console = console
        self._session = session
        self._verb = verb
        self._waiting: list[CaseResult] = []
        self._shown: dict[str, bool] = {}
        self._counts = (0, 0)
        self._is_due = False
        self._began = time.monotonic()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._flush()
        if self._console.is_live:
            self._console.status([])

    def began(self, address: str, target: str | None, cases: int) -> None:
        if link.recovery is None:
            self._console.tell([terminal.heading(address, target, cases, self._verb)])

    def progressed(self, done: int, wanted: int) -> None:
        is_first, self._counts = not self._counts[1], (done, wanted)
        if is_first:
            self._draw()
        if not self._is_due:
            self._is_due = True
            # Lines go out with the journal's, so that a crash loses none and a restart repeats none.
            asyncio.get_running_loop().call_soon(self._flush)

    def case_ended(self, case: CaseResult) -> None:
        # Against a baseline, a failure may yet turn out to be noise.
        if not self._session.settings.baseline or (
            case.status in ("pass", "skipped") and case.name not in self._shown
        ):
            self._shown[case.name] = case.is_red
            self._waiting.append(case)

    def ended(self, results: Results) -> None:
        settings = self._session.settings
        if settings.baseline:
            news = (c for c in results.cases if not c.unfinished and (c.status != "pass" or c.is_red))
            self._waiting = [c for c in news if c.is_red or c.name not in self._shown]
            self._flush()
        self._console.tell(terminal.verdict_lines(results, gating=settings.fail or settings.ci))

    def _draw(self) -> None:
        """Draws the bar, and keeps doing so for as long as the event loop runs."""
        if self._console.is_live:
            done, wanted = self._counts
            filled = _BAR_WIDTH * done // max(wanted, 1)
            figures = f" {done}/{wanted} trials · {duration((time.monotonic() - self._began) * 1000)}"
            self._console.status([("━" * filled, "cyan"), ("─" * (_BAR_WIDTH - filled) + figures, "dim")])
            asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._draw)

    def _flush(self) -> None:
        self._is_due = False
        if self._waiting and not self._console.json:
            self._console.print([line for case in self._waiting for line in terminal.case_lines(case)])
        self._waiting.clear()
