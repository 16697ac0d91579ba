import csv

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from passbar.errors import UsageError
from passbar.judging.labels import Row, Said
from passbar.workflows.label_files import read_labels, write_labels

AWKWARD = [
    "=1",
    '"=1"',
    '"a"',
    "'",
    "\n",
    "\r",
    " ",
    "\ufeff",
    ",",
    ";",
    "[{",
    "[]",
    "#N/A",
    "1",
    "\\",
    "é",
    "\0",
]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=4).map("".join)


def saying(text):
    return Row("pass", text + "?", [Said("user", text)], text)


@given(text=TEXTS, ending=st.sampled_from(["csv", "tsv", "jsonl"]))
@example(text="", ending="csv")
def test_any_text_comes_back_whole(tmp_path_factory, text, ending):
    path = tmp_path_factory.getbasetemp() / f"whole.{ending}"
    write_labels(path, [(text, saying(text))])
    assert [row for _, row in read_labels(path)] == [saying(text)]


@pytest.mark.parametrize(
    ("text", "kept"),
    [(text, False) for text in ("=A1", "+1", "@x", "\t=1", "007", "1/2", "March 3", "1e5", "$5", "TRUE")]
    + [(text, True) for text in ("It costs 5 pounds.", '"Hello", he said', "Two\nlines", "Yes")],
)
def test_only_text_that_a_spreadsheet_would_alter_is_quoted(tmp_path, text, kept):
    write_labels(tmp_path / "a.csv", [("case", saying(text))])
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8-sig") as file:
        cell = next(csv.DictReader(file))["reply"]
    assert cell == text if kept else cell.startswith('"')


def test_a_reply_too_long_for_a_cell_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"export to a \.jsonl file"):
        write_labels(tmp_path / "a.csv", [("case", saying("a" * 40_000))])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("label,criterion,conversation\npass,a,b\n", "a.csv:1: there is no column reply"),
        (
            'label,criterion,conversation,reply\npass,a,"[{""role"":",b\n',
            "a.csv:2: conversation is not valid",
        ),
        ("label,criterion,conversation,reply\npass,a,b,Hi, you\n", "a.csv:2: cell 5"),
    ],
)
def test_a_damaged_sheet_is_refused_with_its_line(tmp_path, text, problem):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UsageError, match=problem):
        read_labels(tmp_path / "a.csv")


def test_a_conversation_may_be_null_or_in_the_form_of_a_history(tmp_path):
    row = '{{"conversation": {}, "reply": "r", "criterion": "c", "label": "pass"}}\n'.format
    (path := tmp_path / "labels.jsonl").write_text(row("null") + row('[{"role": "user", "text": "hi"}]'))
    assert [[said.content for said in row.conversation] for _, row in read_labels(path)] == [[], ["hi"]]
