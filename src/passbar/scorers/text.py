"""Checks on what the reply says."""

from functools import lru_cache
from unicodedata import normalize

from passbar.model import Score, Scorer
from passbar.scorers.context import PASSED, AgentRunOutput, Services
from passbar.text import excerpt, quoted


def fold(text: str, case_sensitive: bool = False) -> str:
    """The form in which texts are compared. Composed, so that "e" is not found in "é"."""
    if case_sensitive:
        return normalize("NFC", text)
    return text.lower() if text.isascii() else normalize("NFC", normalize("NFC", text).casefold())


# Several checks often read one long reply.
_folded_reply = lru_cache(maxsize=1)(fold)


class _Needles(Scorer, frozen=True, kw_only=True):
    needles: tuple[str, ...]
    case_sensitive: bool = False

    def those(self, text: str, *, present: bool) -> list[str]:
        exact = self.case_sensitive
        haystack = _folded_reply(text, exact)
        return [needle for needle in self.needles if (fold(needle, exact) in haystack) is present]


def _each(needles: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(quoted, needles))


class Contains(_Needles, frozen=True, kw_only=True):
    partial: bool = False

    @property
    def needs_all(self) -> bool:
        return not self.partial

    def score(self, run: AgentRunOutput, services: Services) -> Score:
        missing = self.those(run.text, present=False)
        return Score(1 - len(missing) / len(self.needles), f"missing {_each(missing)}") if missing else PASSED


class NotContains(_Needles, frozen=True):
    def score(self, run: AgentRunOutput, services: Services) -> Score:
        found = self.those(run.text, present=True)
        return Score(0, f"found {_each(found)}") if found else PASSED


class ContainsAny(_Needles, frozen=True):
    def score(self, run: AgentRunOutput, services: Services) -> Score:
        return PASSED if self.those(run.text, present=True) else Score(0, f"none of {_each(self.needles)}")


class Equals(Scorer, frozen=True, kw_only=True):
    expected: str
    case_sensitive: bool = False

    def score(self, run: AgentRunOutput, services: Services) -> Score:
        same = fold(run.text.strip(), self.case_sensitive) == fold(self.expected.strip(), self.case_sensitive)
        return PASSED if same else Score(0, f"is not {quoted(self.expected)}")


class Regex(Scorer, frozen=True, kw_only=True):
    pattern: str

    @property
    def patterns(self) -> tuple[str, ...]:
        return (self.pattern,)

    async def score(self, run: AgentRunOutput, services: Services) -> Score:
        found = await services.runtime.regexes.search(self.pattern, run.text)
        return PASSED if found else Score(0, f"no match for {excerpt(self.pattern, 80)}")


class Raises(Scorer, frozen=True, kw_only=True):
    text: str

    def score(self, run: AgentRunOutput, services: Services) -> Score:
        if run.error is None:
            return Score(0, f"the agent answered, and did not raise {quoted(self.text)}")
        if fold(self.text) in fold(run.error):
            return PASSED
        return Score(0, f"the error is {quoted(run.error, 200)}, without {quoted(self.text)}")
