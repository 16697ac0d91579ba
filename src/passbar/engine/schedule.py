"""The order in which trials start: the slowest first, so that none of them is left for last."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from passbar import files
from passbar.engine.trials import Job
from passbar.errors import UsageError
from passbar.results import CaseResult
from passbar.store import Store

_SLOW_MS = 100
_MOST_REMEMBERED = 20_000


def in_starting_order(jobs: list[Job], store: Store, concurrency: int) -> list[Job]:
    # One at a time, order saves nothing, and file order is what people expect.
    if 1 < concurrency < len(jobs):
        if times := _read(store):
            jobs.sort(key=lambda job: -times.get(job.entry.result.id, 0))
        # A broken judge shows at once, not after every other case is paid for.
        first_judged = next((position for position, job in enumerate(jobs) if job.entry.may_judge), 0)
        jobs.insert(0, jobs.pop(first_judged))
    return jobs


def remember(cases: Sequence[CaseResult], store: Store) -> None:
    before = _read(store)
    now = before | {case.id: case.trials[0].ms or 0 for case in cases if case.trials}
    slow = sorted(((ms, name) for name, ms in now.items() if ms >= _SLOW_MS), reverse=True)
    if slow or before:
        with suppress(UsageError):
            times = {name: ms for ms, name in slow[:_MOST_REMEMBERED]}
            files.write_whole(store.folder / "times.json", msgspec.json.encode(times))


def _read(store: Store) -> dict[str, int]:
    try:
        return msgspec.json.decode((store.folder / "times.json").read_bytes(), type=dict[str, int])
    except (OSError, msgspec.DecodeError):
        return {}
