"""Whether an agent that was imported before the run has decorated tools.

Under pytest, one process holds many agents. Another one's tools must not make this one's calls "known".
"""

import gc
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from passbar.agents.observing.decorator import Declared

# Past this many objects the answer is no, which leaves the calls unknown.
_MOST_OBJECTS = 100_000
_LIBRARIES = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))


def reaches_a_tool(agent: Any) -> bool:
    tools = {id(function) for function in Declared.functions}
    queue, seen = deque([agent] if tools else []), {id(agent)}
    while queue and len(seen) < _MOST_OBJECTS:
        item = queue.popleft()
        if id(item) in tools:
            return True
        for held in _held_by(item):
            if id(held) not in seen:
                seen.add(id(held))
                queue.append(held)
    return False


def _held_by(item: Any) -> list[Any]:
    kind = type(item)
    if kind is FunctionType:
        own = [item.__closure__, item.__defaults__, item.__kwdefaults__]
        if item.__code__.co_filename.startswith(_LIBRARIES):
            return own
        names = set(_names(item.__code__))
        named = [space[name] for space in (item.__globals__, sys.modules) for name in names if name in space]
        # The list grows as it is read, so that `app.tools.refund` is followed to its end.
        for each in named:
            if type(each) is ModuleType:
                found = (vars(each)[name] for name in names if name in vars(each))
                named += [value for value in found if not any(value is known for known in named)]
        return own + named
    if issubclass(kind, type):
        file = getattr(sys.modules.get(item.__module__), "__file__", None)
        return [*vars(item).values(), *item.__bases__] if file and not file.startswith(_LIBRARIES) else []
    # A module or a frame leads to everything.
    return [] if issubclass(kind, ModuleType) or kind.__name__ == "frame" else gc.get_referents(item)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
