import json
import random
import re
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

import pytest
import regress
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.case_data import read, texts

from passbar.errors import UsageError
from passbar.importing.output import import_promptfoo
from passbar.importing.promptfoo_checks import checks_for


def imported(project, *arguments):
    done = project.run("import", "promptfoo", *arguments, "--json")
    assert done.code == 0, done
    (suite,) = done.data["suites"]
    assert project.run("list").code == 0
    return suite, read(".yaml", project.read(suite["file"]))


# An assertion, a reply that promptfoo passes, and one that it fails.
MEANINGS = [
    ("contains", "Paris (FR)", "in Paris (FR)", "in paris (fr)"),
    ("contains", 1.0, "1", "2"),
    ("icontains", "Paris", "PARIS", "Rome"),
    ("not-contains", "Error", "no error", "ok\nError"),
    ("not-icontains", "Error", "fine", "ERROR"),
    ("contains-all", ["A", "b"], "b A", "b a"),
    ("contains-any", 'A, "b, C"', "b, C", "a b"),
    ("icontains-any", ["A", "b"], "a", "c"),
    ("not-icontains-all", ["A", "b"], "a", "B\na"),
    ("not-contains-any", ["A", "b"], "a", "xb"),
    ("equals", "a.b/c", "a.b/c", "A.b/c"),
    ("equals", "yes", "yes", "yes\n"),
    ("not-equals", "yes", "yes!", "yes"),
    ("equals", {"a": [1]}, '{"a":[1]}', '{"a":[1],"b":2}'),
    ("starts-with", "Dear", "Dear you", "x\nDear"),
    ("regex", "/api/i", "GET /api/i", "API"),
    ("not-regex", r"^a|(\d)\1", "ba 12", "x\n11"),
    ("is-json", None, "[1]", "[1"),
    ("is-json", {"required": ["a"]}, '{"a":1}', "{}"),
]


def test_converted_checks_pass_and_fail_as_promptfoo_does(project):
    tests = [
        {"vars": {"reply": replies}, "assert": [{"type": kind, "value": value}]}
        for kind, value, *replies in MEANINGS
    ]
    project.write("suite.json", json.dumps({"prompts": ["{{ reply }}"], "tests": tests}))
    suite, _ = imported(project, "suite.json")
    assert suite["converted"] == len(MEANINGS)
    project.agent()
    assert list(project.eval().statuses.values()) == ["pass", "fail"] * len(MEANINGS)


@given(
    st.text("aA.*\\/[(\n$é-", min_size=1, max_size=3), st.text("aA.*\\/[(\n$é-", max_size=6), st.booleans()
)
def test_a_text_turned_into_a_regex_means_the_same(needle, reply, negated):
    needle += "a"
    meanings = {
        "contains": needle in reply,
        "equals": needle == reply,
        "starts-with": reply.startswith(needle),
    }
    for kind, holds in meanings.items():
        ((_, literal),) = checks_for("not-" * negated + kind, needle, None)
        assert (regress.Regex(literal[1:-1]).find(reply) is not None) == (holds != negated)


def test_what_is_not_converted_is_listed_and_marked(project):
    project.write(
        "promptfooconfig.yaml",
        """
        prompts: ["Say {{word}}"]
        providers: [openai:some-model]
        tests:
          - description: partly
            vars: {word: hi}
            threshold: 0.5
            assert:
              - {type: icontains, value: "{{word}}"}
              - {type: javascript, value: output.length > 1}
              - {type: contains, value: x, transform: output.trim()}
              - {type: contains, value: "{{ word | upper }}"}
              - {type: regex, value: "("}
              - {type: is-json, value: {type: nonsense}}
              - {type: latency}
              - {type: contains, value: x, weight: 0}
              - {type: contains, value: "{{env.KEY}}"}
          - vars: {word: hi}
            assert: [{type: similar, value: hello}]
          - assert: [{type: icontains, value: hi}]
          - file://generate.py:tests
          - file://gone.yaml
        """,
    )
    suite, (partly, none, inputless) = imported(project, "promptfooconfig.yaml")
    assert (suite["assertions"], suite["converted"], len(suite["notConverted"])) == (11, 1, 12)
    assert (partly["input"], partly["expect"], partly["tags"]) == (
        "Say hi",
        {"contains": "hi"},
        ["incomplete"],
    )
    assert "nothing to check" in none["skipReason"]
    assert "{{word}} is not among" in inputless["skipReason"]
    assert "# NOT CONVERTED tests[0].assert[1], javascript: it is code" in project.read(suite["file"])
    assert re.search("providers: not converted.*threshold", " ".join(suite["notes"]))
    printed = project.run("import", "promptfoo", "promptfooconfig.yaml", "--out", "again").out
    assert printed.count("  not converted: ") == 12


def test_files_defaults_references_and_scenarios_are_worked_in(project):
    project.write(
        "old/chat.json",
        '[{"role": "system", "content": "Be {{tone}}"}, {"role": "user", "content": "{{q}}"}]',
    )
    project.write("old/rubric.txt", "Is {{tone}}.\n")
    project.write(
        "old/tests/a.csv", 'q,__expected1,__expected2,__description\n"Hi, you",icontains: hi,ok,sheet\n'
    )
    project.write(
        "old/promptfooconfig.yaml",
        """
        prompts: [file://chat.json]
        assertionTemplates:
          quick: {type: latency, threshold: 900}
        defaultTest:
          vars: {tone: kind}
          assert: [{$ref: "#/assertionTemplates/quick"}]
        tests: file://tests/*.csv
        scenarios:
          - config: [{vars: {tone: curt}}]
            tests:
              - vars: {q: no}
                metadata: {area: tone}
                assert:
                  - type: assert-set
                    assert: [{type: llm-rubric, value: file://rubric.txt, threshold: 0.8}]
        """,
    )
    suite, (sheet, scenario) = imported(project, "old/promptfooconfig.yaml")
    assert (suite["file"], suite["assertions"], suite["converted"]) == ("evals/promptfoo/old.yaml", 4, 4)
    assert sheet == {
        "name": "old: sheet",
        "input": "Hi, you",
        "history": [{"role": "system", "text": "Be kind"}],
        "context": {"tone": "kind", "q": "Hi, you"},
        "expect": {"maxMs": 900, "contains": "hi", "regex": "/^ok$/"},
    }
    assert (scenario["input"], scenario["tags"]) == ("no", ["area:tone"])
    assert re.fullmatch(r"Is curt\.\n\n.* 0\.8 or more\.", scenario["expect"]["judge"])


def test_nothing_is_overwritten_and_a_refusal_writes_nothing(project):
    for name in ("a", "b"):
        project.write(f"{name}.yaml", "- {vars: {x: hi, y: ho}, assert: [{type: icontains, value: h}]}")
    _, (case,) = imported(project, "a.yaml", "--input", "y")
    assert case["input"] == "ho"
    before = project.read("evals/promptfoo/a.yaml")
    done = project.run("import", "promptfoo", "b.yaml", "a.yaml")
    assert (done.code, project.read("evals/promptfoo/a.yaml")) == (2, before)
    assert project.run("import", "promptfoo", "b.yaml", "gone.yaml").code == 2
    assert not (project.root / "evals/promptfoo/b.yaml").exists()


def converted(config):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("suite.json").write_text(json.dumps(config))
        (suite,) = import_promptfoo([Path("suite.json")], Path("out"), None)
        return suite, read(".yaml", Path(suite.file).read_text(encoding="utf-8"))


@settings(max_examples=50)
@given(
    st.lists(
        texts | st.sampled_from(["1e3", "a\n\n", "a\n", " a\nb", "a #b", "\x1b\x85\u2028a\n"]), min_size=2
    )
)
def test_text_survives_the_written_file(words):
    tests = [{"vars": {"input": word}, "assert": [{"type": "icontains", "value": word}]} for word in words]
    needles = [None if word.endswith("\n") else word for word in words]
    found = [
        (case["input"], case["context"]["input"], case["expect"].get("contains"))
        for case in converted(tests)[1]
    ]
    assert found == list(zip(words, words, needles, strict=True))


def test_a_final_line_break_is_still_looked_for():
    (case,) = converted([{"vars": {"input": "a"}, "assert": [{"type": "icontains", "value": "a\n"}]}])[1]
    assert case["expect"] == {"regex": r"/a\n/i"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"tests": "suite.json"}, "inside itself"),
        ([{"vars": {name: ["a", "b"] for name in map(str, range(60))}}], "limit of 100,000 cases"),
        ([{"assert": [{"$ref": "#/nothing"}]}], "leads nowhere"),
        ({"name": "a"}, "has no promptfoo tests"),
    ],
)
def test_refusals_name_the_cause(config, message):
    with pytest.raises(UsageError, match=message):
        converted(config)


def test_a_damaged_suite_is_converted_or_refused():
    chance, outcomes = random.Random(1), Counter()
    junk = [
        None,
        "",
        " ",
        0,
        -1.5,
        True,
        [],
        {},
        [[]],
        [None],
        {"a": {}},
        "{{",
        "file://x.txt",
        "\0",
        "[]",
        "*",
    ]

    def damaged(value):
        if chance.random() < 0.04:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items()}
        return [damaged(item) for item in value] if isinstance(value, list) else value

    kinds = ("icontains", "icontains-any", "icontains-any", "latency", "g-eval", "is-json", "is-json")
    checks = [{"type": kind, "value": "{}", "threshold": 1} for kind in kinds]
    test = {"description": "d", "vars": {"q": "x"}, "assert": checks, "options": {}, "metadata": {"k": "v"}}
    config = {"prompts": ["{{q}}"], "tests": [test], "scenarios": [{"config": [test], "tests": [test]}]}
    for _ in range(300):
        try:
            suite, _ = converted(damaged(config))
        except UsageError as error:
            assert "suite.json" in str(error)
            outcomes["refused"] += 1
        else:
            assert (
                suite.converted + sum(left.type != "tests" for left in suite.not_converted)
                == suite.assertions
            )
            outcomes["converted"] += 1
    assert outcomes["refused"] and outcomes["converted"]


def test_public_suites_are_converted_and_load(project, shared_data):
    sources = sorted((shared_data / "promptfoo").rglob("*.yaml"))
    written = 0
    for data in (yaml.safe_load(source.read_text(encoding="utf-8")) for source in sources):
        tests = data if isinstance(data, list) else [*data["tests"], data.get("defaultTest", {})]
        written += sum(len(test.get("assert", ())) for test in tests)
    data = project.run("import", "promptfoo", *sources, "--json").data
    assert (data["assertions"], data["converted"], data["cases"]) == (written, 163, 100)
    assert not any(case["skipReason"] for case in project.run("list", "--json").cases.values())
