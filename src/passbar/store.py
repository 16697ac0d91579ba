"""The `.passbar/` folder: journals, saved results and the judge's cache."""

import os
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from passbar import files, jsondata, limits
from passbar.errors import UsageError
from passbar.isolation.process import try_lock
from passbar.results import SCHEMA_VERSION, CaseResult, Results
from passbar.text import did_you_mean


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def folder(self) -> Path:
        """In the project; if that is read-only, in the user's cache folder or the temporary one."""
        with suppress(OSError):
            return _prepared(self.root / ".passbar")
        name = f"passbar-{jsondata.digest(os.fsencode(self.root))}"
        with suppress(OSError, RuntimeError):
            return _prepared(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / name)
        from tempfile import mkdtemp

        return _prepared(Path(mkdtemp(prefix=name)))

    def journal(self, run_id: str) -> Path:
        return self.folder / "runs" / f"{run_id}.jsonl"

    def results(self, run_id: str) -> Path:
        return self.folder / "runs" / f"{run_id}.json"

    def journals(self) -> list[Path]:
        """Newest first."""
        return sorted((self.folder / "runs").glob("*.jsonl"), reverse=True)

    def latest_results(self, *, rescored: bool = True) -> Path | None:
        paths = (self.folder / "runs").glob("*.json")
        return max((path for path in paths if rescored or _command_of(path) != "rescore"), default=None)

    def read_latest(self, *, rescored: bool = True) -> Results:
        if path := self.latest_results(rescored=rescored):
            return read_results(path)
        raise UsageError(
            "no run has been recorded in this project", "run `passbar eval` first", code="no_run"
        )

    def later_unsaved_run(self, results: Results) -> list[str]:
        """A sentence, if a later `eval` has left no results: it was killed, or is still going."""
        later = (path for path in self.journals() if path.stem > results.run_id and not _command_of(path))
        unsaved = next((path for path in later if not path.with_suffix(".json").exists()), None)
        return [f"The later run {unsaved.stem} is unfinished, and is not used here."] if unsaved else []

    def prune(self) -> None:
        """Keep the latest runs of each command, so that audits and the like push out no paid replies."""
        seen: Counter[str] = Counter()
        for path in self.journals():
            command = _command_of(path)
            seen[command] += 1
            with suppress(OSError):
                if seen[command] > limits.KEPT_RUNS and not in_use(path):
                    path.with_suffix(".json").unlink(missing_ok=True)
                    path.unlink()


def _command_of(run: Path) -> str:
    """A run's id ends in its command, but for `eval`."""
    return "".join(run.stem.split("-")[3:])


def in_use(journal: Path) -> bool:
    with journal.open("rb") as file:
        return not try_lock(file)


def _prepared(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "runs").mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    if not os.access(folder / "runs", os.W_OK):
        raise PermissionError
    return folder


class _Envelope(msgspec.Struct, rename="camel"):
    data: msgspec.Raw = msgspec.Raw()
    schema_version: int | None = None


def read_results(path: Path) -> Results:
    """A file written by `--out`, or a saved `--json` envelope."""
    content: bytes | msgspec.Raw = files.read_text(path, limit=limits.RESULTS_BYTES).encode()
    try:
        outer = msgspec.json.decode(content, type=_Envelope)
        if outer.data:
            content = outer.data
            outer = msgspec.json.decode(content, type=_Envelope)
        if (outer.schema_version or 0) > SCHEMA_VERSION:
            raise UsageError("was written by a newer passbar", "upgrade passbar", file=str(path), code="file")
        return msgspec.json.decode(content, type=Results)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = "write one with `passbar eval --out FILE`"
        raise UsageError(f"is not a results file: {error}", hint, file=str(path), code="file") from None


def case_named(name: str, results: Results) -> CaseResult:
    cases = {case.name: case for case in results.cases}
    if name not in cases:
        raise UsageError(
            f"run {results.run_id} has no case {name!r}", did_you_mean(name, cases), code="selector"
        )
    return cases[name]
