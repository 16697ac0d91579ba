"""How the engine asks which trials to run, and what they add up to."""

from collections.abc import Sequence
from typing import Protocol

from passbar.results import CaseResult, Gate


class Plan(Protocol):
    """Pure: the same trials give the same answers, so a resumed run follows the same path."""

    def wanted(self, cases: Sequence[CaseResult]) -> list[int]:
        """The next wave: a position in `cases` for each further trial, repeats allowed; none to end.

        It is asked only between waves, with each case's trials in order.
        """

    def decide(self, cases: Sequence[CaseResult]) -> Gate:
        """Set each case's status and standing, and give the verdict. A stopped run may lack trials."""
