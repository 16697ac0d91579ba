"""`passbar baseline`, and its file."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import BASELINE, Scripted, case, numbered, reasons
from support.servers import judge_config, verdict

from passbar.errors import UsageError
from passbar.gate.baseline import Entry, read_baseline, write_baseline


def test_the_file_is_sorted_repeatable_and_free_of_replies(project):
    suite = Scripted(project, case("b"), case("a"), case("off", skipReason="later"))
    suite.record(a="FFFP")
    text = project.read(BASELINE)
    assert [(key, e["passes"], e["trials"]) for key, e in suite.entries.items()] == [
        ("a", 7, 10),
        ("b", 10, 10),
    ]
    assert len(text.splitlines()) == 4
    assert "right" not in text and "wrong" not in text
    suite.record(a="FFFP")
    assert project.read(BASELINE) == text


def test_update_records_only_what_is_new_or_changed(project):
    unnamed = {"input": "u", "expect": {"contains": "right"}}
    suite = Scripted(project, unnamed, *numbered(3))
    suite.record(c0="FP")
    project.cases(case("added"), case("c0"), unnamed, case("c1", context={"user": 1}))
    done = suite.record("--update", added="F")
    assert suite.calls == {"added": 10, "c1": 10}
    assert (done.data["kept"], done.data["dropped"], suite.entries["c0"]["passes"]) == (2, ["c2"], 9)
    suite.record("--update")
    assert suite.calls == {}


def test_an_unnamed_case_is_still_known_when_another_takes_or_leaves_its_input(project):
    first, twin = ({"input": "u", "expect": {"contains": text}} for text in ("right", "righ"))
    suite = Scripted(project, first)
    suite.record()
    suite.run("eval", "--out", "before.json")
    project.cases(twin, first)
    done = suite.gate("--compare", "before.json")
    assert (done.code, len(done.data["compare"]["new"]), done.data["compare"]["notRun"]) == (0, 1, [])
    assert suite.record("--update").data["kept"] == 1
    project.cases(first)
    assert len(suite.record("--update").data["dropped"]) == 1
    assert suite.calls == {}


def test_a_selector_leaves_the_other_cases_in_the_file(project):
    suite = Scripted(project, *numbered(2))
    suite.record()
    suite.record("c1", "--repeat", 12)
    assert [entry["trials"] for entry in suite.entries.values()] == [10, 12]


def test_a_regression_needs_accept_which_can_reuse_the_trials(project):
    suite = Scripted(project, *numbered(3))
    suite.record()
    suite.record(c0="FP")
    refused = suite.run("baseline", "--json", c1="F")
    assert (refused.code, refused.data["regressed"], suite.entries["c1"]["passes"]) == (1, ["c1"], 10)
    assert "`passbar baseline --resume --accept`" in refused.err
    suite.record("--resume", "--accept")
    assert (suite.calls, suite.entries["c1"]["passes"]) == ({}, 0)


def test_nothing_is_written_if_no_trial_passed(project):
    done = Scripted(project, *numbered(2)).run("baseline", "--accept", every="F")
    assert done.code == 1
    assert "no trial passed" in done.out
    assert not (project.root / BASELINE).exists()


def test_the_configs_baseline_is_written_and_its_out_and_repeat_are_left_to_eval(project):
    suite = Scripted(project, case("a"), config='baseline = "ci/base.json"\nout = "results.json"\nrepeat = 2')
    missing = suite.run("eval")
    assert missing.code == 2
    assert "record it with `passbar baseline`" in missing.err
    assert suite.record().data["file"] == "ci/base.json"
    assert suite.calls == {"a": 10}
    assert not (project.root / "results.json").exists()
    assert suite.run("eval").code == 0


def test_a_judges_errors_withhold_the_file_until_resume_has_asked_again(project, serve):
    judge = serve(lambda seen: {"choices": []} if len(judge.requests) in (3, 4) else verdict(True))
    suite = Scripted(project, case("a", expect={"judge": "Is right."}), config=judge_config(judge))
    done = suite.run("baseline", "--concurrency", 1)
    assert done.code == 1
    assert "could not be scored in a" in done.out
    assert not (project.root / BASELINE).exists()
    suite.record("--resume")
    assert (suite.calls, suite.entries["a"]["trials"]) == ({}, 10)


def test_resume_replaces_only_the_trials_that_a_scorer_could_not_score(project):
    project.write("checks.py", "def check(run):\n    return 1 / (not run.text.endswith('?'))")
    suite = Scripted(project, case("a", expect={"python": "checks.py:check"}), case("b"))
    done = suite.run("baseline", a="P??P")
    assert (done.code, "`passbar baseline --resume`" in done.out) == (1, True)
    suite.record("--resume")
    assert (suite.calls, suite.entries["a"]["trials"]) == ({"a": 2}, 10)


def test_neither_few_trials_nor_an_agent_that_is_down_gets_round_accept(project):
    suite = Scripted(project, *numbered(3))
    suite.record()
    assert "c1 may have broken" in suite.run("baseline", "--repeat", 1, c1="F").out
    project.cases(*numbered(2), case("c2", context={"edited": True}))
    assert "every trial ended in an error" in suite.run("baseline", "--update", every="X").out
    assert suite.entries["c2"]["passes"] == 10
    assert "now a known failure: c2" in suite.record("--update", every="F").data["warnings"][0]


@pytest.mark.parametrize("style", ["--no-diff3", "--diff3", "--union"])
def test_update_settles_a_conflict_and_accepts_no_regression(project, style):
    suite = Scripted(project, *numbered(3))
    suite.record()
    base, edited = project.read(BASELINE), case("c1", context={"edited": True})
    project.write("base", base)
    suite.record("c0", "--accept", c0="F")
    project.write("theirs", project.read(BASELINE))
    project.write(BASELINE, base)
    project.cases(case("c0"), edited, case("c2"))
    suite.record("--update")
    subprocess.run(["git", "merge-file", style, BASELINE, "base", "theirs"], cwd=project.root)
    assert "--update` settles it" in suite.gate().err
    assert "c0 broke" in suite.run("baseline", "--update", c0="F").out
    assert suite.calls == {"c0": 10}
    suite.record("--update", "--resume", "--accept")
    assert suite.gate(c0="F").code == 0


def test_another_judge_is_refused_until_the_judged_cases_are_recorded_again(project, serve):
    judge = serve(lambda seen: verdict(True))
    suite = Scripted(project, case("a", expect={"judge": "Is right."}), case("b"), config=judge_config(judge))
    suite.record()
    assert suite.gate().code == 0
    assert len(judge.requests) == 11, "the baseline's verdicts are not reused"
    done = suite.gate("--judge-model", "other")
    assert done.code == 2
    assert "`passbar baseline --judge-model other --update`" in done.err
    suite.record("--judge-model", "other", "--update")
    assert suite.calls == {"a": 10}
    assert suite.gate("--judge-model", "other").code == 0


def test_an_edited_scorer_or_threshold_is_noticed(project):
    source = """
        from passbar import define_eval
        NEEDLE = "{}"
        a = define_eval("a", "a", scorers=[lambda run: NEEDLE in run.text], threshold={})
    """
    suite = Scripted(project, case("b"))
    project.write("evals/a.py", source.format("right", 0.5))
    suite.record(a="F")
    assert suite.gate(a="F").code == 0
    for edit in ("righ", 0.5), ("right", 0.75):
        project.write("evals/a.py", source.format(*edit))
        assert "a is changed" in reasons(suite.gate(a="F"))


def entries(names, changed=()):
    return [Entry(name, 9 if name in changed else 10, 10, "f") for name in names]


def test_branches_that_touch_different_cases_merge(tmp_path):
    sides = {"ours": entries("abcdefz", "b"), "base": entries("abcdef"), "theirs": entries("0abcef")}
    for name, side in sides.items():
        write_baseline(tmp_path / name, side)
    subprocess.run(["git", "merge-file", *sides], cwd=tmp_path, check=True)
    assert list(read_baseline(tmp_path / "ours", "record").values()) == entries("0abcefz", "b")


@given(names=st.sets(st.text(min_size=1), max_size=5))
def test_any_names_survive_the_file(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.json"
    write_baseline(path, entries(names))
    assert read_baseline(path, "record").keys() == names
    assert path.read_bytes().count(b"\n") == len(names) + 2


LINE = '{"id":"a","passes":10,"trials":10,"fingerprint":"f"},\n'


def file_of(lines):
    return f'{{"baseline":1,"cases":[\n{lines}null]}}\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (file_of(f"<<<<<<< HEAD\n{LINE}=======\n{LINE}>>>>>>> main\n"), ":2: has a merge conflict"),
        (file_of(LINE * 2), ':3: has the case "a" twice'),
        (file_of(LINE.replace('"passes":10', '"passes":11')), "more passes than trials"),
        (file_of(LINE.replace('"passes":10', '"passes":-1')), "is not a baseline"),
        (file_of(LINE)[:40], "is not a baseline"),
        ("", "is not a baseline"),
        ('{"baseline":2,"cases":{}}', "newer passbar"),
        ('{"schemaVersion":1,"cases":[]}', "a run's results"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "b").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_baseline(tmp_path / "b", "record")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "b").write_text(file_of(LINE), encoding="utf-8-sig", newline="\r\n")
    assert list(read_baseline(tmp_path / "b", "record").values()) == entries("a")
