"""action.yml, our own workflow, and the recipes in docs/ci.md."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

REPOSITORY = Path(__file__).parents[2]
ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text(encoding="utf-8"))
PAGE = (REPOSITORY / "docs" / "ci.md").read_text(encoding="utf-8")
GITHUB, COMMENT_STEP, GITLAB = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)

needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")


@pytest.fixture
def shop(project):
    project.agent()
    project.cases(
        {"name": "greets $(a) guest", "input": "Hello", "expect": {"contains": "hello"}},
        {"name": "hard", "input": "Hello", "expect": {"contains": "never said"}},
    )
    return project


def run_action(project, **given):
    """The action's last step, as the runner would run it."""
    inputs = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
    inputs |= {"python": sys.executable, **given}
    step = ACTION["runs"]["steps"][-1]
    env = {
        name: inputs[re.fullmatch(r"\${{ inputs\.(\S+) }}", value)[1]] for name, value in step["env"].items()
    }
    env |= {"GITHUB_ACTION_PATH": str(REPOSITORY), "GITHUB_OUTPUT": str(project.root / "outputs")}
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=project.root, env=os.environ | env, capture_output=True, text=True)


def test_no_input_is_spliced_into_a_script():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step["run"]]


@needs_bash
def test_the_action_gates_and_leaves_its_reports(shop):
    assert run_action(shop).returncode == 1
    folder = Path(shop.read("outputs").strip().removeprefix("reports-directory="))
    assert {path.name for path in folder.iterdir()} == {
        "results.json",
        "junit.xml",
        "report.md",
        "report.html",
    }
    assert run_action(shop, args="--no-fail").returncode == 0


@needs_bash
def test_the_actions_args_are_split_and_not_expanded(shop):
    assert run_action(shop, args='"greets $(a) guest"\n--repeat 2').returncode == 0
    unclosed = run_action(shop, args='"greets')
    assert unclosed.returncode == 2
    assert "No closing quotation" in unclosed.stderr


@needs_bash
def test_each_recipe_gates_on_the_committed_baseline(shop):
    assert shop.run("baseline").code == 0
    steps = yaml.safe_load(GITHUB)["jobs"]["evals"]["steps"]
    assert (
        run_action(shop, **next(s["with"] for s in steps if "passbar" in s.get("uses", ""))).returncode == 0
    )

    job = yaml.safe_load(GITLAB)["evals"]
    assert shop.run(*shlex.split(job["script"][-1])[1:]).code == 0
    for name in *job["artifacts"]["paths"], job["artifacts"]["reports"]["junit"]:
        assert shop.read(name)
    assert f"sh '{job['script'][-1]}'" in PAGE, "Jenkins runs the same command"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_our_workflow_and_the_recipe(project):
    # Used by its path, the action has its own definition and the recipe's inputs checked too.
    project.write(".github/workflows/evals.yml", GITHUB + COMMENT_STEP)
    project.write(".tools/passbar/action.yml", (REPOSITORY / "action.yml").read_bytes())
    for name in "action.yml", ".github/workflows/ci.yml":
        project.write(name, (REPOSITORY / name).read_bytes())
    (project.root / ".git").mkdir()
    linted = subprocess.run(["actionlint"], cwd=project.root, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr
