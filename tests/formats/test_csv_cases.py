import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.case_data import cases, read, refusal

from passbar import limits

EXPECTED = [{"input": "Hi, you", "expect": {"contains": "1.10", "maxMs": 1500.5}}]


@pytest.mark.parametrize(
    "text",
    [
        'input,contains,maxMs\n"Hi, you",1.10,1500.5\n',
        "INPUT;Contains;Max ms\nHi, you;1.10;1500,5\n;;\n;;\n",
        "input\tcontains\tmax_ms\nHi, you\t1.10\t1500.5",
        "sep=;\ninput;expect.contains;maxMs\nHi, you;1.10;1500.5",
        'Our cases,,,,\n,,,,\n,input,contains,maxMs,\n\n,"Hi, you",1.10,1500.5,\n',
        'input, contains, maxMs, name\n "Hi, you", 1.10 , 1500.5\n',
        'input,contains,maxMs,# notes\n,,,Greetings\n"Hi, you",1.10,1500.5,by Noor\n',
        'input,contains,maxMs\n\ufeffinput,contains,maxMs\n"Hi, you",1.10,1500.5\n',
        'input,expect,maxMs\n"Hi, you","{""contains"": ""1.10""}",1500.5\n',
    ],
)
def test_the_ways_of_saving_a_sheet_give_one_case(text):
    assert read(".csv", text) == EXPECTED


def test_a_cell_is_json_only_where_its_column_takes_a_list_or_an_object():
    header = "input\tequals\tregex\tcontains\talways.noTool\tcontext\tcritical\tmaxTokens\n"
    row = '[urgent] {x}\t["a"]\t[0-9]{1,3}[a,b]\t["a", "b"]\tdrop\t{"id": 7}\tTRUE\t200.0\n'
    expect = {"equals": '["a"]', "regex": "[0-9]{1,3}[a,b]", "contains": ["a", "b"], "maxTokens": 200}
    rest = {"always": {"noTool": "drop"}, "context": {"id": 7}, "critical": True}
    assert read(".csv", header + row) == [{"input": "[urgent] {x}", "expect": expect, **rest}]


def test_a_key_of_the_context_can_have_a_column():
    (case,) = read(".csv", "input,Context.userId,context.app,context.plan,tool\na,7,1.10,,b\n")
    assert case["context"] == {"userId": 7, "app": "1.10"}


def test_a_case_may_be_about_a_total():
    assert len(read(".csv", "input,name,contains\nTotal,bill,42\nTotal,,euros\n")) == 2


REFUSED = {
    "f:4: this looks like a row of totals": "input;contains;maxMs\na;b;500\nc;d;700\nTotal;;1 200,5",
    "f:1: unknown column contain\n  hint: did you mean contains": "input,contain\na,b",
    "f:1: repeated column contains": "input,contains,Contains\na,b,c",
    "f:1: no known column": "question,answer\na,b",
    "is empty": "",
    '"-" as a skipReason would skip': "input,contains,skipReason\na,b,-",
    '"smoke, slow" would be one tag': "input;contains;tags\na;b;smoke, slow",
    'f:2: cell 3, "b", is under no column name': "input,contains\nHi, you,b",
    "f:4: a quote in this row is not closed": 'input,contains\n"a\nb",c\n"open,d\ne,f',
    "f:2: a quote in this row": 'input,contains\n"open,d\n"e",f',
    "straight double quotes": "input;notContains\na;[“x”, “y”]",
    "a list is JSON": "input;notContains\na;[x, y]",
    "column notContains: not valid JSON": 'input;notContains\na;["x", "y"',
    'repeated key "a"': 'input;context\na;{"a": 1, "a": 2}',
    "nested more than": "input;context\na;" + '{"a":' * 5000,
    "5.000 means different numbers": "input;maxMs\na;5.000",
    "5,000 means different numbers": "input;maxMs\na;5,000",
    "maxMs must be a number, not 'NaN'": "input;maxMs\na;NaN",
    "spreadsheet error #NAME?": "input,contains\n#NAME?,b",
    "expect.contains is given in two columns": "input,contains,expect.contains\na,b,c",
    "expect must be an object": "input,expect,contains\na,b,c",
    "a cell is over the limit": "input\n" + "x" * (limits.CASE_BYTES + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    assert message in refusal(".csv", REFUSED[message])


@given(
    st.lists(cases, max_size=3), st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
)
def test_what_a_csv_library_writes_is_read_back(written, delimiter, quoting):
    file = io.StringIO()
    columns = ["name", "input", "critical", "context", "contains", "equals", "maxTokens", "maxMs"]
    writer = csv.DictWriter(file, columns, delimiter=delimiter, quoting=quoting, extrasaction="ignore")
    writer.writeheader()
    for case in written:
        cells = case | case["expect"]
        writer.writerow(
            {key: cell if isinstance(cell, str) else json.dumps(cell) for key, cell in cells.items()}
        )
    assert read(".csv", file.getvalue()) == written


def test_a_sheet_from_excel_runs_and_its_lock_file_is_passed_over(project):
    project.agent()
    sheet = '\ufeffInput;Contains\r\n"Two\r\nlines, café";CAFÉ\r\n;\r\nno;yes\r\n'
    project.write("evals/sheet.CSV", sheet.encode())
    project.write("evals/~$sheet.csv", b"\x05\x00")
    done = project.eval()
    assert done.statuses == {"sheet-2": "pass", "sheet-5": "fail"}
    assert done.trial("sheet-2")["turns"][0]["input"] == "Two\nlines, café"
    project.write("evals/sheet.CSV", sheet[1:].encode("cp1252"))
    assert "evals/sheet.CSV:3: is in another encoding" in project.run("list").err


def test_a_case_file_with_the_wrong_ending_is_not_passed_over(project):
    project.cases({"input": "a", "expect": {"contains": "a"}})
    for name in "more.csv.txt", "more.ndjson", "notes.txt", "_old.csv.txt":
        project.write(f"evals/{name}", "")
    done = project.run("list")
    assert (done.code, done.err.count("would not be read")) == (2, 2)
