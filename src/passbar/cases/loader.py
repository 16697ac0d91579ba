"""Loads cases strictly: every problem in every file is reported at once, and then nothing runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec import UNSET

from passbar import files
from passbar.cases import discovery
from passbar.cases.compile import Compiler, Eval, made_evals
from passbar.cases.json_files import Rows, misplaced
from passbar.cases.schema import CaseSpec, Checks
from passbar.config import Project
from passbar.errors import Problem, UsageError
from passbar.model import Case
from passbar.runtime import Runtime
from passbar.text import did_you_mean
from passbar.validation import convert


class Loader:
    def __init__(self, project: Project, runtime: Runtime) -> None:
        self._project = project
        self._runtime = runtime
        self._problems: list[Problem] = []
        self._seen_evals: set[int] = set()
        with project.config.blamed():
            always = convert(project.tables.always, Checks, "always") if project.tables.always else UNSET
            self._compiler = Compiler(runtime.importer, always, project.settings.threshold)

    def from_files(self, selectors: Sequence[str]) -> tuple[list[Case], list[Case]]:
        """All the cases and the selected ones, in file order."""
        root = self._project.root
        known = discovery.project_files(root)
        named = {selector: discovery.files_named_by(selector, root, known) for selector in selectors}
        paths = dict.fromkeys([*known, *(path for found in named.values() for path in found)])
        cases = self._validated(self._files(list(paths)))
        if selectors:
            by_name = {case.name: case for case in cases}
            chosen: set[str] = set()
            for selector, found in named.items():
                shown = set(map(self._runtime.importer.shown, found))
                inside = [case for case in cases if case.file in shown] if shown else []
                chosen.update(case.name for case in inside or discovery.matching(selector, cases, by_name))
            return cases, self._filtered([case for case in cases if case.name in chosen], cases)
        return cases, self._filtered(cases, cases)

    def from_objects(self, objects: Iterable[Eval | Mapping[str, Any]]) -> tuple[list[Case], list[Case]]:
        """Evals, and dicts shaped like a line of a case file."""
        cases = self._validated(list(self._rows(enumerate(objects, 1), "cases", "case")))
        return cases, self._filtered(cases, cases)

    def _filtered(self, cases: list[Case], everything: list[Case]) -> list[Case]:
        settings = self._project.settings
        if settings.tag:
            known = {tag for case in everything for tag in case.tags}
            for tag in (tag for tag in settings.tag if tag not in known):
                raise UsageError(f"no case has the tag {tag}", did_you_mean(tag, known), code="selector")
        cases = discovery.tagged(cases, settings.tag, settings.skip_tag)
        if not cases and everything:
            raise UsageError("no selected case is left by --tag and --skip-tag", code="no_cases")
        if not cases and not settings.allow_empty:
            hint = "`passbar init` writes a first one; --allow-empty accepts a project with none"
            raise UsageError(f"there are no cases in {self._project.root}", hint, code="no_cases")
        return cases

    def _files(self, paths: list[Path]) -> list[Case]:
        made: list[Eval] = []
        token = made_evals.set(made)
        try:
            cases = [case for path in paths for case in self._file(path)]
        finally:
            made_evals.reset(token)
        failed = {problem.file for problem in self._problems}
        shown = {str(path): self._runtime.importer.shown(path) for path in paths}
        for lost in (each for each in made if id(each) not in self._seen_evals and each.path in shown):
            if shown[lost.path] not in failed:
                message = (
                    f"the eval {lost.spec.name!r} is in no module-level name or list, so it would not run"
                )
                hint = "give it a name of its own, or a skip_reason"
                self._problems.append(Problem(message, hint, shown[lost.path], lost.line))
        return cases

    def _file(self, path: Path) -> list[Case]:
        shown = self._runtime.importer.shown(path)
        stem = shown.removeprefix(discovery.EVALS_FOLDER + "/").removesuffix(path.suffix)
        try:
            if path.suffix == ".py":
                return list(self._rows(self._evals_in(path), shown, stem))
            module, _, reader = discovery.READERS[path.suffix.lower()].partition(":")
            rows = getattr(import_module(module), reader)(files.read_text(path, shown))
            return list(self._rows(rows, shown, stem))
        except UsageError as error:
            self._problems += error.at(shown).problems
            return []

    def _evals_in(self, path: Path) -> Rows:
        found = list(_evals_among(list(vars(self._runtime.importer.file(path)).values())))
        if not found:
            hint = "assign define_eval(...) to a name; a helper's file name starts with _"
            raise UsageError("defines no eval", hint)
        for written in found:
            # One eval may have two names, stand in a list too, or be imported by another file.
            if id(written) not in self._seen_evals:
                self._seen_evals.add(id(written))
                yield written.line if written.path == str(path) else 1, written

    def _rows(self, rows: Iterable[tuple[int, Any]], file: str, stem: str) -> Iterator[Case]:
        previous = on_line = 0
        for line, data in rows:
            # A whole array may stand on one line.
            previous, on_line = line, on_line + 1 if line == previous else 1
            name = f"{stem}-{line}" if on_line == 1 else f"{stem}-{line}-{on_line}"
            try:
                if isinstance(data, Eval):
                    yield self._compiler.eval(data, name, file, line)
                elif isinstance(data, Problem):
                    raise UsageError.of([data])
                elif not isinstance(data, dict):
                    raise UsageError("a case must be an object", 'write {"input": "...", "expect": {...}}')
                else:
                    yield self._compiler.case(convert(data, CaseSpec), name, file, line)
            except UsageError as error:
                ours = misplaced(data)
                self._problems += (UsageError.of([ours]) if ours else error).at(file, line).problems

    def _validated(self, cases: list[Case]) -> list[Case]:
        first_with: dict[str, Case] = {}
        users: dict[str, list[Case]] = {}
        for case in cases:
            first = first_with.setdefault(case.name, case)
            if first is not case:
                message = f"duplicate name {case.name!r}, also at {first.file}:{first.line}"
                self._problems.append(Problem(message, "names are unique across files", case.file, case.line))
            for scorer in case.scorers:
                for pattern in scorer.patterns:
                    users.setdefault(pattern, []).append(case)
        for pattern, fault in self._runtime.regexes.faults(list(users)).items():
            hint = "it is JavaScript: write /pattern/flags, and (?<name>...) for a named group"
            self._problems += [Problem(fault, hint, case.file, case.line) for case in users[pattern]]
        if self._problems:
            problems = sorted(dict.fromkeys(self._problems), key=lambda p: (p.file or "", p.line or 0))
            raise UsageError.of(problems, "load")
        return cases


def _evals_among(values: Iterable[Any], depth: int = 3) -> Iterator[Eval]:
    for value in values:
        if isinstance(value, Eval):
            yield value
        elif depth and isinstance(value, list | tuple):
            yield from _evals_among(value, depth - 1)
