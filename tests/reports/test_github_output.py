"""Annotations and the step summary."""

from urllib.parse import unquote

from reports.sample_results import against_baseline, case, results, trial

from passbar.reports import github


def commands(text):
    """As the runner reads them: a level, its properties and a message."""
    parsed = []
    for line in text.split("\n"):
        if line.startswith("::"):
            _, head, message = line.split("::", 2)
            level, _, pairs = head.partition(" ")
            properties = {key: unquote(value) for key, value in (p.split("=", 1) for p in pairs.split(","))}
            parsed.append((level, properties, unquote(message)))
    return parsed


def test_a_project_in_a_subfolder_needs_no_set_up(project):
    project.agent()
    project.cases(
        {"name": "fine", "input": "free", "expect": {"contains": "free"}},
        {"name": "parking", "input": "Use the garage.", "expect": {"contains": "free"}},
    )
    summary = project.write("summary.md", "An earlier step's words")
    runner = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(project.root.parent),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    done = project.eval(env=runner)
    assert done.statuses == {"fine": "pass", "parking": "fail"}
    (level, properties, message), verdict = commands(done.err)
    assert level == "error"
    assert properties == {"file": "project/evals/cases.jsonl", "line": "2", "title": "parking: failed"}
    assert message.endswith("\nagent: Use the garage.")
    assert verdict == ("error", {"title": "passbar: gate failed"}, "1 case failed")
    assert project.read("summary.md").startswith("An earlier step's words\n## ❌ passbar: gate failed")

    unenforced = project.run("eval", "--no-fail", env=runner | {"GITHUB_STEP_SUMMARY": "absent/summary.md"})
    assert unenforced.code == 0
    assert [level for level, _, _ in commands(unenforced.out)] == ["warning", "warning"]
    assert commands(project.run("eval").text) == []


def test_separators_in_names_and_reasons_survive(tmp_path):
    odd = "a,line=9::b 100%0A"
    run = results(case(odd, trial("fail", reason=f"{odd}\nnext"), file=f"evals/{odd}.jsonl"))
    _, properties, message = commands(github.annotations(run, tmp_path))[0]
    assert properties == {"file": f"evals/{odd}.jsonl", "line": "1", "title": f"{odd}: failed"}
    assert message.startswith(f"contains: {odd}\nnext")


def test_the_runners_limits_leave_room_for_the_verdict(tmp_path):
    run = results(*(case(f"c{n}", trial("fail", reason="long " * 2000)) for n in range(30)))
    found = commands(github.annotations(run, tmp_path))
    assert len(found) == 10
    assert found[-1][2] == "cases failed"
    assert max(len(message) for _, _, message in found) == 4096


def test_a_file_outside_the_checkout_is_not_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path / "checkout"))
    _, properties, _ = commands(github.annotations(results(case("a", "fail")), tmp_path / "elsewhere"))[0]
    assert properties == {"title": "a: failed"}


def test_noise_is_not_annotated(tmp_path):
    assert github.annotations(against_baseline(), tmp_path) == ""
    assert [found[2] for found in commands(github.annotations(against_baseline(["dropped"]), tmp_path))] == [
        "dropped"
    ]
