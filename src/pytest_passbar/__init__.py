"""The pytest plugin. pytest loads it in every run, so it imports passbar only under `--passbar`."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("passbar")
    group.addoption("--passbar", action="store_true", help="collect the project's passbar cases as tests")
    group.addoption(
        "--passbar-flags",
        default="",
        metavar="FLAGS",
        help='flags of `passbar eval`, as in --passbar-flags="--target dev --strict"',
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("passbar"):
        from pytest_passbar.plugin import register

        register(config)
    elif config.getoption("passbar_flags"):
        raise pytest.UsageError("--passbar-flags needs --passbar")
