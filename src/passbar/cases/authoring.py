"""What people write Python evals with: `define_eval`, the built-in scorers and `create_scorer`."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from passbar import jsondata
from passbar.cases.checks import scorers_for
from passbar.cases.compile import Eval, made_evals
from passbar.cases.schema import CaseSpec, Checks
from passbar.errors import UsageError
from passbar.model import Scorer
from passbar.scorers.custom import Custom, Step
from passbar.scorers.judged import Rating
from passbar.validation import Share, Text, convert

Names = str | Sequence[str]
Scorers = Scorer | Callable[..., Any] | Iterable["Scorers"]
_TEXT: Any = Text
_SHARE: Any = Share


def define_eval(
    name: str,
    input: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None = None,
    scorers: Scorers = (),
    threshold: float = 0.5,
    run: Callable[..., Any] | None = None,
    skip_reason: str | None = None,
    **keys: Any,
) -> Eval:
    """A case. It passes when every scorer reaches `threshold`.

    `input` is a message, a list of turns, or `{"prompt", "history"}`. `run` replaces the call to the
    agent. `keys` are the other keys of a case file, in snake case.
    """
    data = {_camel(key): value for key, value in keys.items()}
    if isinstance(input, Mapping):
        if extra := set(input) - {"prompt", "history"}:
            raise UsageError(f"unknown key input.{min(extra)}", "the keys are prompt and history")
        data |= {"input" if key == "prompt" else key: value for key, value in input.items()}
    else:
        data["input"] = input
    data |= {"name": name, "skipReason": skip_reason}
    if run is not None and not callable(run):
        raise UsageError("run must be a function")
    context = data.pop("context", None)
    spec = convert(_plain({key: value for key, value in data.items() if value is not None}), CaseSpec)
    if context is not None:
        spec = structs.replace(spec, context=convert(context, dict[str, Any], "context"))
    caller = sys._getframe(1)
    share = threshold if threshold == 0.5 else convert(threshold, _SHARE, "threshold")
    written = Eval(spec, tuple(_flattened(scorers)), share, run, caller.f_code.co_filename, caller.f_lineno)
    if (made := made_evals.get()) is not None:
        made.append(written)
    return written


def _camel(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.capitalize, rest))


def _plain(value: Any) -> Any:
    try:
        return jsondata.plain(value)
    except jsondata.TooDeep as error:
        raise UsageError(f"the eval is {error}") from None


def _flattened(scorers: Scorers) -> Iterator[Scorer]:
    if isinstance(scorers, Scorer):
        yield scorers
    elif callable(scorers):
        if getattr(scorers, "__module__", "").startswith("passbar."):
            raise UsageError(f"scorers holds {scorers.__name__} itself", f"call it: {scorers.__name__}(...)")
        yield Custom(name=getattr(scorers, "__name__", "scorer"), generate_score=scorers)
    elif isinstance(scorers, Iterable) and not isinstance(scorers, str | Mapping):
        for each in scorers:
            yield from _flattened(each)
    else:
        raise UsageError(
            f"scorers holds {scorers!r}, which is not a scorer", 'use one such as contains("...")'
        )


def create_scorer(
    name: str,
    generate_score: Step,
    preprocess: Step | None = None,
    analyze: Step | None = None,
    generate_reason: Step | None = None,
    threshold: float | None = None,
) -> Scorer:
    """Chain `preprocess(run)`, `analyze(x, ctx)`, `generate_score(analysis)` and `generate_reason`."""
    return Custom(
        name=convert(name, _TEXT, "name"),
        threshold=_own(threshold),
        generate_score=generate_score,
        preprocess=preprocess,
        analyze=analyze,
        generate_reason=generate_reason,
    )


def _own(threshold: float | None) -> float | None:
    return None if threshold is None else convert(threshold, _SHARE, "threshold")


def clamp01(value: float) -> float:
    """`value` held between 0 and 1. NaN stays NaN, so that it is an error and not a score."""
    return value if math.isnan(value) else max(0.0, min(1.0, value))


def _all(check: str, value: Any) -> list[Scorer]:
    return scorers_for(convert({check: _plain(value)}, Checks))


def _one(check: str, value: Any, **changes: Any) -> Scorer:
    first, *more = _all(check, value)
    if more:
        raise UsageError(f"{check} takes one value here", "make a scorer for each")
    return structs.replace(first, **changes)


def contains(needles: Names, case_sensitive: bool = False, partial: bool = False) -> Scorer:
    """The fraction of `needles` in the reply. It needs them all, or with `partial` the threshold."""
    return _one("contains", needles, case_sensitive=case_sensitive, partial=partial)


def not_contains(needles: Names, case_sensitive: bool = False) -> Scorer:
    """The reply has none of `needles`."""
    return _one("notContains", needles, case_sensitive=case_sensitive)


def contains_any(needles: Names, case_sensitive: bool = False) -> Scorer:
    """The reply has at least one of `needles`."""
    return _one("containsAny", needles, case_sensitive=case_sensitive)


def equals(expected: str, case_sensitive: bool = False) -> Scorer:
    """The reply is `expected`, once both are trimmed."""
    return _one("equals", expected, case_sensitive=case_sensitive)


def exact_match(expected: str, case_sensitive: bool = False) -> Scorer:
    """The same as `equals`."""
    return _one("equals", expected, case_sensitive=case_sensitive, name="exact_match")


def regex(pattern: str) -> Scorer:
    """A JavaScript regular expression, bare or as `/pattern/flags`, matches the reply."""
    return _one("regex", pattern)


def json_schema(schema: Mapping[str, Any]) -> Scorer:
    """The reply is JSON that is valid under `schema`."""
    return _one("jsonSchema", schema)


def max_ms(limit: float) -> Scorer:
    """The reply came within `limit` milliseconds."""
    return _one("maxMs", limit)


def max_tokens(limit: int) -> Scorer:
    """The turn used at most `limit` tokens."""
    return _one("maxTokens", limit)


def uses_tool(name: Names) -> Scorer:
    """The named tool, or each of several, was called at least once."""
    return _one("tool", name, name="uses_tool")


def tool(names: Names) -> Scorer:
    """The same as `uses_tool`."""
    return _one("tool", names)


def no_tool(names: Names) -> Scorer:
    """None of the named tools was called, nor tried."""
    return _one("noTool", names)


def tool_calls(
    calls: Sequence[Mapping[str, Any]] | Mapping[str, Any] = (), ordered: bool = False, only: Names = ()
) -> Scorer:
    """Each `{"name", "args", "ok"}` is matched by a different call; the tools in `only` made no others."""
    spec = {"ordered": ordered, **({"only": only} if only else {})}
    return _one("toolCalls", spec | (dict(calls) if isinstance(calls, Mapping) else {"calls": calls}))


def asks_approval(names: Names) -> Scorer:
    """The agent paused for approval before each named tool."""
    return _one("asksApproval", names)


def python(reference: str) -> Scorer:
    """The scorer or function `file.py:name` passes."""
    return _one("python", reference)


def raises(text: str) -> Scorer:
    """The agent ended the turn with an error that contains `text`."""
    return _one("raises", text)


def judge(criterion: str) -> Scorer:
    """The judge says that the reply meets `criterion`."""
    return _one("judge", criterion)


def rubric(items: Sequence[Mapping[str, str]]) -> list[Scorer]:
    """A verdict for each `{"name", "criteria"}`."""
    return _all("rubric", items)


def llm_judge(
    criteria: str,
    rubric: str | None = None,
    name: str | None = None,
    score_range: tuple[float, float] = (0, 1),
    threshold: float | None = None,
) -> Scorer:
    """The judge's score within `score_range`, scaled to 0..1."""
    low, high = convert(score_range, tuple[float, float], "score_range")
    if not -math.inf < low < high < math.inf:
        raise UsageError("score_range must go from a lower number to a higher one")
    return Rating(
        name=name or "llm_judge",
        threshold=_own(threshold),
        criteria=convert(criteria, _TEXT, "criteria"),
        rubric=None if rubric is None else convert(rubric, _TEXT, "rubric"),
        scale=(low, high),
    )
