"""Where conversations come from. Running, rescoring and auditing differ only in this."""

from typing import Protocol

from passbar.model import Case
from passbar.results import CaseResult, Exchange, Trial


class Progress(Protocol):
    """Told of each reply as it comes, so that none is lost."""

    def replied(self, turn: Exchange) -> None:
        """A turn that others will follow."""

    def talked(self, trial: Trial, *, live_done: bool) -> None:
        """The whole conversation; `live_done` once the user's own scorers have seen it too."""

    def vacate(self) -> None:
        """The agent is no longer needed, so another conversation may begin."""


class Source(Protocol):
    @property
    def is_live(self) -> bool:
        """Whether it calls the agent, and so runs the user's own scorers in the conversation itself."""

    async def talk(self, case: Case, result: CaseResult, number: int, progress: Progress) -> Trial:
        """The conversation for one trial, with any trouble in its `error`. Raises Stop or Disturbed."""
