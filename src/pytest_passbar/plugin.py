"""The hooks that `--passbar` turns on."""

import os
import shlex
from collections import defaultdict
from collections.abc import Generator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pytest

from passbar.cases import discovery
from passbar.cli import options
from passbar.cli.main import parser_for
from passbar.config import Project, load_project
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.model import Case
from passbar.text import inert, listing
from pytest_passbar.batch import Batch
from pytest_passbar.nodes import VERDICTS, CaseFile, CaseItem
from pytest_passbar.verdicts import Verdicts

# What xdist's controller and workers tell each other.
CLAIM, SUMMARY = "passbar_claim", "passbar_summary"


def register(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "passbar: a passbar case")
    try:
        plugin = Plugin(config, load_project(_flags(config.getoption("passbar_flags"))))
        plugin.check_paths()
    except UsageError as error:
        raise pytest.UsageError(inert(str(error))) from None
    config.pluginmanager.register(plugin)
    if config.getoption("dist", "no") != "no" and not hasattr(config, "workerinput"):
        from pytest_passbar.distribution import Controller

        config.pluginmanager.register(Controller(config, plugin))


def _flags(text: str) -> dict[str, Any]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--passbar-flags: {error}") from None
    if not {"-h", "--help"}.isdisjoint(words):
        raise UsageError("--passbar-flags cannot hold --help", "`passbar eval --help` lists the flags")
    arguments = parser_for("eval").parse_args(words)
    flags = options.settings_in(arguments)
    if others := [name for name, value in vars(arguments).items() if value and name not in {*flags, "local"}]:
        shown = "a selector" if others[0] == "selectors" else f"--{others[0].replace('_', '-')}"
        raise UsageError(
            f"--passbar-flags cannot hold {shown}", "use pytest's paths, -k, --lf or --collect-only"
        )
    return flags


def _real(path: Path) -> Path:
    """pytest keeps the links in a path, while the project's root has none."""
    return Path(os.path.realpath(path.parent), path.name)


class Plugin:
    def __init__(self, config: pytest.Config, project: Project) -> None:
        self._config = config
        self._root = project.root
        self._session = Session(project, "pytest")
        self._verdicts = config.stash[VERDICTS] = Verdicts(self._session, self._start)
        self.files = discovery.project_files(project.root)
        self._folders = {folder for file in self.files for folder in file.parents}
        self._cases: dict[Path, list[Case]] = {_real(file): [] for file in self.files}
        self._items: list[CaseItem] = []
        self.summary = ["no verdict: no case was selected, or the run did not end"]

    def check_paths(self) -> None:
        """`pytest --passbar tests` would be green with no case run. In `addopts`, the flag asks for less."""
        config = self._config
        if (
            "--passbar" in config.invocation_params.args
            and config.args_source is not pytest.Config.ArgsSource.TESTPATHS
            and not self._is_asked_for(self._root / discovery.EVALS_FOLDER, *self.files)
        ):
            hint = f"name {discovery.EVALS_FOLDER} too, or run pytest in the folder that has it"
            raise UsageError(f"--passbar: no case of {self._root} is under {listing(config.args)}", hint)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        config, evals = self._config, self._root / discovery.EVALS_FOLDER
        if config.pluginmanager.has_plugin("dsession"):
            return (yield)
        if config.args_source is pytest.Config.ArgsSource.TESTPATHS:
            # `testpaths` names the ordinary tests, and would leave the cases out unnoticed.
            places = dict.fromkeys(evals if file.is_relative_to(evals) else file for file in self.files)
            config.args += [str(place) for place in places if not self._is_asked_for(place)]
        if config.args_source is not pytest.Config.ArgsSource.ARGS or self._is_asked_for(evals, *self.files):
            self._load()
        return (yield)

    def _is_asked_for(self, *paths: Path) -> bool:
        named = {Path(argument.partition("::")[0]).resolve() for argument in self._config.args}
        return any(not named.isdisjoint((path.resolve(), *path.parents)) for path in paths)

    def _load(self) -> None:
        """As in `passbar eval`, a problem in any file keeps every case from running."""
        try:
            self._session.load()
        except UsageError as error:
            by_file = defaultdict(list)
            for problem in error.problems:
                by_file[problem.file or discovery.EVALS_FOLDER].append(str(problem))
            for file, problems in by_file.items():
                report = pytest.CollectReport(inert(file), "failed", inert("\n".join(problems)), [])
                self._config.hook.pytest_collectreport(report=report)
        lists = {self._session.runtime.importer.shown(file): self._cases[_real(file)] for file in self.files}
        for case in self._session.cases:
            lists[case.file].append(case)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A folder of cases may be named `build`."""
        patterns = self._config.getini("norecursedirs")
        if collection_path in self._folders and any(fnmatch(collection_path.name, each) for each in patterns):
            return False
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        others = yield
        if (cases := self._cases.get(_real(file_path))) is None:
            return others
        # Alone, or pytest would import a file of Python evals a second time.
        file = CaseFile.from_parent(parent, path=file_path)
        file.cases = cases
        return [file]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """The cases come together, so that no other test patches anything while they run."""
        yield
        self._items = [item for item in items if isinstance(item, CaseItem)]
        if self._items:
            first = items.index(self._items[0])
            items[first:] = [
                *self._items,
                *(item for item in items[first:] if not isinstance(item, CaseItem)),
            ]

    def _start(self) -> Batch:
        if claim := getattr(self._config, "workerinput", {}).get(CLAIM):
            try:
                os.makedirs(claim)
            except FileExistsError:
                hint = "`passbar eval` survives a crash, and finds the case that caused it"
                raise UsageError("another worker began the cases, and they are not run twice", hint) from None
        names = {item.case.name for item in self._items if not item.get_closest_marker("skip")}
        most = self._config.getoption("maxfail") if self._verdicts.gates else None
        return Batch(self._session, names, most or None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call" and isinstance(item, CaseItem):
            item.amend(report)
            self._verdicts.has_failed |= report.failed
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        if isinstance(item, CaseItem) and not isinstance(nextitem, CaseItem):
            if item is not self._items[-1]:
                self._verdicts.stop()
            self._verdicts.conclude()

    def pytest_sessionfinish(self) -> None:
        self._verdicts.stop()
        self._session.runtime.release()
        self.summary = self._verdicts.summary or self.summary
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[SUMMARY] = self._verdicts.summary

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._config.getoption("collectonly"):
            terminalreporter.section("passbar")
            terminalreporter.line("\n".join(self.summary))
