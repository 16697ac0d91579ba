"""A new user's first minute, outside the checkout. These reach the package index."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run(*command, cwd=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_and_eval_pass_from_an_installed_package(source, tmp_path):
    if source == "git" and not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("not a git checkout")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs, folder = tmp_path / "venv" / "bin", tmp_path / "project"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    run(programs / "pip", "install", package)
    folder.mkdir()
    run(programs / "passbar", "init", cwd=folder)
    assert "1/1 passed" in run(programs / "passbar", "eval", "--html", "report.html", cwd=folder)
    assert list((tmp_path / "venv").glob("lib/*/site-packages/passbar/py.typed"))
