"""`--shard` and `passbar merge`."""

import json

import pytest
from support.scripted import BASELINE, Scripted, case, numbered, reasons

from passbar.errors import UsageError
from passbar.gate.shards import parse_shard


def run_shards(suite, count, *arguments, **scripts):
    return [
        suite.run("eval", "--json", "--shard", f"{i}/{count}", "--out", f"{i}.json", *arguments, **scripts)
        for i in range(1, count + 1)
    ]


def merge(suite, *parts):
    return suite.run(
        "merge", "--json", *(f"{part}.json" if isinstance(part, int) else part for part in parts)
    )


def test_the_merged_result_is_that_of_a_single_run(project):
    suite = Scripted(project, *numbered(8), case("off", skipReason="later"))
    flags, scripts = ("--repeat", 2, "--min-pass-rate", 0.5), {"c2": "F", "c5": "FP"}
    shards = run_shards(suite, 3, *flags, **scripts)
    single, merged = suite.run("eval", "--json", *flags, **scripts), merge(suite, 3, 1, 2, "--junit", "j.xml")
    assert sum(len(shard.cases) for shard in shards) == 9
    assert list(merged.statuses.items()) == list(single.statuses.items())
    assert (merged.code, merged.data["gate"]) == (1, single.data["gate"])
    for key in ("total", "passed", "failed", "skipped", "trials", "passK", "passAtK", "spend"):
        assert merged.data["summary"][key] == single.data["summary"][key]
    assert "c2" in project.read("j.xml")
    assert merge(suite, 1, 2, 3, "--no-fail").code == 0


def test_a_case_keeps_its_shard_and_a_lock_keeps_its_cases_together(project):
    locked = [case(f"l{number}", lock="db") for number in range(6)]
    suite = Scripted(project, *numbered(8), *locked)
    before = set(suite.run("eval", "--json", "--shard", "1/2").cases)
    assert len(before & {each["name"] for each in locked}) in (0, 6)
    project.cases(case("added"), *locked, *reversed(numbered(8)))
    assert set(suite.run("eval", "--json", "--shard", "1/2").cases) - {"added"} == before


def test_an_empty_shard_passes_and_merges(project):
    suite = Scripted(project, case("a"))
    assert [shard.code for shard in run_shards(suite, 2)] == [0, 0]
    assert merge(suite, 1, 2).statuses == {"a": "pass"}


def test_missing_repeated_and_foreign_shards_are_refused(project):
    suite = Scripted(project, *numbered(4))
    run_shards(suite, 2)
    suite.run("eval", "--out", "whole.json")
    suite.run("eval", "--shard", "2/2", "--repeat", 2, "--out", "flags.json")
    project.cases(*numbered(5))
    suite.run("eval", "--shard", "2/2", "--out", "cases.json")
    project.cases(*numbered(4))
    project.write("agent.py", project.read("agent.py") + "EDITED = True\n")
    suite.run("eval", "--shard", "2/2", "--out", "agent.json")
    cut = json.loads(project.read("2.json"))
    project.write("cut.json", json.dumps(cut | {"cases": cut["cases"][1:]}))
    for parts, message in [
        ((1,), "missing shard 2/2"),
        ((1, 2, 1), "shard 1/2 is repeated"),
        ((1, "whole.json"), "is not a shard"),
        ((1, "flags.json"), "another choice of gate settings"),
        ((1, "cases.json"), "another set of cases"),
        ((1, "agent.json"), "another agent"),
        ((1, "cut.json"), "is damaged"),
    ]:
        done = merge(suite, *parts)
        assert done.code == 2
        assert message in done.err


def test_an_unfinished_shard_is_never_merged_green(project):
    suite = Scripted(project, *numbered(8))
    run_shards(suite, 2, "--budget-calls", 1)
    assert "shard 1: the run is unfinished" in reasons(merge(suite, 1, 2, "--no-fail"))


def test_a_tool_check_skipped_in_one_shard_is_red_if_another_saw_calls(project):
    suite = Scripted(project, case("c0", expect={"contains": "right", "tool": "find"}), *numbered(8)[1:])
    ours = next(shard.cases for shard in run_shards(suite, 2) if "c0" in shard.cases)
    assert [shard.code for shard in run_shards(suite, 2, **dict.fromkeys(ours, "U"))] == [0, 0]
    assert "a tool check was skipped" in reasons(merge(suite, 1, 2))


def test_a_shard_confirms_its_suspects_and_merge_tests_the_suite(project):
    suite = Scripted(project, *numbered(12))
    suite.record()
    assert sorted(shard.code for shard in run_shards(suite, 2, "--baseline", BASELINE, c4="F")) == [0, 1]
    assert reasons(merge(suite, 1, 2)) == reasons(suite.gate(c4="F"))
    assert [shard.code for shard in run_shards(suite, 2, "--baseline", BASELINE, every="PFP")] == [0, 0]
    (project.root / BASELINE).unlink()
    assert "the suite dropped: 100.0% before, 66.7% now" in reasons(merge(suite, 1, 2))


def test_shards_of_different_baselines_are_foreign(project):
    suite = Scripted(project, *numbered(4))
    for index, script in (1, "P"), (2, "FP"):
        suite.record(c0=script)
        suite.gate("--shard", f"{index}/2", "--out", f"{index}.json")
    assert "another baseline" in merge(suite, 1, 2).err
    suite.gate("--shard", "1/2", "--out", "1.json")
    assert merge(suite, 1, 2, "--baseline", BASELINE).code == 0
    suite.record()
    assert "was not run against" in merge(suite, 1, 2, "--baseline", BASELINE).err


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "a/b", "1/2/3", "-1/2", "1/999999", "١/٢"])
def test_a_bad_shard_is_a_usage_error(text):
    with pytest.raises(UsageError, match="--shard cannot be"):
        parse_shard(text)
