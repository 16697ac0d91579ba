"""What the frameworks' drivers share: the case's context going in, and the reply coming out."""

import inspect
from collections.abc import Iterable
from typing import Any, get_origin

from passbar import jsondata
from passbar.errors import Trouble
from passbar.model import Reply
from passbar.replies import read_reply
from passbar.text import describe


class _Attributes(dict[str, Any]):
    """For an agent that declares no type: both `context["user"]` and `context.user` work."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the case's context has no {name}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def typed_context(declared: Any, context: dict[str, Any]) -> Any:
    """`context` as the type that the agent declares: the one value of that type, or one made of its keys."""
    kind = get_origin(declared) or declared
    is_open = not inspect.isclass(kind) or kind in (Any, object, type(None)) or inspect.isabstract(kind)
    if (
        is_open
        or issubclass(kind, dict)
        or kind.__module__ == "types"
        or getattr(kind, "_is_protocol", False)
    ):
        return _Attributes(context)
    fitting = [value for value in context.values() if isinstance(value, kind)]
    if len(fitting) == 1:
        return fitting[0]
    try:
        if kind.__module__ == "builtins":
            raise TypeError(f"it has {len(fitting)} values of that type, and needs one")
        fields = inspect.signature(kind).parameters
        takes_all = any(each.kind is each.VAR_KEYWORD for each in fields.values())
        return kind(**{key: value for key, value in context.items() if takes_all or key in fields})
    except Exception as error:
        # A case may never touch the context.
        if not context:
            return None
        raise Trouble("setup", f"the context does not make a {kind.__name__}: {describe(error)}") from None


def reply_of(texts: Iterable[str], output: Any = None, *, paused: bool = False) -> Reply:
    """All the assistant's text of a turn, and then its final output unless that was the last text."""
    said = [text for text in texts if text]
    final = output if output is None or isinstance(output, str) else jsondata.dumps(jsondata.plain(output))
    if final and said[-1:] != [final]:
        said.append(final)
    return read_reply({"text": "\n".join(said), "status": "awaiting_approval" if paused else "done"})
