import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.case_data import cases, read, refusal

from passbar import limits


def one(text):
    (case,) = read(".yaml", text)
    return case


@pytest.mark.parametrize(
    "word", ["no", "Off", "9:30", "1.10", "007", "0x1F", "1e3", "true", "null", "2024-01-02", ".inf", "1_000"]
)
def test_a_word_stays_as_typed_where_text_is_wanted(word):
    case = one(f"- name: {word}\n  input: {word}\n  tags: [{word}]\n  expect:\n    equals: {word}\n")
    assert case == {"name": word, "input": word, "tags": [word], "expect": {"equals": word}}


def test_numbers_flags_and_nothing_follow_the_type_of_their_place():
    case = one("""
        - input: 12
          critical: yes
          skipReason: null
          expect:
            maxMs: 1500.50
            maxTokens: 200
            toolCalls: {ordered: no, calls: [{name: 404, ok: True, args: {id: 404}}]}
    """)
    calls = {"ordered": False, "calls": [{"name": "404", "ok": True, "args": {"id": 404}}]}
    expect = {"maxMs": 1500.5, "maxTokens": 200, "toolCalls": calls}
    assert case == {"input": "12", "critical": True, "skipReason": None, "expect": expect}


@pytest.mark.parametrize(
    ("word", "value"),
    [
        *((text, text) for text in ("no", "on", "9:30", "007", "+4915", "2024-01-02", "1.2.3", "0x1F")),
        *{"7": 7, "-2.5": -2.5, "1.0": 1.0, "0.00001": 1e-5, "1e-3": 0.001, "True": True}.items(),
        *{"null": None, "~": None, "": None, '"7"': "7", "'1.10'": "1.10", "!!str 7": "7"}.items(),
    ],
)
def test_free_form_places_hold_json_values_and_otherwise_text(word, value):
    found = one(f"- input: a\n  context:\n    deep:\n      - key: {word}\n")["context"]["deep"][0]["key"]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize("word", ["1.10", "19.90", "12e3", "0.12345678901234567890123", "1e+999"])
def test_in_a_context_a_word_that_a_number_would_alter_stays_as_typed(word):
    assert one(f"- input: a\n  context:\n    v: {word}")["context"] == {"v": word}


def test_such_a_word_in_arguments_matches_the_number_or_the_text_as_typed(project):
    project.agent("""
        import json
        def reply(text):
            return {"text": "", "tool_calls": [{"name": "pay", "arguments": {"sum": json.loads(text)}}]}
    """)
    sums = {"number": "19.9", "text": '"19.90"', "other text": '"19.9"', "other number": "19.09"}
    expect = "{toolCalls: [{name: pay, args: {sum: 19.90}}]}"
    project.write(
        "evals/pay.yaml",
        "".join(f"- {{name: {k}, input: '{v}', expect: {expect}}}\n" for k, v in sums.items()),
    )
    assert list(project.eval().statuses.values()) == ["pass", "pass", "fail", "fail"]


def test_operators_and_schema_keywords_say_which_it_is():
    expect = one("""
        - input: a
          expect:
            toolCalls: [{name: pay, args: {a: {$approx: [19.90, 0.10]}, b: {$regex: 1.10}}}]
            jsonSchema: {properties: {price: {minimum: 0.50}}}
    """)["expect"]
    assert expect["toolCalls"][0]["args"] == {"a": {"$approx": [19.9, 0.1]}, "b": {"$regex": "1.10"}}
    assert expect["jsonSchema"] == {"properties": {"price": {"minimum": 0.5}}}


def test_the_line_break_that_ends_a_block_is_not_looked_for():
    case = one(
        "- input: |\n    a\n  expect:\n    notContains: >\n      I am\n      sorry\n"
        "    regex:\n    - |\n      /a/i\n"
    )
    assert case == {"input": "a\n", "expect": {"notContains": "I am sorry", "regex": ["/a/i"]}}


def test_anchors_and_merges_are_typed_where_they_land():
    first, second = read(
        ".yaml",
        """
        - input: &n 7
          expect: &checks {contains: a, maxTokens: *n}
        - input: b
          expect: {contains: b, <<: *checks}
        """,
    )
    assert first == {"input": "7", "expect": {"contains": "a", "maxTokens": 7}}
    assert second["expect"] == {"contains": "b", "maxTokens": 7}


BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
CHAIN = "- &a0 x\n" + "".join(f"- &a{n + 1} {'[' * 40}*a{n}{']' * 40}\n" for n in range(50))
REFUSED = {
    "f:2: repeated key": "- input: a\n  input: b",
    "f:3: a second YAML document": "- input: a\n---\n- input: b",
    "aliases repeat more than": BOMB,
    "nested more than 100 levels": "[" * 1_000_000,
    "f:4: nested more than 100": CHAIN,
    "names no finished &anchor": "- &self {input: *self}",
    "tag !!python/name:len is not read": "- input: !!python/name:len ''",
    'f:2: YAML would drop "#42"': "- name: é😀é\n  input: Where is order #42 now?",
    "a key must be text": "- input: {{question}}",
    "indent with spaces": "- input: a\n\texpect: b",
    "holds a colon and a space": "- input: Note: this",
    "backslash is special": '- input: "\\d"',
    "f:1: not valid YAML: found unexpected end": '- input: "open\n- input: b\n',
    "f:2: not valid YAML: control character U+001B": "- input: é\n- input: \x1b[0m",
    "no-break space": "- input: a\n  expect:\xa0b\n  tags: c",
    "is not a list of cases": "cases:\n  - input: a",
    "passbar import promptfoo": "prompts: [a]\ntests: []",
    "expect.contains is empty": "- input: a\n  expect:\n    contains:",
    "5.000 means different numbers": "- {input: a, expect: {maxMs: 5.000}}",
    "1.10 could be text or a number": "- {input: a, expect: {jsonSchema: {enum: [1.10]}}}",
    '"false" as a skipReason would skip': "- {input: a, skipReason: false}",
    "critical must be true or false": "- {input: a, critical: maybe}",
    "<< merges only objects": "- {<<: a}",
    "over the limit of 4 MB": "- input: " + "x" * limits.CASE_BYTES,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    assert message in refusal(".yaml", REFUSED[message])


def test_comments_and_document_marks_are_not_cases():
    assert read(".yaml", "# none yet\n") == []
    assert read(".yml", "---\n- input: a # why\n---\n") == [{"input": "a"}]


@given(st.lists(cases, max_size=3), st.sampled_from([False, None, True, "json"]))
def test_what_a_yaml_library_writes_is_read_back(written, style):
    text = json.dumps(written, ensure_ascii=False)
    if style != "json":
        text = yaml.safe_dump(written, default_flow_style=style, allow_unicode=True)
    assert read(".yaml", text) == written


def test_a_yaml_suite_runs_and_reports_every_problem_with_its_line(project):
    project.agent()
    project.write(
        "evals/opening.yaml",
        b"\xef\xbb\xbf# Hours\r\n- input: 9:30\r\n  expect: {equals: 9:30}\r\n\r\n"
        b"- input: 1.1\r\n  expect: {equals: 1.10}\r\n",
    )
    assert project.eval().statuses == {"opening-2": "pass", "opening-5": "fail"}
    project.write("evals/bad.yml", "- input: a\n  expect: {contain: a}\n- input: b\n")
    done = project.run("list")
    assert done.code == 2
    assert "evals/bad.yml:1: unknown check expect.contain" in done.err
    assert "evals/bad.yml:3: the case has nothing to check" in done.err
