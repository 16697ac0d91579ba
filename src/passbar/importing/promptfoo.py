"""Converts a promptfoo suite. Each assertion ends up as a check in all its cases, or with a reason."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product
from typing import Any, NamedTuple

from passbar.cases.checks import scorers_for
from passbar.cases.schema import CaseSpec, Checks
from passbar.errors import UsageError
from passbar.importing import promptfoo_checks
from passbar.importing.promptfoo_checks import Check
from passbar.importing.promptfoo_files import Unconvertible, as_text, rendered, resolved
from passbar.importing.promptfoo_prompts import Prompt, prompts_of, sent
from passbar.importing.promptfoo_suite import Assertion, Suite, Test
from passbar.isolation.regexes import Regexes
from passbar.text import excerpt
from passbar.validation import convert

_INCOMPLETE_TAG = "incomplete"
_CONVERTED_OPTIONS = ("prefix", "suffix", "disableVarExpansion", "disableDefaultAsserts")
# In a list, these may be only white space.
_NEEDLES = ("contains", "notContains")
_TRANSFORMS = ("transform", "postprocess", "transformVars")


class Draft(NamedTuple):
    """A case, and a line for each assertion that it lacks."""

    data: dict[str, Any]
    lacks: list[str]


class Converter:
    def __init__(self, suite: Suite, title: str, input_var: str | None, regexes: Regexes) -> None:
        """`title` starts each case's name, which keeps names unique across suites."""
        self._suite = suite
        self._title = title
        self._input_var = input_var
        self._regexes = regexes
        self._regex_faults: dict[str, str | None] = {}
        self._names: dict[str, int] = {}

    def drafts(self) -> list[Draft]:
        suite, drafts = self._suite, list[Draft]()
        prompts = ([] if self._input_var else list(prompts_of(suite))) or [Prompt("", None)]
        if len(prompts) > 1:
            suite.note(f"there are {len(prompts)} prompts, so each test is a case for each of them")
        suite.check_size(len(prompts) * sum(math.prod(map(len, _choices(test))) for test in suite.tests))
        for number, test in enumerate(suite.tests, 1):
            for key in (key for key in test.options if key not in _CONVERTED_OPTIONS):
                suite.note(f"options.{key}: not converted")
            name = " ".join(test.name.split()) or f"test {number}"
            for values, prompt in product(product(*_choices(test)), prompts):
                if not test.prompts or prompt.template is None or _is_among(prompt.label, test.prompts):
                    drafts.append(self._draft(name, test, prompt, _variables(test, values)))
        for assertion in suite.assertions:
            if not (assertion.converted or assertion.reason):
                assertion.reason = "no converted test uses it"
        return drafts

    def _draft(self, name: str, test: Test, prompt: Prompt, variables: dict[str, Any]) -> Draft:
        case: dict[str, Any] = {"name": self._unique(f"{self._title}: {name}")}
        held_back = None
        try:
            case |= _validated(sent(self._suite, test, prompt, variables, self._input_var), CaseSpec)
        except Unconvertible as why:
            held_back = f"the test's input could not be made: {why}"
        expect: dict[str, Any] = {}
        lacks = []
        for assertion in test.assertions:
            try:
                for check in self._checks(assertion, test, variables):
                    promptfoo_checks.add(expect, check)
                assertion.converted, reason = True, held_back
            except Unconvertible as why:
                reason = str(why)
                lacks.append(f"{assertion.place}, {assertion.kind}: {reason}")
            assertion.reason = assertion.reason or reason
        tags = [
            f"{key}:{as_text(tag)}" for key, tag in test.metadata.items() if not isinstance(tag, dict | list)
        ]
        skip_reason = held_back or (None if expect else "nothing to check was converted from promptfoo")
        if skip_reason:
            self._suite.note("a case with no input or nothing to check has a skipReason, and does not run")
        rest = {
            "context": variables,
            "expect": {key: _alone(value) for key, value in expect.items()},
            "tags": [*tags, _INCOMPLETE_TAG] if lacks or held_back else tags,
            "skipReason": skip_reason,
        }
        return Draft(case | {key: value for key, value in rest.items() if value}, lacks)

    def _unique(self, name: str) -> str:
        wanted = name
        while name in self._names:
            self._names[wanted] += 1
            name = f"{wanted} ({self._names[wanted]})"
        self._names[name] = 1
        return name

    def _checks(self, assertion: Assertion, test: Test, variables: dict[str, Any]) -> Iterator[Check]:
        data = assertion.data
        if data.get("weight") == 0:
            raise Unconvertible("with a weight of 0 it never failed")
        if transform := next((key for key in _TRANSFORMS if key in data or key in test.options), None):
            raise Unconvertible(f"it depends on the code in {transform}; rewrite it as a `python` check")
        if advice := promptfoo_checks.ADVICE.get(assertion.kind.removeprefix("not-")):
            raise Unconvertible(advice)
        value = rendered(resolved(data.get("value"), self._suite.path.parent), variables)
        for check in promptfoo_checks.checks_for(assertion.kind, value, data.get("threshold")):
            if check.name == "judge":
                if any(key in data or key in test.options for key in ("rubricPrompt", "factuality")):
                    raise Unconvertible("it is graded by a rubricPrompt or factuality scores of its own")
                self._suite.note(
                    "model-graded assertions go to passbar's judge, whose verdicts may differ; set [judge]"
                )
            if check.name == "regex" and (fault := self._regex_fault(check.value)):
                raise Unconvertible(fault)
            _validated({check.name: [check.value] if check.name in _NEEDLES else check.value}, Checks)
            yield check

    def _regex_fault(self, pattern: str) -> str | None:
        if pattern not in self._regex_faults:
            self._regex_faults[pattern] = self._regexes.faults([pattern]).get(pattern)
        return self._regex_faults[pattern]


def _validated(data: dict[str, Any], kind: type[CaseSpec | Checks]) -> dict[str, Any]:
    """`data`, if the loader would take it."""
    try:
        spec = convert(data, kind)
        if isinstance(spec, Checks):
            scorers_for(spec)
    except UsageError as error:
        raise Unconvertible(excerpt(error.problems[0].message)) from None
    return data


def _choices(test: Test) -> list[list[Any]]:
    """A var that is a list of texts stands for a test with each."""
    expands = not test.options.get("disableVarExpansion")
    return [
        value if expands and isinstance(value, list) and value and isinstance(value[0], str) else [value]
        for value in test.variables.values()
    ]


def _variables(test: Test, values: tuple[Any, ...]) -> dict[str, Any]:
    given = dict(zip(test.variables, values, strict=True))
    variables = dict(given)
    for name, value in given.items():
        # One that cannot be filled in is refused where it is used.
        with suppress(Unconvertible):
            variables[name] = rendered(value, given)
    return variables


def _is_among(label: str, patterns: list[Any]) -> bool:
    return any(fnmatchcase(label, str(each)) or label.startswith(f"{each}:") for each in patterns)


def _alone(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 and value[0].strip() else value
