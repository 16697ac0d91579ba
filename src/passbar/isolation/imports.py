"""Imports the user's files and `file.py:name` references, each file once."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from passbar.errors import UsageError
from passbar.isolation import link
from passbar.text import describe, did_you_mean, encodable


class ImportFailed(UsageError):
    """The file is there, but raised or exited while it was imported."""


class Importer:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._modules: dict[Path, ModuleType] = {}

    def reference(self, spec: str) -> Any:
        """The object named by `file.py:name` or `package.module:name`. Raises UsageError."""
        place, _, name = spec.rpartition(":")
        if not place or not all(part.isidentifier() for part in name.split(".")):
            raise UsageError(
                f"{spec} names no Python object",
                "write file.py:name or package.module:name; a URL starts with http://",
            )
        module = self._place(place)
        try:
            return reduce(getattr, name.split("."), module)
        except AttributeError:
            public = (known for known in vars(module) if not known.startswith("_"))
            raise UsageError(f"{place} has no {name}", did_you_mean(name, public)) from None

    def file_of(self, spec: str) -> str | None:
        return self._place(spec.rpartition(":")[0]).__file__

    def _place(self, place: str) -> ModuleType:
        return self.file(self._root / place) if place.endswith(".py") else self._module(place)

    def file(self, path: Path) -> ModuleType:
        if path not in self._modules:
            self._modules[path] = self._import_file(path.resolve())
        return self._modules[path]

    def shown(self, path: Path) -> str:
        near = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        return encodable(near.as_posix())

    def _import_file(self, path: Path) -> ModuleType:
        if not path.is_file():
            raise UsageError(f"there is no file {self.shown(path)}", f"paths start at {self._root}")
        base = path.parent
        while (base / "__init__.py").exists() and base != base.parent:
            base = base.parent
        # A file's neighbours come next after the root, as for a script; but no eval may hide a library.
        _search(self._root, 0)
        _search(base, len(sys.path) if "evals" in base.parts[len(self._root.parts) :] else 1)
        for module in list(sys.modules.values()):
            if isinstance(module, ModuleType) and vars(module).get("__file__") == str(path):
                return module
        names = [_dotted(path, folder) for folder in (self._root, base) if path.is_relative_to(folder)]
        with self._importing(self.shown(path), path):
            usable = [name for name in names if _leads_to(name, path)]
            module = importlib.import_module(usable[0]) if usable else _execute(path, names[-1])
        # However else the user's code names this file, it gets the same module.
        for name in usable:
            sys.modules.setdefault(name, module)
        return module

    def _module(self, name: str) -> ModuleType:
        _search(self._root, 0)
        with self._importing(name, None):
            try:
                return importlib.import_module(name)
            except ModuleNotFoundError as error:
                if not f"{name}.".startswith(f"{error.name}."):
                    raise
        raise UsageError(f"there is no module {name}", "for a file, write file.py:name")

    @contextmanager
    def _importing(self, shown: str, path: Path | None) -> Iterator[None]:
        if shown in link.unimportable:
            raise ImportFailed(
                f"cannot be imported: it {link.unimportable[shown]}", file=shown, code="import"
            )
        try:
            with link.importing(shown):
                yield
        except UsageError as error:
            raise ImportFailed.of(error.problems).at(shown, _line_in(error, path)) from None
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            message = f"cannot be imported: {describe(error)}"
            raise ImportFailed(message, file=shown, line=_line_in(error, path), code="import") from error


def _search(folder: Path, position: int) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(position, str(folder))


def _dotted(path: Path, folder: Path) -> str:
    parts = path.relative_to(folder).with_suffix("").parts
    return ".".join(part.replace(".", "_") for part in parts).removesuffix(".__init__")


def _leads_to(name: str, path: Path) -> bool:
    """Whether `import name` would load this very file, found without running any package."""
    top, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return False
    if spec is None or not rest:
        return spec is not None and spec.origin == str(path)
    stem = os.path.join(*rest)
    folders = spec.submodule_search_locations or ()
    return any(path in (Path(folder, stem + ".py"), Path(folder, stem, "__init__.py")) for folder in folders)


def _execute(path: Path, name: str) -> ModuleType:
    """Import a file that no `import` statement reaches, such as `refunds.eval.py`."""
    name += "_"
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise
    return module


def _line_in(error: BaseException, path: Path | None) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return error.lineno
    line, trace = None, error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == str(path):
            line = trace.tb_lineno
        trace = trace.tb_next
    return line
