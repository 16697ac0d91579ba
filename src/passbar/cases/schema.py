"""The shape of a case, whichever kind of file or code it comes from."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from passbar.model import JunkKind
from passbar.validation import Count, Text

_Some = Meta(min_length=1)
Texts = Text | Annotated[list[Text], _Some]
Needle = Annotated[str, _Some]
Needles = Text | Annotated[list[Needle], _Some]


class Spec(Struct, frozen=True, rename="camel", forbid_unknown_fields=True, gc=False):
    pass


class RubricItem(Spec, frozen=True):
    name: Text
    criteria: Text


class CallSpec(Spec, frozen=True):
    name: Text
    args: dict[str, Any] | UnsetType = UNSET
    ok: bool | UnsetType = UNSET


class CallsSpec(Spec, frozen=True):
    calls: list[CallSpec] = []
    ordered: bool = False
    only: Texts | UnsetType = UNSET


class Checks(Spec, frozen=True):
    contains: Needles | UnsetType = UNSET
    not_contains: Needles | UnsetType = UNSET
    contains_any: Needles | UnsetType = UNSET
    equals: Text | UnsetType = UNSET
    regex: Texts | UnsetType = UNSET
    json_schema: Annotated[dict[str, Any], _Some] | UnsetType = UNSET
    max_ms: Annotated[float, Meta(gt=0)] | UnsetType = UNSET
    max_tokens: Count | UnsetType = UNSET
    tool: Texts | UnsetType = UNSET
    no_tool: Texts | UnsetType = UNSET
    tool_calls: Annotated[list[CallSpec], _Some] | CallsSpec | UnsetType = UNSET
    asks_approval: Texts | UnsetType = UNSET
    python: Texts | UnsetType = UNSET
    raises: Text | UnsetType = UNSET
    judge: Texts | UnsetType = UNSET
    rubric: Annotated[list[RubricItem], _Some] | UnsetType = UNSET


class TurnSpec(Spec, frozen=True):
    text: Text
    expect: Checks | UnsetType = UNSET
    approval: Literal["approve", "reject"] | None = None


class HistorySpec(Spec, frozen=True):
    role: Literal["user", "assistant", "system"]
    text: Text


class SimulateSpec(Spec, frozen=True):
    goal: Text
    persona: Text | None = None
    max_turns: Annotated[int, Meta(ge=1, le=100)] = 10


class CaseSpec(Spec, frozen=True):
    name: Text | UnsetType = UNSET
    input: Text | Annotated[list[Text | TurnSpec], _Some] | UnsetType = UNSET
    simulate: SimulateSpec | UnsetType = UNSET
    expect: Checks | UnsetType = UNSET
    always: Checks | UnsetType = UNSET
    overall: Checks | UnsetType = UNSET
    context: dict[str, Any] | None = None
    history: tuple[HistorySpec, ...] = ()
    lock: Text | None = None
    tags: Text | tuple[Text, ...] = ()
    skip_reason: Text | None = None
    accepts_junk: JunkKind | tuple[JunkKind, ...] = ()
    critical: bool = False
