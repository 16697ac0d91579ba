"""A digest of a scorer's or `run` function's code, with the helpers and constants that it uses.

Constants count by the statements that set them and not by their values, which may hold a path, a
key or state. Imports are followed into the evals' helpers only: the agent is what is being tested.
"""

import ast
import dataclasses
import datetime
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import msgspec

from passbar import limits
from passbar.cases.syntax import Syntax, dotted_names, meaning
from passbar.jsondata import digest


class Sources:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, Syntax] = {}
        self._digests: dict[ast.AST, str] = {}
        # Each value is kept beside its digest, so that its id is not reused.
        self._values: dict[tuple[int, str | None], tuple[str, Any]] = {}
        self._cuts = 0

    def describe(self, value: Any) -> str:
        """What stands for a function, or another object that JSON has no form for, in a fingerprint."""
        return self._once(value, _home(value), ())

    def _once(self, value: Any, home: str | None, parents: tuple[int, ...]) -> str:
        """Thousands of evals may share a scorer, or a table in their closures."""
        if known := self._values.get((id(value), home)):
            return known[0]
        if id(value) in parents or len(parents) > limits.NESTING:
            self._cuts += 1
            return ""
        cuts = self._cuts
        described = digest(ascii(self._value(value, home, parents)).encode())
        # What was cut short depends on where it was reached from.
        if cuts == self._cuts:
            self._values[id(value), home] = described, value
        return described

    def _value(self, value: Any, home: str | None, parents: tuple[int, ...]) -> Any:
        """`home` is the file of the function described, whose code counts wherever the file is."""
        inner = partial(self._once, home=home, parents=(*parents, id(value)))
        match value:
            case Enum():
                return [value.name, inner(value.value)]
            case PurePath():
                return value.name
            case str():
                return value.replace(str(self._root), "")
            case None | bytes() | Number() | range() | datetime.date() | datetime.timedelta():
                return str(value)
            case re.Pattern():
                return [value.pattern, int(value.flags)]
            case dict():
                return sorted(ascii([inner(key), inner(item)]) for key, item in value.items())
            case set() | frozenset():
                return sorted(ascii(inner(item)) for item in value)
            case list() | tuple():
                return [inner(item) for item in value]
            case partial():
                return inner((value.func, value.args, value.keywords))
            case MethodType():
                return inner((value.__func__, value.__self__))
            case msgspec.Struct():
                return [type(value).__name__, inner(msgspec.structs.asdict(value))]
            case FunctionType() if self._counts(value.__code__.co_filename, home):
                given = (value.__defaults__, value.__kwdefaults__, _closure(value))
                return [self._function(value.__code__), inner(given)]
        if wrapped := _attributes(value).get("__wrapped__"):
            return inner(wrapped)
        kind = value if isinstance(value, type) else type(value)
        file = _file_of(kind)
        if file and self._counts(file, home) and (node := self._syntax(file).classes.get(kind.__name__)):
            return [self._code(node, file), value is not kind and inner(_attributes(value))]
        if _is_record(value, file):
            return [kind.__name__, inner(_attributes(value))]
        return value.__name__ if callable(value) and hasattr(value, "__name__") else kind.__name__

    def _counts(self, file: str, home: str | None) -> bool:
        return file == home or self._is_helper(Path(file))

    def _is_helper(self, path: Path) -> bool:
        if not path.is_relative_to(self._root) or _is_library(str(path)):
            return False
        private = path.name.startswith("_") and not path.name.startswith("__")
        return private or path.name.endswith(".eval.py") or path.is_relative_to(self._root / "evals")

    def _syntax(self, file: str) -> Syntax:
        if file not in self._files:
            linecache.checkcache(file)
            try:
                self._files[file] = Syntax("".join(linecache.getlines(file)))
            except SyntaxError:
                # A helper that is imported only inside a function: that trial will say what is wrong.
                self._files[file] = Syntax("")
        return self._files[file]

    def _function(self, code: CodeType) -> Any:
        node = self._syntax(code.co_filename).function(code)
        return self._code(node, code.co_filename, code.co_freevars) if node else _compiled(code)

    def _code(self, node: ast.AST, file: str, enclosed: tuple[str, ...] = ()) -> str:
        """A digest of `node` and of every statement that it depends on."""
        if node not in self._digests:
            reached = {node}
            pending = [use for use in self._uses(node, file) if use[1].partition(".")[0] not in enclosed]
            asked = set()
            while pending:
                if (use := pending.pop()) in asked:
                    continue
                asked.add(use)
                place, name = use
                bindings = self._syntax(place).bindings
                for statement in bindings.get(name.partition(".")[0]) or bindings.get("*", []):
                    if isinstance(statement, ast.Import | ast.ImportFrom):
                        pending += self._imported(statement, place, name)
                    elif statement not in reached:
                        reached.add(statement)
                        pending += self._uses(statement, place)
            said = [ascii(meaning(node)), *sorted(ascii(meaning(each)) for each in reached - {node})]
            self._digests[node] = digest("\n".join(said).encode())
        return self._digests[node]

    def _uses(self, node: ast.AST, file: str) -> Iterator[tuple[str, str]]:
        """The dotted names that `node` needs, each with the file to look in."""
        imports = [part for part in ast.walk(node) if isinstance(part, ast.Import | ast.ImportFrom)]
        for name in dotted_names(node):
            yield file, name
            for statement in imports:
                yield from self._imported(statement, file, name)

    def _imported(
        self, statement: ast.Import | ast.ImportFrom, file: str, name: str
    ) -> Iterator[tuple[str, str]]:
        """The helper file that `statement` takes the dotted `name` from, and its name there."""
        first, *rest = name.split(".")
        package = (getattr(statement, "module", None) or "").split(".")
        folders = [folder for folder in Path(file).parents if folder.is_relative_to(self._root)]
        for alias in statement.names:
            if alias.asname == first:
                parts = [*package, *alias.name.split("."), *rest]
            elif not alias.asname and alias.name.partition(".")[0] in (first, "*"):
                parts = [*package, first, *rest]
            else:
                continue
            for folder in folders:
                for split in range(1, len(parts)):
                    stem = folder.joinpath(*parts[:split])
                    for path in Path(f"{stem}.py"), stem / "__init__.py":
                        if path.is_file() and self._is_helper(path):
                            yield str(path), ".".join(parts[split:])


def _home(value: Any) -> str | None:
    """The file that defines a callable, unless it is a library's."""
    if not callable(value):
        return None
    inside = value.func if isinstance(value, partial) else _attributes(value).get("__wrapped__")
    if inside := value.__func__ if isinstance(value, MethodType) else inside:
        return _home(inside)
    kind = value if isinstance(value, type) else type(value)
    file = value.__code__.co_filename if isinstance(value, FunctionType) else _file_of(kind)
    return None if file is None or _is_library(file) else file


@cache
def _is_library(file: str) -> bool:
    standard = file.startswith(("<frozen", os.path.join(sysconfig.get_path("stdlib"), "")))
    return standard or "site-packages" in file or "dist-packages" in file


def _file_of(kind: type) -> str | None:
    return getattr(sys.modules.get(kind.__module__), "__file__", None)


def _attributes(value: Any) -> dict[str, Any]:
    if hasattr(value, "__dict__"):
        return dict(vars(value))
    return {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}


def _is_record(value: Any, file: str | None) -> bool:
    """Plain data of the project's own, such as an expected order. What has methods may be the agent."""
    kind = type(value)
    if not (dataclasses.is_dataclass(kind) or hasattr(kind, "model_fields")):
        return kind is SimpleNamespace
    methods = (name for name, each in vars(kind).items() if isinstance(each, FunctionType))
    return not (callable(value) or _is_library(file or "") or any(name[0] != "_" for name in methods))


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A variable that has not been given a value yet.
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def _compiled(code: CodeType) -> Any:
    """For a function with no source, such as one typed at a prompt. This differs between Pythons."""
    constants = [_compiled(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]
