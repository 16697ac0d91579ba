"""JUnit XML, as GitLab and Jenkins read it. It describes the last run only."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from passbar.reports import wording
from passbar.reports.outcomes import conversation, explanation, is_blamed, outcome
from passbar.results import CaseResult, Results
from passbar.text import excerpt, inert

# JUnit has no word for a failure that is tolerated; like pytest's xfail, it is shown as skipped.
_ELEMENTS = {"fail": "failure", "error": "error", "tolerated": "skipped", "skipped": "skipped"}


def _explain(test: Element, tag: str, kind: str, lines: list[str], more: Sequence[str] = ()) -> None:
    # Jenkins shows the message and the text, GitLab only the text.
    detail = SubElement(test, tag, type=kind, message=inert(excerpt("; ".join(lines) or kind, 500)))
    detail.text = inert("\n".join([*lines, *more]))


def _case_test(case: CaseResult) -> Element:
    # Jenkins splits a class name into package and class at its last dot.
    path = PurePosixPath(case.file)
    classname = ".".join(part.replace(".", "_") for part in (*path.parent.parts, path.stem)) or "passbar"
    seconds = sum(trial.ms or 0 for trial in case.trials) / 1000
    test = Element("testcase", classname=inert(classname), name=inert(case.name), time=f"{seconds:.3f}")
    test.attrib |= {"file": inert(case.file), "line": str(case.line)}
    tone, word = outcome(case)
    if tone != "pass":
        _explain(
            test,
            _ELEMENTS[tone],
            word,
            explanation(case),
            ["", *conversation(case)] if is_blamed(case) else (),
        )
    return test


def _gate_test(results: Results) -> Element:
    test = Element("testcase", classname="passbar", name="gate", time="0")
    if not results.gate.passed:
        _explain(
            test,
            "failure",
            "gate",
            results.gate.reasons,
            [wording.summary_line(results), *results.gate.notes],
        )
    return test


def _totals(tests: list[Element]) -> dict[str, str]:
    counts = Counter(detail.tag for test in tests for detail in test)
    return {
        "tests": str(len(tests)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(float(test.attrib['time']) for test in tests):.3f}",
    }


def render(runs: Sequence[Results]) -> str:
    results = runs[-1]
    tests = [_case_test(case) for case in results.cases]
    # A red gate must show even when no case is to blame, and Jenkins aborts on an empty report.
    if not tests or results.stopped or not (results.gate.passed or any(map(is_blamed, results.cases))):
        tests.append(_gate_test(results))
    root = Element("testsuites", _totals(tests), name="passbar")
    suite = SubElement(root, "testsuite", root.attrib)
    properties = SubElement(suite, "properties")
    facts = [("run", results.run_id), *(("reason", reason) for reason in results.gate.reasons)]
    for name, value in [*facts, *(("note", note) for note in results.gate.notes)]:
        SubElement(properties, "property", name=name, value=inert(value))
    suite.extend(tests)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'
