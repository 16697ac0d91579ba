"""What can go wrong, sorted by how far it reaches: the command, the run or one trial."""

from collections.abc import Sequence
from typing import NamedTuple

from passbar.model import Source, ToolCall


class Problem(NamedTuple):
    """One thing for the user to mend."""

    message: str
    hint: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part)
        text = f"{place} {self.message}".lstrip()
        return text + "\n  hint: " + self.hint.replace("\n", "\n        ") if self.hint else text


class UsageError(ValueError):
    """A bad flag, config or file. Exit code 2."""

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        *,
        file: str | None = None,
        line: int | None = None,
        code: str = "usage",
    ) -> None:
        super().__init__(message)
        self.problems = [Problem(message, hint, file, line)]
        self.code = code

    @classmethod
    def of(cls, problems: Sequence[Problem], code: str = "usage") -> "UsageError":
        error = cls(problems[0].message, code=code)
        error.problems = list(problems)
        return error

    def at(self, file: str | None, line: int | None = None) -> "UsageError":
        """Give a place to the problems that have none."""
        self.problems = [p._replace(file=p.file or file, line=p.line or line) for p in self.problems]
        return self

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class _Sourced(Exception):
    def __init__(self, source: Source, message: str) -> None:
        super().__init__(source, message)
        self.source: Source = source
        self.message = message

    def __str__(self) -> str:
        return self.message


class Trouble(_Sourced):
    """One trial, or one of its checks, could not be scored. `source` says whose fault that is."""


class AgentError(Trouble):
    """The agent itself ended the turn with an error: the only trouble that `raises` can expect."""

    def __init__(
        self, message: str, tool_calls: list[ToolCall] | None = None, status: int | None = None
    ) -> None:
        super().__init__("agent", message)
        self.tool_calls = tool_calls
        # The HTTP status behind it, if any: it tells a bad key from a bad turn.
        self.status = status


class Unreachable(Trouble):
    """No connection could be made, so the request was not taken."""


class Stop(_Sourced):
    """Going on is pointless or over budget. Said once; the run ends, not green, and can be resumed."""


class Disturbed(Exception):
    """Another conversation spoiled this trial, which is run again in a fresh one."""


class UnknownEvidence(BaseException):
    """A scorer read what the target doesn't report. Not an `Exception`, so that it isn't swallowed."""
