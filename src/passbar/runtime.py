"""What adapters, the judge and scorers share for the length of one command."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from passbar.clock import Timers
from passbar.isolation.imports import Importer
from passbar.isolation.provenance import Provenance
from passbar.isolation.regexes import Regexes
from passbar.isolation.usercode import UserCode
from passbar.meter import Meter
from passbar.settings import Settings
from passbar.store import Store


class Runtime:
    """Made before the event loop runs, and closed on it."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self.root = root
        self.settings = settings
        self.timers = Timers(settings.timeout)
        self.meter = Meter(settings.budget_calls, settings.budget_tokens)
        self.store = Store(root)
        self.importer = Importer(root)
        self.provenance = Provenance(root)
        # Runs before user code does, or a request goes out: what came before is then in the journal.
        self.before_call: Callable[[], None] = lambda: None
        self.user_code = UserCode(settings.timeout, lambda: self.before_call())
        self.regexes = Regexes(settings.timeout)
        # Sentences for the user, each said once under the verdict.
        self.notes: dict[str, None] = {}
        # Tools that were called after their turn had ended, where no check could see them.
        self.late_tools: set[str] = set()
        self._closers: list[Callable[[], Awaitable[Any]]] = []

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def on_close(self, closer: Callable[[], Awaitable[Any]]) -> None:
        self._closers.append(closer)

    async def close(self) -> None:
        while self._closers:
            await self._closers.pop()()
        self.release()

    def release(self) -> None:
        """End the threads and the child process; enough if the loop never ran."""
        self.user_code.close()
        self.regexes.close()
        self.provenance.drop_doubtful_bytecode()
