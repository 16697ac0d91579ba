"""What the coordinator and a Dask worker say to each other."""

from typing import Any

from msgspec import Struct

from passbar.model import Source, Usage
from passbar.results import Fault, Trial

WORKER_LOST = "a Dask worker died in mid-conversation"
# The ticket of the answer that a worker gives when it has wound down.
LAST = "last"


class Bundle(Struct):
    """All that a worker needs to load the project."""

    version: str
    archive: bytes
    flags: dict[str, Any]
    case_files: list[str]
    # By case name, to tell whether a worker's copy of the case says the same.
    input_digests: dict[str, str]


class Request(Struct):
    # Used once: a rerun has another.
    ticket: str
    case: str
    number: int


class Answer(Struct, omit_defaults=True):
    """A trial, or a reason to stop the run, or how the conversation was lost."""

    ticket: str
    trial: Trial | None = None
    stop: Fault | None = None
    lost: str | None = None
    # What the worker has spent since its last answer.
    calls: list[Source] = []
    usage: list[tuple[Source, Usage | None]] = []
    # The worker's secrets that stand in this answer, which checks must see and outputs must not.
    secrets: list[str] = []
    notes: list[str] = []
    late_tools: list[str] = []
