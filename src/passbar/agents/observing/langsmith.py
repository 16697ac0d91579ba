"""Keeps LangChain's traces from LangSmith."""

import os

from langsmith import client, utils

from passbar.agents.observing.watch import Patches


def install(patches: Patches) -> None:
    patches.set(utils, "tracing_is_enabled", lambda *_, **__: False)
    # A tracer that the agent made itself never asks whether tracing is on.
    for name in ("create_run", "update_run"):
        patches.set(client.Client, name, lambda *_, **__: None)
    # With tracing off, LangChain raises if it finds one of these.
    legacy = ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER")
    patches.callback(os.environ.update, {name: os.environ.pop(name) for name in legacy if name in os.environ})
