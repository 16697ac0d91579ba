"""Progress for the commands whose trials are not the user's cases."""

from passbar.cli.progress import Progress
from passbar.results import CaseResult


class OnlyBar(Progress):
    def began(self, address: str, target: str | None, cases: int) -> None:
        pass

    def case_ended(self, case: CaseResult) -> None:
        pass
