"""What each released version wrote must open whole. Never regenerate these files; add a folder."""

import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, params=["v1"])
def stored(request, project):
    shutil.copytree(Path(__file__).with_name(request.param), project.root, dirs_exist_ok=True)


def test_a_baseline_still_covers_every_case(project):
    done = project.eval("--baseline", "passbar.baseline.json")
    assert done.code == 0
    assert [case["standing"] for case in done.cases.values()] == [
        "steady",
        "steady",
        "known",
        "steady",
        "steady",
    ]


def test_results_open_whole_and_can_be_rescored(project):
    saved = json.loads(project.read("results.json"))
    assert project.run("show", "--results", "results.json", "--json").data["cases"] == saved["cases"]
    assert project.run("rescore", "results.json", "--json").data["cases"] == saved["cases"]


def test_a_journal_resumes_without_repeating_a_trial(project):
    journal = project.read("journal.jsonl")
    project.write(f".passbar/runs/{json.loads(journal.splitlines()[0])[2]}.jsonl", journal)
    done = project.eval("--resume")
    assert done.data["finished"] and done.trial("text")["conversationId"] in journal
    assert done.data["summary"]["spend"]["agent"]["calls"] == 6
