"""Each framework's example passes through the real command, and no junk reply passes its cases."""

import shutil

import pytest
from support.framework_agents import FRAMEWORKS


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_example_passes_and_is_strict(project, framework, request):
    shutil.copytree(request.config.rootpath / "examples" / framework, project.root, dirs_exist_ok=True)

    done = project.eval("--strict")
    assert (done.code, list(done.statuses.values())) == (0, ["pass"] * 3), done
    assert project.run("audit").code == 0
