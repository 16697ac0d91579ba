import shutil
from pathlib import Path

import pytest
from support.servers import free_port

EXAMPLES = Path(__file__).parents[2] / "examples"
PORTS = {"a2a": 8321, "ag-ui": 8322, "langgraph-fastapi": 8323}


def copy(name, project):
    """The example, moved to a free port."""
    shutil.copytree(
        EXAMPLES / name, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".passbar")
    )
    port = free_port()
    for path in [project.root / "passbar.toml", *project.root.rglob("*.py")] if name in PORTS else ():
        path.write_text(path.read_text().replace(str(PORTS[name]), str(port)))


@pytest.mark.parametrize("name", ["command", *PORTS])
def test_the_example_passes_and_no_junk_would(project, name):
    copy(name, project)
    done = project.eval("--strict", "--repeat", 2)
    assert (done.code, set(done.statuses.values())) == (0, {"pass"}), done
    audit = project.run("audit")
    assert audit.code == 0, audit


@pytest.mark.slow
def test_the_database_shows_what_the_reply_and_the_tool_call_hide(project):
    copy("langgraph-fastapi", project)
    done = project.eval(env={"SHOP_FORGETS": "1"})
    failed = [check["reason"] for check in done.checks("cancels") if check["status"] != "pass"]
    assert (done.code, failed) == (1, ["the order is open in the database"])
