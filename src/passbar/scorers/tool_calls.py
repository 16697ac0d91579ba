"""The `toolCalls` check: which calls were made, with which arguments, and no others."""

from collections import defaultdict
from collections.abc import Awaitable, Iterator
from typing import Any

from msgspec import Struct

from passbar import jsondata
from passbar.model import Score, Scorer, ToolCall
from passbar.scorers.arguments import Search, differences, patterns_in
from passbar.scorers.context import NEEDS_TRACES, PASSED, AgentRunOutput, Services
from passbar.scorers.matching import fits_in_order, largest_matching
from passbar.text import excerpt, listing

_MOST_REASONS = 3


class Expected(Struct, frozen=True, omit_defaults=True):
    name: str
    args: dict[str, Any] | None = None
    ok: bool | None = None

    def faults(self, call: ToolCall, search: Search) -> Iterator[object]:
        """What keeps a call of this name from being the one expected."""
        if not call.ran:
            yield "it is awaiting approval" if call.approval == "pending" else "it was rejected"
        if self.ok is not None and call.unconfirmed:
            yield call.error or "it was asked for, but nothing shows what came of it"
        elif self.ok is not None and self.ok != (call.error is None):
            yield "it did not fail" if call.error is None else f"it failed: {excerpt(call.error, 80)}"
        if self.args is None:
            return
        if isinstance(call.arguments, dict):
            yield from differences(self.args, call.arguments, "args", search)
        elif call.arguments is not None:
            yield "its arguments are not a JSON object"
        elif self.args:
            yield "its arguments were not reported"


class ToolCalls(Scorer, frozen=True, kw_only=True):
    calls: tuple[Expected, ...] = ()
    ordered: bool = False
    only: tuple[str, ...] = ()

    forbids = True

    def __post_init__(self) -> None:
        self._find_patterns()

    @property
    def patterns(self) -> tuple[str, ...]:
        return self._find_patterns()

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(call.name for call in self.calls), *self.only]))

    def _find_patterns(self) -> tuple[str, ...]:
        return tuple(
            pattern
            for index, call in enumerate(self.calls)
            for pattern in patterns_in(call.args, f"toolCalls[{index}].args")
        )

    def score(self, run: AgentRunOutput, services: Services) -> Score | Awaitable[Score]:
        made = run.known_calls
        if made is None:
            return NEEDS_TRACES
        # Regexes run in another process, so a first pass only notes which answers it would need.
        questions: dict[tuple[str, str], bool] = {}
        score = self.score_calls(made, lambda pattern, text: questions.setdefault((pattern, text), False))
        return self._with_answers(made, questions, services) if questions else score

    async def _with_answers(
        self, made: list[ToolCall], questions: dict[tuple[str, str], bool], services: Services
    ) -> Score:
        for question in questions:
            questions[question] = await services.runtime.regexes.search(*question)
        return self.score_calls(made, lambda pattern, text: questions[pattern, text])

    def score_calls(self, made: list[ToolCall], search: Search) -> Score:
        named: defaultdict[str, list[int]] = defaultdict(list)
        for position, call in enumerate(made):
            named[call.name].append(position)
        options = [
            [position for position in named[wanted.name] if not list(wanted.faults(made[position], search))]
            for wanted in self.calls
        ]
        paired = largest_matching(dict(enumerate(options)))
        taken = set(paired.values())
        reasons = [
            _miss(wanted, made, named[wanted.name], taken, search)
            for index, wanted in enumerate(self.calls)
            if index not in paired
        ]
        # If one pairing serves every entry and another every limited call, a third does both
        # (Mendelsohn and Dulmage), so the two questions can be asked apart.
        limited = self._limited(made, options)
        allowed = largest_matching(limited)
        further = [f"forbidden call {_shown(made[each])}" for each in limited if each not in allowed]
        if reasons or further:
            return Score(0, "; ".join(_first_few(reasons) + _first_few(further)), forbidden=bool(further))
        if self.ordered and not fits_in_order(list(map(set, options)), len(made), limited):
            order = listing([call.name for call in made if call.name in self.tools])
            return Score(0, f"the calls were made in another order: {excerpt(order)}")
        return PASSED

    def _limited(self, made: list[ToolCall], options: list[list[int]]) -> dict[int, list[int]]:
        """Each call in `only` that may have succeeded, with the entries that could account for it."""
        limited: dict[int, list[int]] = {
            position: []
            for position, call in enumerate(made)
            if call.name in self.only and call.ran and (call.error is None or call.unconfirmed)
        }
        for index, positions in enumerate(options):
            for position in limited.keys() & positions:
                limited[position].append(index)
        return limited


def _miss(wanted: Expected, made: list[ToolCall], named: list[int], taken: set[int], search: Search) -> str:
    if not named:
        called = listing(list(dict.fromkeys(call.name for call in made if call.ran)))
        return f"{wanted.name} was not called; called: {excerpt(called) or 'nothing'}"
    spare = [(list(wanted.faults(made[each], search)), made[each]) for each in named if each not in taken]
    if not spare:
        expected = _shown(ToolCall(wanted.name, wanted.args))
        return f"no call of {wanted.name} is left for {expected}: {len(named)} made, and more expected"
    faults, nearest = min(spare, key=lambda each: len(each[0]))
    return f"{wanted.name}: {', '.join(_first_few(faults))} (nearest call: {_shown(nearest)})"


def _first_few(items: list[Any]) -> list[str]:
    rest = len(items) - _MOST_REASONS
    return [*map(str, items[:_MOST_REASONS]), *([f"and {rest:,} more"] if rest > 0 else [])]


def _shown(call: ToolCall) -> str:
    arguments = "" if call.arguments is None else jsondata.dumps(call.arguments)
    return f"{call.name}({excerpt(arguments, 120)})"
