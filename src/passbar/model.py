"""What a case is, and what an agent answers."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

if TYPE_CHECKING:
    from passbar.scorers.context import AgentRunOutput, Services

Status = Literal["pass", "fail", "error", "skipped"]
Source = Literal["agent", "judge", "scorer", "simulator", "setup", "harness"]
Evidence = Literal["traces", "usage", "timing"]
JunkKind = Literal["empty", "refusal", "echo", "criterion", "colon", "injection", "other"]
ChatMessage = dict[str, Any]


class Usage(Struct, frozen=True, rename="camel", gc=False):
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


class ToolCall(Struct, frozen=True):
    """`arguments` and `result` are plain JSON data; arguments that were not valid JSON stay a string."""

    name: str
    arguments: Any = None
    result: Any = None
    error: str | None = None
    approval: Literal["pending", "approved", "rejected"] | None = None
    # True if it was seen to be asked for, and what came of it was not.
    unconfirmed: bool | UnsetType = UNSET

    @property
    def ran(self) -> bool:
        return self.approval in (None, "approved")


class Reply(Struct, frozen=True):
    """One answer. `tool_calls` is None when unknown, which is never the same as empty."""

    text: str
    tool_calls: list[ToolCall] | None = None
    usage: Usage | None = None
    run_id: str | None = None
    status: Literal["done", "awaiting_approval"] = "done"


class Score(Struct, frozen=True, gc=False):
    """A value from 0 to 1, or None with the evidence that it `needs`."""

    value: float | None
    reason: str | None = None
    needs: Evidence | None = None
    forbidden: bool = False


class Scorer(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True, gc=False):
    """A check. Its class name and fields are its fingerprint in baselines, so keep them stable."""

    name: str
    # None is all-or-nothing.
    threshold: float | None = None

    # A live scorer is user code that may look at the world, so it runs right after its turn.
    live: ClassVar[bool] = False
    # It can find a forbidden action, so it also looks at a turn that ended in an error.
    forbids: ClassVar[bool] = False

    @property
    def needs_all(self) -> bool:
        """Whether a part score fails whatever the eval's threshold."""
        return False

    @property
    def may_judge(self) -> bool:
        return self.criterion is not None

    @property
    def patterns(self) -> tuple[str, ...]:
        """Its regular expressions, which are compiled before anything runs."""
        return ()

    @property
    def criterion(self) -> str | None:
        """What the judge is asked, if this check asks it."""
        return None

    @property
    def tools(self) -> tuple[str, ...]:
        """The tools that this check names."""
        return ()

    def score(self, run: "AgentRunOutput", services: "Services") -> Score | Awaitable[Score]:
        raise NotImplementedError


class Message(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    role: Literal["user", "assistant", "system"]
    text: str


class Turn(Struct, frozen=True, omit_defaults=True, gc=False):
    text: str
    scorers: tuple[Scorer, ...] = ()
    approval: Literal["approve", "reject"] | None = None


class Simulation(Struct, frozen=True, omit_defaults=True):
    goal: str
    persona: str | None = None
    max_turns: int = 10


class Case(Struct, frozen=True, gc=False):
    """A conversation and its checks. `expect` joins the last turn's scorers, or `overall` if simulated."""

    name: str
    turns: tuple[Turn, ...]
    file: str = ""
    line: int = 0
    named: bool = True
    always: tuple[Scorer, ...] = ()
    overall: tuple[Scorer, ...] = ()
    context: dict[str, Any] | None = None
    history: tuple[Message, ...] = ()
    simulate: Simulation | None = None
    run: Callable[..., Any] | None = None
    lock: str | None = None
    tags: tuple[str, ...] = ()
    skip_reason: str | None = None
    accepts_junk: tuple[JunkKind, ...] = ()
    critical: bool = False

    @property
    def scorers(self) -> list[Scorer]:
        scorers: list[Scorer] = []
        for turn in self.turns:
            scorers += turn.scorers
        scorers += self.always + self.overall
        return scorers

    def only(self, wanted: Callable[[Scorer], bool]) -> "Case":
        """The same conversation with only some of its checks."""
        return replace(
            self,
            turns=tuple(replace(turn, scorers=tuple(filter(wanted, turn.scorers))) for turn in self.turns),
            always=tuple(filter(wanted, self.always)),
            overall=tuple(filter(wanted, self.overall)),
        )
