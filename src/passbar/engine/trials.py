"""One trial of one case: what the journal already has of it, and what it adds there."""

from collections.abc import Callable

from msgspec import Struct

from passbar.engine.grading import ungraded
from passbar.engine.replay import Key, Replay
from passbar.journal import Journal, Replied, Scored, Started, Talked
from passbar.model import Case
from passbar.results import CaseResult, Exchange, Fault, Trial


class Entry(Struct, gc=False):
    """A case in a run."""

    case: Case
    result: CaseResult
    judge_calls: int
    # Trials that are wanted and not yet in.
    open: int = 0

    @property
    def may_judge(self) -> bool:
        return self.judge_calls > 0

    @property
    def agent_calls(self) -> int:
        return self.case.simulate.max_turns if self.case.simulate else len(self.case.turns)


def entry_for(case: Case, result: CaseResult, *, judged: bool) -> Entry:
    """`judged` is whether any case of the run may ask the judge."""
    if not judged:
        return Entry(case, result, 0)
    each_turn = sum(scorer.may_judge for scorer in case.always)
    calls = sum(scorer.may_judge for scorer in case.scorers) + each_turn * (
        len(case.turns) - 1 if case.turns else 0
    )
    return Entry(case, result, calls)


class Job:
    __slots__ = ("_journal", "alone", "entry", "live_done", "number", "on_vacate", "reruns", "saved")

    def __init__(self, entry: Entry, number: int, journal: Journal) -> None:
        self.entry = entry
        self.number = number
        self.alone = False
        self.reruns = 0
        # A conversation from the journal, which only needs scoring.
        self.saved: Trial | None = None
        self.live_done = False
        self.on_vacate: Callable[[], None] | None = None
        self._journal = journal

    @property
    def key(self) -> Key:
        return self.entry.result.id, self.number

    def recall(self, replay: Replay, *, stateful: bool) -> Trial | None:
        """The finished trial, if the journal has one that still holds. Else take up what it does have.

        `stateful` is whether the world that a live scorer looks at has been reset since.
        """
        result, key = self.entry.result, self.key
        scored, talked = replay.scored.get(key), replay.talked.get(key)
        self.alone, self.reruns = key in replay.suspects, replay.abandoned[key]
        if scored and key in replay.scored_since_resumed:
            return scored.trial
        if talked and talked.trial.not_taken:
            return None
        if scored and scored.fingerprint == result.fingerprint and not _judge_erred(scored.trial):
            return scored.trial
        if key in replay.guilty and not scored:
            return self.scored(self._blamed(replay.guilty[key], talked))
        # Checks must see the real reply, so one that was stored with a secret masked is asked for again.
        if talked and talked.input_digest == result.input_digest and not talked.trial.redacted:
            current = talked.live_done and talked.fingerprint == result.fingerprint
            current = current and not _judge_erred(talked.trial)
            case = self.entry.case
            if current or not ((stateful or case.lock) and any(scorer.live for scorer in case.scorers)):
                self.saved, self.live_done = talked.trial if current else ungraded(talked.trial), current
        return None

    def _blamed(self, ending: str, talked: Talked | None) -> Trial:
        trial = ungraded(talked.trial) if talked else Trial("error", "", None, [], self.number)
        trial.error = (
            Fault("scorer", f"a scorer {ending}") if talked else Fault("agent", f"the agent {ending}")
        )
        self.reruns = max(0, self.reruns - (not talked))
        return trial

    def started(self) -> None:
        self._journal.append(Started(self.entry.result.id, self.number, self.alone))

    def vacate(self) -> None:
        on_vacate, self.on_vacate = self.on_vacate, None
        if on_vacate:
            on_vacate()

    def replied(self, turn: Exchange) -> None:
        self._journal.append(Replied(self.entry.result.id, self.number, turn))

    def talked(self, trial: Trial, *, live_done: bool) -> None:
        result = self.entry.result
        self._journal.append(
            Talked(result.id, self.number, result.input_digest, result.fingerprint, live_done, trial)
        )

    def scored(self, trial: Trial) -> Trial:
        """Returns the trial as it was stored, free of secrets."""
        result = self.entry.result
        trial.reruns += self.reruns
        return self._journal.append(
            Scored(result.id, self.number, result.input_digest, result.fingerprint, trial)
        ).trial


def _judge_erred(trial: Trial) -> bool:
    return any(check.source == "judge" for check in trial.checks)
