"""A promptfoo suite as a flat list of tests, with its defaults, scenarios and included files worked in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from glob import glob
from pathlib import Path
from typing import Any

from passbar import limits
from passbar.errors import UsageError
from passbar.importing.promptfoo_files import DATA_ENDINGS, FILE, Unconvertible, read_data, resolved
from passbar.text import excerpt

_MOST_CASES = 100_000
_SUITE_KEYS = {"prompts", "tests", "defaultTest", "scenarios", "assertionTemplates", "description", "$schema"}
_TEST_KEYS = {"description", "vars", "assert", "options", "metadata", "threshold", "prompts"}
_ADVICE = {
    "providers": "name the agent with --agent, or under [targets] in passbar.toml",
    "targets": "name the agent with --agent, or under [targets] in passbar.toml",
    "evaluateOptions": "concurrency, repeat and timeout are keys of passbar.toml",
    "outputPath": "use --out, --junit or --html",
    "extensions": "a target can have setup and teardown functions",
}


@dataclass(eq=False)
class Assertion:
    """One as it was written, however many cases it goes into."""

    place: str
    data: dict[str, Any]
    converted: bool = False
    # Why it is missing from a case.
    reason: str | None = None

    @property
    def kind(self) -> str:
        return excerpt(str(self.data.get("type")), 60)


@dataclass
class Test:
    name: str = ""
    variables: dict[str, Any] = field(default_factory=dict)
    assertions: list[Assertion] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    # Labels of the only prompts that it is run with.
    prompts: list[Any] = field(default_factory=list)

    def over(self, base: "Test") -> "Test":
        return Test(
            self.name or base.name,
            base.variables | self.variables,
            ([] if self.options.get("disableDefaultAsserts") else base.assertions) + self.assertions,
            base.options | self.options,
            base.metadata | self.metadata,
            self.prompts or base.prompts,
        )


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class Suite:
    def __init__(self, path: Path) -> None:
        """Raises UsageError."""
        self.path = path
        self.assertions: list[Assertion] = []
        # Where tests are named that could not be read, and why. Their assertions cannot be counted.
        self.unread: list[tuple[str, str]] = []
        self.notes: dict[str, None] = {}
        self._including = [path.resolve()]
        data = read_data(path)
        self.config: dict[str, Any] = {"tests": data} if isinstance(data, list) else data
        if not isinstance(self.config, dict) or not self.config.keys() & {
            "tests",
            "defaultTest",
            "scenarios",
        }:
            raise UsageError("has no promptfoo tests", "name a config, or a list of tests", file=str(path))
        for key in (key for key in self.config if key not in _SUITE_KEYS):
            self.note(f"{key}: not converted; {_ADVICE.get(key, 'passbar has no such key')}")
        self.tests = self._all_tests()

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def _all_tests(self) -> list[Test]:
        default = Test()
        for each in self._tests(self.config.get("defaultTest"), "defaultTest"):
            default = each.over(default)
        tests = list(self._tests(self.config.get("tests"), "tests"))
        for place, scenario in self._entries(self.config.get("scenarios"), "scenarios"):
            settings = list(self._tests(scenario.get("config"), f"{place}.config")) or [Test()]
            shared = list(self._tests(scenario.get("tests"), f"{place}.tests")) or [Test()]
            self.check_size(len(tests) + len(settings) * len(shared))
            tests += [test.over(setting) for setting in settings for test in shared]
        return [test.over(default) for test in tests or ([] if self.unread else [Test()])]

    def check_size(self, cases: int) -> None:
        if cases > _MOST_CASES:
            raise UsageError(
                f"makes more than the limit of {_MOST_CASES:,} cases", "split it", file=str(self.path)
            )

    def _entries(self, value: Any, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """The objects in `value`, and in the files that it names."""
        for index, entry in enumerate(listed(value)):
            here = f"{place}[{index}]" if isinstance(value, list) else place
            entry = self._referenced(entry, here)
            if isinstance(entry, dict) and "path" not in entry:
                yield here, entry
            elif isinstance(entry, str | dict):
                yield from self._included(entry if isinstance(entry, str) else str(entry["path"]), here)
            else:
                raise UsageError(f"{here} must be an object or a file's name", file=str(self.path))

    def _included(self, name: str, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
        folder, pattern = self.path.parent, name.removeprefix(FILE)
        if not pattern.lower().endswith(DATA_ENDINGS) or "://" in pattern or "\0" in pattern:
            self.unread.append((place, f"{excerpt(name)} is code or remote; save its tests as YAML or CSV"))
            return
        if not (matches := sorted(glob(pattern, root_dir=folder, recursive=True))):
            self.unread.append((place, f"{excerpt(name)} is not there"))
        for match in matches:
            path = folder / match
            if path.resolve() in self._including or len(self._including) > limits.NESTING:
                raise UsageError(f"{place} includes {match} inside itself", file=str(self.path))
            self._including.append(path.resolve())
            yield from self._entries(read_data(path), match)
            self._including.pop()

    def _referenced(self, entry: Any, place: str) -> Any:
        if not (isinstance(entry, dict) and "$ref" in entry):
            return entry
        reference, found = str(entry["$ref"]), self.config
        if not reference.startswith("#/"):
            return reference
        for step in reference[2:].split("/"):
            if not isinstance(found, dict) or step not in found:
                raise UsageError(f"{place}: $ref {reference} leads nowhere", file=str(self.path))
            found = found[step]
        return (
            found | {key: entry[key] for key in entry if key != "$ref"} if isinstance(found, dict) else found
        )

    def _tests(self, value: Any, place: str) -> Iterator[Test]:
        for count, (here, data) in enumerate(self._entries(value, place)):
            self.check_size(count)
            for key in (key for key in data if key not in _TEST_KEYS):
                self.note(f"a test's {key}: not converted")
            if "threshold" in data:
                self.note("a test's threshold and weights: not converted; every check must now pass")
            yield Test(
                str(data.get("description") or ""),
                self._variables(data.get("vars"), f"{here}.vars"),
                list(self._assertions(data.get("assert"), f"{here}.assert")),
                self._object(data.get("options"), f"{here}.options"),
                self._object(data.get("metadata"), f"{here}.metadata"),
                listed(data.get("prompts")),
            )

    def _object(self, value: Any, place: str) -> dict[str, Any]:
        if not isinstance(value, dict | None):
            raise UsageError(f"{place} must be an object", file=str(self.path))
        return value or {}

    def _variables(self, value: Any, place: str) -> dict[str, Any]:
        parts = [value] if isinstance(value, dict) else [part for _, part in self._entries(value, place)]
        variables = {name: item for part in parts for name, item in part.items()}
        for name, item in variables.items():
            try:
                variables[name] = resolved(item, self.path.parent)
            except Unconvertible as why:
                self.note(f"the var {name} keeps its file's name: {why}")
        return variables

    def _assertions(self, value: Any, place: str, depth: int = 0) -> Iterator[Assertion]:
        for here, data in self._entries(value, place):
            # Any other kind of set is not converted, as a whole.
            if data.get("type") == "assert-set" and data.get("weight") != 0 and not depth:
                if "threshold" in data:
                    self.note("an assert-set's threshold: not converted; each of its checks must now pass")
                yield from self._assertions(data.get("assert"), f"{here}.assert", depth + 1)
            else:
                self.assertions.append(Assertion(here, data))
                yield self.assertions[-1]
