"""`@passbar.tool`: a wrapper of the same kind and signature, which records calls during an eval."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from functools import wraps
from typing import Any
from weakref import WeakSet

from passbar.agents.observing.recording import Call, attribute, listeners

# What a framework passes to a tool beside the model's arguments.
_INJECTED = ("RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime")


class Declared:
    """The decorated functions of this process."""

    functions: "WeakSet[Callable[..., Any]]" = WeakSet()
    so_far = 0


def recorded(function: Any, name: str | None = None) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(recorded(function.__func__, name))
    if not inspect.isroutine(function):
        raise TypeError(
            f"@passbar.tool takes a function, not {type(function).__name__}; put it below other decorators"
        )
    wrapper = wraps(function)(_wrapper(function, name or function.__name__))
    Declared.functions.add(wrapper)
    Declared.so_far += 1
    return wrapper


def _wrapper(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    @contextmanager
    def watched(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[list[Any]]:
        """Gives a list to put the result in."""
        results: list[Any] = []
        recording = attribute(f"the tool {name}")
        if recording is None:
            yield results
            return
        call = recording.add(Call("decorator", name, _arguments(function, args, kwargs)))
        call.started = True
        try:
            yield results
        except GeneratorExit:
            call.finish()
            raise
        except BaseException as error:
            call.finish(error=error)
            raise
        call.finish(*results)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if not listeners:
            return function(*args, **kwargs)
        with watched(args, kwargs) as results:
            results.append(function(*args, **kwargs))
        return results[0]

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if not listeners:
            return await function(*args, **kwargs)
        with watched(args, kwargs) as results:
            results.append(await function(*args, **kwargs))
        return results[0]

    def generator(*args: Any, **kwargs: Any) -> Any:
        with watched(args, kwargs):
            return (yield from function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        with watched(args, kwargs):
            async with aclosing(function(*args, **kwargs)) as items:
                async for item in items:
                    yield item

    if inspect.iscoroutinefunction(function):
        return coroutine
    if inspect.isasyncgenfunction(function):
        return async_generator
    return generator if inspect.isgeneratorfunction(function) else plain


def _arguments(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        bound = inspect.signature(function).bind_partial(*args, **kwargs)
    except (TypeError, ValueError):
        return kwargs
    named: dict[str, Any] = {}
    for position, (name, value) in enumerate(bound.arguments.items()):
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif not (position == 0 and name in ("self", "cls")) and type(value).__name__ not in _INJECTED:
            named[name] = value
    return named
