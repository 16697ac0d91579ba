import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passbar.cases.json_files import read_json, read_jsonl
from passbar.cases.loader import Loader
from passbar.cases.schema import CaseSpec, Checks
from passbar.config import load_project
from passbar.errors import Problem, UsageError
from passbar.runtime import Runtime

GOOD = '{"input": "a", "expect": {"contains": "a"}}'
TWICE = b"""from passbar import *
e = define_eval("one", "hi", [contains("hi")])
e = define_eval("two", "hi", [contains("hi")])
"""
BAD_LINES = [
    (
        '{"input": "a", "expect": {"jsonSchema": {"requird": ["a"]}}}',
        "jsonSchema has an unknown keyword requird",
    ),
    (
        '{"input": "a", "expect": {"contain": "a"}}',
        "unknown check expect.contain\n  hint: did you mean contains",
    ),
    ('{"input": "a", "expects": {"contains": "a"}}', "unknown key expects"),
    ('{"input": [{"text": "a", "expect": {"regexp": "a"}}]}', "unknown check input[0].expect.regexp"),
    ('{"input": "a", "expect": {"contains": "a", "contains": "b"}}', 'repeated key "contains"'),
    ('{"input": "a", "expect": {"contains": ""}}', "expect.contains is empty"),
    ('{"input": "a", "expect": {"contains": []}}', "expect.contains is empty"),
    ('{"input": "a", "expect": {"contains": ["a", ""]}}', "expect.contains[1] is empty"),
    ('{"input": "a", "expect": {"contains": null}}', "expect.contains is empty"),
    ('{"input": " ", "expect": {"contains": "a"}}', "input is empty"),
    ('{"input": "a", "expect": {"contains": 42}}', "expect.contains must be text or a list, not 42"),
    ('{"input": "a", "expect": {"maxMs": true}}', "expect.maxMs must be a number"),
    ('{"input": "a", "expect": {"maxMs": NaN}}', "NaN is not a JSON value"),
    ('{"input": "a", "expect": {}}', "a group of checks is empty"),
    ('{"input": "a"}', "the case has nothing to check"),
    ('{"expect": {"contains": "a"}}', "input is missing"),
    ('{"input": "a", "expect": {"regex": "(a"}}', "regex (a does not compile"),
    ('{"input": "a", "expect": {"regex": "/a/x"}}', 'regex /a/x does not compile: bad flags "x"'),
    ('{"input": "a", "expect": {"regex": "/a/ii"}}', 'regex /a/ii does not compile: bad flags "ii"'),
    ('{"input": "a", "expect": {"regex": "%s"}}' % ("a|" * 100_000), "a regex is over the limit"),
    ('{"input": "a", "expect": {"jsonSchema": {"type": "strin"}}}', "jsonSchema is not a valid schema"),
    (
        '{"input": "a", "expect": {"jsonSchema": {"$ref": "http://127.0.0.1:9/s"}}}',
        "jsonSchema is not a valid",
    ),
    ('{"input": "a", "expect": {"python": "absent.py:check"}}', "there is no file absent.py"),
    ('{"input": "a", "expect": {"contains": "a"},}', "not valid JSON at column"),
    ('{"input": "a", "context": %s}' % ("[" * 10_000 + "]" * 10_000), "nested more than 100 levels deep"),
    ('{"input": "%s"}' % ("a" * 5_000_000), "the case is over the limit of 4 MB"),
    ('"just text"', "a case must be an object"),
    ('{"name": "cases-1", ' + GOOD[1:], "duplicate name 'cases-1', also at evals/cases.jsonl:1"),
]


def test_every_problem_is_reported_at_once_with_its_line(project):
    project.write(
        "evals/cases.jsonl", "\n".join([GOOD, "", "// a comment", *(line for line, _ in BAD_LINES)])
    )
    done = project.run("list")
    assert done.code == 2
    for number, (_, message) in enumerate(BAD_LINES, 4):
        assert f"evals/cases.jsonl:{number}: {message}" in done.err


def test_two_problems_on_one_line_are_both_reported(project):
    project.write("evals/a.jsonl", '{"input": "", "expect": {"contain": "a", "maxms": 1}}')
    assert project.run("list").err.count("evals/a.jsonl:1: ") == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", GOOD.encode("utf-16"), "evals/a.jsonl:1: is UTF-16, not UTF-8"),
        ("a.jsonl", GOOD.encode("utf-16-le"), "is UTF-16 or binary"),
        (
            "a.jsonl",
            f"{GOOD}\n{GOOD}".replace('"a"', '"é"', 3).encode("cp1252"),
            "a.jsonl:1: is in another enc",
        ),
        (
            "a.jsonl",
            json.dumps(json.loads(GOOD), indent=2).encode(),
            "a.jsonl:1: JSON is spread over several",
        ),
        ("a.jsonl", GOOD.replace('"input"', "“input”").encode(), "straight double quotes"),
        ("a.json", f'[\n{GOOD},\n{{"input": "a"}}\n]'.encode(), "a.json:3: the case has nothing to check"),
        ("a.json", f"[\n{GOOD}\n{GOOD}]".encode(), "a.json:3: not valid JSON"),
        ("a.json", GOOD.encode(), "is not an array of cases"),
        ("out.json", b'{"schemaVersion": 1, "cases": []}', "is a passbar results file, not cases"),
        ("out.jsonl", b'{"ok": true, "command": "eval", "data": {}}', "is a passbar results file, not cases"),
        ("a.py", TWICE, "evals/a.py:2: the eval 'one' is in no module-level name"),
        ("empty.py", b"x = 1", "evals/empty.py: defines no eval"),
        ("a.py", b"\nraise ValueError('oops')", "evals/a.py:2: cannot be imported: ValueError: oops"),
        ("a.py", b"import sys; sys.exit(0)", "evals/a.py:1: cannot be imported: called sys.exit(0)"),
        ("a.py", b"import os; os._exit(0)", "evals/a.py: cannot be imported: it ended the process"),
        ("a.py", b"\n\ndef (", "evals/a.py:3: cannot be imported: SyntaxError"),
        (
            "a.py",
            b"from passbar import *\ne = define_eval('a', 'hi')",
            "a.py:2: the case has nothing to check",
        ),
        (
            "a.py",
            b"from passbar import *\ne = define_eval('a', 'hi', [contains([])])",
            "a.py:2: contains is empty",
        ),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(project, name, content, message):
    project.write(f"evals/{name}", content)
    done = project.run("list")
    assert done.code == 2 and message in done.err


def test_a_file_as_people_save_it_gives_the_same_result_as_a_clean_one(project):
    project.agent()
    text = "café\u2028{{x}} ${HOME}"
    case = {"name": "a", "input": text, "expect": {"equals": unicodedata.normalize("NFD", text)}}
    line = json.dumps(case, ensure_ascii=False)
    project.write("evals/a.jsonl", f"\ufeff{line}\r\n\r\n".encode())
    project.write("evals/b.json", ("\ufeff[\r\n" + line.replace('"a"', '"b"') + "\r\n]\r\n").encode())
    done = project.eval()
    assert done.statuses == {"a": "pass", "b": "pass"}
    assert done.trial("a")["turns"][0]["input"] == text


def test_default_names_and_where_cases_are_found(project):
    written = "from passbar import *\ne = define_eval(%r, 'hi', [contains('hi')])\n"
    project.write("evals/deep/build/a.jsonl", f"\n\n{GOOD}".encode())
    project.write("evals/top.py", written % "top")
    project.write("app/b.eval.py", written % "beside the code")
    project.write("tool-env/pyvenv.cfg", "")
    for ignored in (
        "evals/deep/x.py",
        "evals/_x.py",
        ".hidden/x.eval.py",
        "node_modules/x.eval.py",
        "tool-env/x.eval.py",
    ):
        project.write(ignored, "raise SystemExit")
    found = [(case["name"], case["line"]) for case in project.run("list", "--json").data["cases"]]
    assert found == [("top", 2), ("deep/build/a-3", 3), ("beside the code", 2)]


KEYS = st.sampled_from(
    [*CaseSpec.__struct_encode_fields__, *Checks.__struct_encode_fields__, "text", "calls", "x"]
)
DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.lists(DATA, max_size=4), st.sampled_from([None, 0, 2]))
def test_both_readers_give_back_what_was_written_at_its_line(items, indent):
    lines = "\n".join(json.dumps(item, ensure_ascii=False) for item in items)
    assert list(read_jsonl(lines)) == list(enumerate(items, 1))
    assert [data for _, data in read_json(json.dumps(items, indent=indent))] == items


@settings(max_examples=300)
@given(st.text('[]{}",:\\ \n/uda1é', max_size=24))
def test_the_array_reader_accepts_only_json(text):
    rows = [data for _, data in read_json(text)]
    assert all(isinstance(line, int) for line, _ in read_jsonl(text))
    if not any(isinstance(data, Problem) for data in rows):
        assert len(json.loads(text)) == len(rows)


def test_any_json_is_a_case_or_a_usage_error(tmp_path):
    project = load_project({}, tmp_path)
    runtime = Runtime(tmp_path, project.settings)

    @settings(max_examples=300)
    @given(st.dictionaries(KEYS, DATA, max_size=2), st.dictionaries(KEYS, DATA, min_size=1, max_size=2))
    def load(keys, checks):
        try:
            _, [case] = Loader(project, runtime).from_objects([{"input": "a", "expect": checks} | keys])
        except UsageError as error:
            assert all(problem.file and problem.line for problem in error.problems)
        else:
            assert case.scorers or case.skip_reason

    load()
    runtime.release()


def test_unnamed_cases_on_one_line_get_names_of_their_own(project):
    project.write("evals/k.json", f"[{GOOD}, {GOOD}]")
    assert [case["name"] for case in project.run("list", "--json").data["cases"]] == ["k-1", "k-1-2"]
