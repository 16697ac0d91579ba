"""The public `tool`. Production code imports it, so it loads next to nothing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from passbar.agents.observing.decorator import recorded

if TYPE_CHECKING:
    from passbar.model import Scorer

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def tool(subject: str | Sequence[str], /) -> "Scorer": ...
@overload
def tool(subject: Function, /, *, name: str | None = None) -> Function: ...
@overload
def tool(*, name: str | None = None) -> Callable[[Function], Function]: ...
def tool(subject: Any = ..., /, *, name: str | None = None) -> Any:
    """`@tool` or `@tool(name=...)` records a function's calls during an eval, and does nothing otherwise.

    `tool("refund")` is the scorer: each named tool was called at least once.
    """
    if subject is ...:
        return partial(recorded, name=name)
    if subject is None or isinstance(subject, Sequence | set | frozenset):
        from passbar.cases import authoring

        names: Any = subject
        return authoring.tool(names)
    return recorded(subject, name)
