"""What a journal says has been done, for a run that goes on after a stop or a crash."""

from collections import Counter
from collections.abc import Iterable

from passbar.journal import Crashed, Fact, Header, Read, Resumed, Scored, Spent, Started, Talked

Key = tuple[str, int]


class Replay:
    def __init__(self, facts: Iterable[Fact] = ()) -> None:
        self.spent: Spent | None = None
        self._begin(None)
        for fact in facts:
            self.add(fact)

    def _begin(self, header: Header | None) -> None:
        """A second header starts the run over."""
        self.header = header
        self.talked: dict[Key, Talked] = {}
        self.scored: dict[Key, Scored] = {}
        # By this very command, before a restart: these hold even if a case differs on each import.
        self.scored_since_resumed: set[Key] = set()
        self.files: dict[str, str] = {}
        self.suspects: set[Key] = set()
        self.guilty: dict[Key, str] = {}
        self.crashes: list[Crashed] = []
        # Conversations begun for each trial and not heard to the end.
        self.abandoned: Counter[Key] = Counter()
        self._running: dict[Key, Started] = {}

    def add(self, fact: Fact) -> None:
        if isinstance(fact, Started):
            self._running[fact.id, fact.number] = fact
        elif isinstance(fact, Talked):
            self.talked[fact.id, fact.number] = fact
        elif isinstance(fact, Scored):
            self.scored[fact.id, fact.number] = fact
            self.scored_since_resumed.add((fact.id, fact.number))
            self._running.pop((fact.id, fact.number), None)
        elif isinstance(fact, Spent):
            self.spent = fact
        elif isinstance(fact, Read):
            self.files = fact.files | self.files
        elif isinstance(fact, Header):
            self._begin(fact)
        elif isinstance(fact, Crashed | Resumed):
            self.abandoned.update(key for key in self._running if key not in self.talked)
            self._running.clear()
            if isinstance(fact, Resumed):
                self.scored_since_resumed.clear()
            else:
                self.crashes.append(fact)
                self.suspects.update(fact.suspects)
                self.guilty.update(dict.fromkeys(fact.suspects if fact.guilty else (), fact.ending))

    def crash(self, cause: str, ending: str) -> Crashed:
        """The fact for a crash just now. A trial is blamed only if nothing else was running."""
        running = list(self._running.values())
        external = cause in ("killed", "restart")
        guilty = len(running) == 1 and (not external or (cause == "killed" and running[0].alone))
        return Crashed(ending, list(self._running), guilty, external)

    @property
    def has_replies(self) -> bool:
        """Whether the agent has answered at all. If not, its errors say nothing of the cases."""
        turns = (turn for fact in self.talked.values() for turn in fact.trial.turns)
        return any(turn.raised is None and not turn.unanswered for turn in turns)

    def unexplained(self) -> list[str]:
        """Crashes that no trial repeated on its own."""
        mysteries = (c for c in self.crashes if not c.external and self.guilty.keys().isdisjoint(c.suspects))
        return list(dict.fromkeys(crash.ending for crash in mysteries))
