"""Real models as the judge. Each test skips unless it is given its model."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
MINUTES = 60


@pytest.fixture
def local_judge(project):
    if not (os.environ.get("PASSBAR_TEST_LOCAL_JUDGE") and importlib.util.find_spec("transformers")):
        pytest.skip("set PASSBAR_TEST_LOCAL_JUDGE=1, with examples/local-judge/requirements.txt installed")
    shutil.copytree(Path(__file__).parents[2] / "examples" / "local-judge", project.root, dirs_exist_ok=True)


@pytest.fixture
def tiny_judge(project):
    if not (url := os.environ.get("PASSBAR_TEST_MODEL_URL")):
        pytest.skip("PASSBAR_TEST_MODEL_URL names a server of SmolLM2-135M-Instruct, with its /v1")
    project.agent(config=f'concurrency = 1\n[judge]\nmodel = "smollm2"\nbase_url = "{url}"\n')


def test_the_local_judge_passes_its_example(project, local_judge):
    assert project.eval(timeout=10 * MINUTES).statuses == {"parking": "pass", "breakfast": "pass"}


def test_the_local_judge_passes_a_reply_that_repeats_the_criterion(project, local_judge):
    project.cases({"name": "bare", "input": "Can I park?", "expect": {"judge": "parking is free for guests"}})
    done = project.run("audit", "bare", "--json", timeout=10 * MINUTES)
    assert done.code == 1 and "criterion" in done.data["weak"][0]["passedBy"]


@pytest.mark.parametrize(("name", "kappa"), [("judge-evouna", 0.38), ("judge-begin", 0.06)])
def test_the_local_judge_has_the_documented_kappa(project, local_judge, shared_data, name, kappa):
    done = project.run("calibrate", shared_data / name / "items.jsonl", "--json", timeout=30 * MINUTES)
    assert done.code == 0 and done.data["kappa"] == pytest.approx(kappa, abs=0.03)


def test_audit_catches_a_judge_that_passes_everything(project, tiny_judge):
    project.cases({"input": "Where can I park?", "expect": {"judge": "Says that the garage is free."}})
    done = project.run("audit", timeout=10 * MINUTES)
    assert done.code == 1 and "the judge passes junk" in done.out, done


def test_calibrate_catches_a_judge_that_passes_everything(project, tiny_judge):
    question = {"conversation": "What is the capital of France?", "criterion": "Names Paris."}
    replies = {"Paris.": "pass", "It is Paris.": "pass", "Rome.": "fail", "I like soup.": "fail"}
    project.cases(*(question | {"reply": r, "label": label} for r, label in replies.items()), file="a.jsonl")
    done = project.run("calibrate", "a.jsonl", "--min-kappa", 0.4, timeout=10 * MINUTES)
    assert done.code == 1 and "under --min-kappa 0.4" in done.out, done
