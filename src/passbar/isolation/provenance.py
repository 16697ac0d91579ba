"""Which of the project's files the agent's replies came from, so that old replies never pass for new."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any

from passbar.isolation import link
from passbar.jsondata import digest

# Other files that an agent reads are as likely to be its data, which changes as it works.
_PROMPT = re.compile(r"prompt|instruction|\.(j2|jinja2?|md)$", re.IGNORECASE)
_SAME_SECOND = 2


class Provenance:
    def __init__(self, root: Path) -> None:
        self._root = os.path.join(root, "")
        # Files that are imported but are not the agent's, such as a judge.
        self.foreign: set[str] = set()
        self._opened: list[str] = []
        self._told: set[str] = set()
        self._modules = 0
        # A hook cannot be taken out again, so it goes only into a process of our own.
        if link.is_supervised():
            sys.addaudithook(self._audit)

    def code_digest(self, agent: str) -> str:
        """Of the file behind `agent`, and the project's modules imported so far, but for the evals."""
        paths = {*self._own(_module_files()), self._root + agent.rpartition(":")[0]}
        return digest(b"".join(Path(path).read_bytes() for path in sorted(filter(os.path.isfile, paths))))

    def name(self, command: str | Iterable[str]) -> None:
        """Count in the files that a command line names: a script, or the `app` of `app:api`."""
        for word in command.split() if isinstance(command, str) else map(str, command):
            module = word.partition(":")[0].replace(".", os.sep) + ".py"
            self._opened += (os.path.join(self._root, name) for name in (word, module))

    def news(self) -> dict[str, str]:
        """The digest of each module imported, and each prompt read, since the last call."""
        if not self._opened and self._modules == len(sys.modules):
            return {}
        paths, self._opened = self._opened, []
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            paths += _module_files()
        fresh = set(self._own(paths)) - self._told
        self._told |= fresh
        digests = {path.removeprefix(self._root): _digest_of(path) for path in fresh}
        return {name: found for name, found in digests.items() if found and name.isprintable()}

    def changed(self, recorded: Mapping[str, str]) -> list[str]:
        return sorted(path for path, before in recorded.items() if _digest_of(self._root + path) != before)

    def drop_doubtful_bytecode(self) -> None:
        """Python tells an edit by a file's size and whole second, so it would miss a quick one."""
        for path in _module_files():
            if path.startswith(self._root) and path.endswith(".py") and "site-packages" not in path:
                with suppress(OSError, NotImplementedError):
                    cached = cache_from_source(path)
                    if os.path.getmtime(cached) - os.path.getmtime(path) < _SAME_SECOND:
                        os.unlink(cached)

    def _own(self, paths: Iterable[str]) -> list[str]:
        evals = os.path.join(self._root, "evals", "")
        inside = (path for path in paths if path.startswith(self._root) and path not in self.foreign)
        return [
            p for p in inside if not (p.startswith(evals) or p.endswith(".eval.py") or "site-packages" in p)
        ]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[1] == "r" and isinstance(arguments[0], str | os.PathLike):
            path = os.path.abspath(str(arguments[0]))
            if (
                path not in self._told
                and _PROMPT.search(path.removeprefix(self._root))
                and ".pyc" not in path
            ):
                self._opened.append(path)


def _module_files() -> list[str]:
    modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
    return [path for module in modules if isinstance(path := vars(module).get("__file__"), str)]


def _digest_of(path: str) -> str | None:
    with suppress(OSError, ValueError):
        return digest(Path(path).read_bytes()) if os.path.isfile(path) else None
    return None
