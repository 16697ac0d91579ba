"""`passbar calibrate` and its export, through the real command."""

import csv
import io
import json

import pytest
from support.servers import completion, judge_config, judged_reply, verdict


def row(reply, label, **more):
    conversation = [{"role": "user", "content": "Where can I park?"}]
    return {"conversation": conversation, "reply": reply, "criterion": "Says where.", "label": label} | more


ROWS = [
    *(row(f"good {n}", "pass", id=n) for n in range(5)),
    row("bad, but right", "pass"),
    *(row(f"bad {n}", "fail") for n in range(2)),
    *(row(f"good, but wrong {n}", "fail") for n in range(2)),
]


def by_model(seen):
    if "puzzling" in judged_reply(seen):
        return completion("Hard to say.")
    return verdict(seen.json["model"] == "lax" or "good" in judged_reply(seen))


@pytest.fixture
def judge(project, serve):
    server = serve(by_model)
    project.agent(config=judge_config(server))
    project.cases(*ROWS, file="labels.jsonl")
    return server


def test_it_reports_agreement_and_the_disagreements(project, judge):
    done = project.run("calibrate", "labels.jsonl", "--json")
    figures = [done.data[name] for name in ("accuracy", "kappa", "falsePassRate", "falseFailRate")]
    assert done.code == 0 and figures == pytest.approx([0.7, 8 / 23, 0.5, 1 / 6])
    assert done.data["intervals"].keys() == {"accuracy", "kappa", "falsePassRate", "falseFailRate"}
    assert [(each["line"], each["verdict"]) for each in done.data["disagreements"]] == [
        (6, "fail"), (9, "pass"), (10, "pass"),
    ]  # fmt: skip
    again = project.run("calibrate", "labels.jsonl", "--min-kappa", 0.3)
    assert again.code == 0 and "labels.jsonl:6: labelled pass, judged fail" in again.out
    assert "10 cached" in again.out and len(judge.requests) == 10


def test_judges_are_set_side_by_side_and_each_is_held_to_min_kappa(project, judge):
    both = ("labels.jsonl", "--judge-model", "mock", "--judge-model", "lax", "--min-kappa", 0.3)
    done = project.run("calibrate", *both, "--json")
    assert done.code == 1
    assert done.data["reasons"] == ["lax has kappa 0.000, under --min-kappa 0.3: it passed every reply"]
    assert [(each["judgeModel"], each["calls"], each["tokens"]) for each in done.data["judges"]] == [
        (name, 10, {"inputTokens": 100, "outputTokens": 50}) for name in ("mock", "lax")
    ]
    capped = project.run("calibrate", *both, "--no-cache", "--budget-calls", 12)
    assert "lax did not finish" in capped.out and len(judge.requests) <= 32


def test_a_judge_that_cannot_be_found_is_refused_before_any_is_paid(project, judge):
    project.write("passbar.toml", "")
    models = ("--judge-model", "openai/mock", "--judge-model", "nobody/knows")
    done = project.run("calibrate", "labels.jsonl", *models, env={"OPENAI_BASE_URL": judge.url})
    assert done.code == 2 and not judge.requests


def test_a_row_with_no_verdict_is_in_no_figure_and_is_not_green(project, judge):
    project.cases(
        row("good", "pass"), row("bad", " Fail"), row("puzzling", "fail"), row("x", ""), file="a.jsonl"
    )
    done = project.run("calibrate", "a.jsonl", "--json")
    assert (done.code, done.data["judged"], done.data["unlabelled"], done.data["kappa"]) == (1, 2, 1, 1)
    assert [each["line"] for each in done.data["errors"]] == [3]


def test_labels_of_one_kind_cannot_meet_min_kappa(project, judge):
    project.cases(row("good", "pass"), file="a.jsonl")
    done = project.run("calibrate", "a.jsonl", "--json", "--min-kappa", 0)
    assert (done.code, done.data["kappa"], done.data["falsePassRate"]) == (1, None, None)


def test_every_bad_row_is_reported_and_nothing_is_judged(project, judge):
    rows = [row("a", "maybe"), {"label": "pass"}, [], row(7, "pass"), row("a", "pass", criterion=" ")]
    project.cases(*rows, file="a.jsonl")
    done = project.run("calibrate", "a.jsonl")
    assert done.code == 2 and not judge.requests
    for problem in ("1: label cannot be", "2: reply is missing", "3: a row", "4: reply must", "5: criterion"):
        assert f"a.jsonl:{problem}" in done.err


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_an_export_once_labelled_asks_exactly_what_the_run_asked(project, serve, ending):
    answer = '{"reason": "r", "verdict": "pass", "score": 4}'
    judge = serve(lambda seen: completion(answer))
    agent = "def reply(messages):\n    return {'text': messages[-1]['content'], 'tool_calls': ['look']}\n"
    project.agent(agent, config=judge_config(judge))
    history = [{"role": "user", "text": "I am Noor."}]
    project.cases(
        {"input": '=HYPERLINK("x")', "expect": {"judge": "-polite"}},
        {
            "input": ["007", " a\r\nb "],
            "history": history,
            "always": {"judge": "A"},
            "overall": {"judge": "B"},
        },
        {"input": "not judged", "expect": {"contains": "not"}},
    )
    project.write(
        "evals/rated.py",
        """
        from passbar import define_eval, llm_judge
        warm = llm_judge(criteria="warmth", rubric="5 is warm", score_range=(1, 5))
        rated = define_eval(name="rated", input="Hi", threshold=0.9, scorers=[warm])
        """,
    )
    project.run("eval", "--repeat", 2)
    asked, name = {seen.body for seen in judge.requests}, f"labels.{ending}"
    assert project.run("calibrate", "--export", name, "--json").data["rows"] == 5
    assert "has no labelled row" in project.run("calibrate", name).err
    text = project.read(name).removeprefix("\ufeff")
    if ending == "csv":
        header, *rows = csv.reader(io.StringIO(text))
        assert not any(cell.startswith(("=", "-", "0", " ")) for cells in rows for cell in cells)
        with (project.root / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows([header, *(["PASS", *cells[1:]] for cells in rows)])
    else:
        project.cases(*(json.loads(line) | {"label": "pass"} for line in text.splitlines()), file=name)
    assert project.run("calibrate", "--export", name).code == 2
    judge.requests.clear()
    done = project.run("calibrate", name, "--json", "--no-cache")
    assert {seen.body for seen in judge.requests} == asked
    assert [each["criterion"] for each in done.data["disagreements"]] == ["warmth"]
