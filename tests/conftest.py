"""Fixtures for testing as a user would: a scratch project, the real command, servers on loopback."""

import os
from pathlib import Path

import pytest
from hypothesis import settings
from support.project import Project
from support.servers import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

_LEAKY = ("GITHUB_", "OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GEMINI_", "GOOGLE_", "OTEL_", "LANGSMITH_")


@pytest.fixture(autouse=True)
def own_environment():
    """No test sees a real key, proxy or CI runner, or what another left in the environment."""
    before = dict(os.environ)
    for name in before:
        if (
            name.startswith(_LEAKY)
            or name.lower().endswith(("_proxy", "_api_key"))
            or name in ("CI", "NO_COLOR")
        ):
            del os.environ[name]
    # A file that a test rewrites within the second would otherwise run from stale bytecode.
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.end_processes()


@pytest.fixture
def serve():
    """`serve(handler)` starts a Server, which stops with the test."""
    servers = []

    def start(handler):
        servers.append(Server(handler))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets that are not part of the project."""
    folder = Path(os.environ.get("PASSBAR_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; PASSBAR_TEST_DATA names their folder")
    return folder
