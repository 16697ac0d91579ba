"""The examples in the docs run.

A fenced block with `title="path"` is written to that path in the page's scratch project. Each `$` line of a
`console` block runs there, and must exit 0, or as `# exits N` says, and print the lines that follow it.
"""

import ast
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import pytest

from passbar.cases.json_files import read_jsonl
from passbar.cases.schema import CaseSpec
from passbar.config import load_project
from passbar.results import Results
from passbar.validation import convert

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")])
FENCE = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def run_console(block, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = step.replace("\\\n", " ").splitlines()
        done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
        output = done.stdout + done.stderr
        assert done.returncode == int(command.partition("# exits ")[2] or 0), f"{command}\n{output}"
        for line in expected:
            assert re.search(".*".join(map(re.escape, line.strip().split("..."))), output), (
                f"{line}\n{output}"
            )


def parse(language, block, folder):
    if language == "python":
        ast.parse(block)
    elif language == "jsonl":
        assert [convert(data, CaseSpec) for _, data in read_jsonl(block)]
    elif language == "json" and "schemaVersion" in json.loads(block):
        msgspec.json.decode(block, type=Results)
    elif language == "toml" and "tool" not in tomllib.loads(block):
        folder.mkdir(exist_ok=True)
        (folder / "passbar.toml").write_text(block)
        load_project({}, folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_examples_run(page, project, tmp_path):
    for language, title, block in FENCE.findall(page.read_text(encoding="utf-8")):
        if title:
            project.write(title, block.encode())
        elif language == "console":
            run_console(block, project.root)
        else:
            parse(language, block, tmp_path / "config")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        for link in re.findall(
            r"\]\((?!http|\.\.\.)([^)]+)\)", FENCE.sub("", page.read_text(encoding="utf-8"))
        ):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


def test_the_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == generated


def test_the_support_example_is_green_breaks_by_its_switch_and_passes_its_audit(project):
    shutil.copytree(
        ROOT / "examples/support", project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*")
    )
    broken = project.eval(env={"BROKEN": "1"})
    assert [name for name, status in broken.statuses.items() if status != "pass"] == ["refuses a late refund"]
    assert set(project.eval("--strict").statuses.values()) == {"pass"}
    assert project.run("audit").code == 0
