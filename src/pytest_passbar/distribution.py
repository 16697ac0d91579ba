"""Under xdist, sends every case to one worker, where one run holds the locks and makes one verdict."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest
from xdist import scheduler  # type: ignore[import-untyped]

from pytest_passbar.plugin import CLAIM, SUMMARY, Plugin

_BY_SCOPE = {
    "loadscope": scheduler.LoadScopeScheduling,
    "loadfile": scheduler.LoadFileScheduling,
    "loadgroup": scheduler.LoadGroupScheduling,
}


class Controller:
    def __init__(self, config: pytest.Config, plugin: Plugin) -> None:
        if config.getoption("dist") == "each":
            raise pytest.UsageError(
                "--dist each would run every passbar case on every worker; use --dist load"
            )
        self._plugin = plugin
        self._files = {
            Path(os.path.relpath(file, config.rootpath.resolve())).as_posix() for file in plugin.files
        }
        self._scratch = TemporaryDirectory(prefix="passbar-")
        config.add_cleanup(self._scratch.cleanup)

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[CLAIM] = os.path.join(self._scratch.name, "claimed")

    def pytest_testnodedown(self, node: Any) -> None:
        self._plugin.summary = getattr(node, "workeroutput", {}).get(SUMMARY) or self._plugin.summary

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        def is_case(node_id: str) -> bool:
            return node_id.partition("::")[0] in self._files

        class ByScope(_BY_SCOPE.get(config.getoption("dist"), object)):  # type: ignore[misc]
            def _split_scope(self, nodeid: str) -> Any:
                return "passbar" if is_case(nodeid) else super()._split_scope(nodeid)

        class ByLoad(scheduler.LoadScheduling):  # type: ignore[misc]
            def _send_tests(self, node: Any, num: int) -> None:
                """The cases are next to each other, so it is enough never to cut between two."""
                while 0 < num < len(self.pending) and all(
                    is_case(self.collection[index]) for index in self.pending[num - 1 : num + 1]
                ):
                    num += 1
                super()._send_tests(node, num)

        return (ByScope if config.getoption("dist") in _BY_SCOPE else ByLoad)(config, log)
