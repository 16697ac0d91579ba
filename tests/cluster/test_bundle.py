"""What travels to the workers, and what does not."""

import io
import subprocess
from zipfile import ZipFile

import pytest

from passbar import redaction
from passbar.cluster.bundle import BUNDLE_BYTES, bundle_for
from passbar.config import load_project
from passbar.engine.session import Session
from passbar.errors import UsageError

SECRET = "a-secret-for-the-bundle"


@pytest.fixture
def pack(project):
    project.agent()
    project.cases({"input": "Hi", "expect": {"contains": "Hi"}})
    redaction.add(SECRET)

    def names():
        with Session(load_project({}, project.root), "eval") as session:
            session.load()
            session.prepare()
            return sorted(ZipFile(io.BytesIO(bundle_for(session).archive)).namelist()), session.runtime.notes

    return names


def test_only_the_projects_own_open_files_travel(project, pack):
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    project.write(".gitignore", "credentials.json\ndata/\n")
    project.write("prompts/system.txt", "Be kind.")
    project.write("notes.txt", f"the key is {SECRET}")
    project.write("../outside.txt", "")
    for name in (".env", "prod.env", "tls/client.pem", ".aws/config", "py/pyvenv.cfg", "py/lib.py"):
        project.write(name, "")
    for name in ("node_modules/a.js", "credentials.json", "data/big.bin"):
        project.write(name, "")
    for link, real in {
        "a": ".aws/config",
        "b": "../outside.txt",
        "c": "prompts/system.txt",
        "d": "d",
    }.items():
        (project.root / link).symlink_to(real)
    names, notes = pack()
    assert names == ["agent.py", "c", "evals/cases.jsonl", "passbar.toml", "prompts/system.txt"]
    assert list(notes) == ["not sent to the workers, for holding a secret: notes.txt"]


def test_code_that_holds_a_secret_is_refused(project, pack):
    project.write("keys.py", f"KEY = '{SECRET}'")
    with pytest.raises(UsageError, match=r"keys\.py: holds a secret"):
        pack()


def test_a_project_over_the_limit_is_refused_with_its_largest_files(project, pack):
    with (project.root / "weights.bin").open("wb") as file:
        file.truncate(BUNDLE_BYTES)
    with pytest.raises(UsageError, match=r"over the limit of 64 MB[\s\S]*weights\.bin"):
        pack()
