import json

import jsonschema
import pytest
from hypothesis import given
from support.case_data import cases

from passbar.cases.editor_schema import case_file_schema

EDITOR = jsonschema.Draft202012Validator(case_file_schema())


@given(cases)
def test_the_schema_accepts_what_the_loader_accepts(case):
    assert EDITOR.is_valid([case])


@pytest.mark.parametrize(
    "mistake",
    [
        {"expects": {}},
        {"expect": {"contain": "a"}},
        {"expect": {"contains": []}},
        {"expect": {"maxMs": 0}},
        {"expect": {"toolCalls": [{"args": {}}]}},
        {"input": " "},
        {"input": [{"text": "a", "approval": "maybe"}]},
    ],
)
def test_the_schema_refuses_what_the_loader_refuses(mistake):
    assert not EDITOR.is_valid([{"input": "a", "expect": {"contains": "a"}} | mistake])


def test_the_command_prints_or_writes_the_schema(project):
    printed = json.loads(project.run("schema").out)
    assert project.run("schema", "--out", "editor/cases.json", "--json").data == printed
    assert json.loads(project.read("editor/cases.json")) == printed
    assert jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA).is_valid(printed)
