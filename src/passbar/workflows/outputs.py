"""The files that a run leaves: checked before it starts, written when it ends."""

import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import msgspec

from passbar import files
from passbar.cases.discovery import is_case_file
from passbar.errors import UsageError
from passbar.results import Fault, Results
from passbar.settings import Settings
from passbar.store import Store, read_results

REPORTS = ("junit", "markdown", "html")


class Outputs:
    def __init__(self, settings: Settings, store: Store | None) -> None:
        """Raises UsageError now for what would otherwise fail after the run is paid for."""
        self._store = store
        # Absolute, since user code may change the working folder.
        self._paths = {
            kind: Path(path).absolute() for kind in ("out", *REPORTS) if (path := getattr(settings, kind))
        }
        taken = {os.path.realpath(settings.baseline): "baseline"} if settings.baseline else {}
        for kind, path in self._paths.items():
            if (other := taken.setdefault(os.path.realpath(path), kind)) != kind and not files.is_device(
                path
            ):
                raise UsageError(f"--{kind} and --{other} name the same file, {path}", code="file")
            if store and is_case_file(path, store.root):
                hint = "save it outside evals/, or start its name with _"
                raise UsageError(f"--{kind} {path.name} would be read as cases", hint, code="file")
            files.check_writable(path)
        self.earlier = [read_results(Path(settings.compare))] if settings.compare else []

    def write(self, results: Results) -> None:
        if self.earlier:
            from passbar.gate.compare import compare

            results.compare = compare(self.earlier[-1].cases, results.cases)
        content = [msgspec.json.encode(results), b"\n"]
        if self._store:
            # The journal holds the same facts, so a full disk here need not keep the other outputs back.
            with suppress(UsageError):
                files.write_whole(self._store.results(results.run_id), content)
        for kind, path in self._paths.items():
            render = None if kind == "out" else import_module(f"passbar.reports.{kind}").render
            try:
                files.write_whole(path, render([*self.earlier, results]) if render else content)
            except UsageError as error:
                results.finished, results.gate.passed = False, False
                results.stopped = results.stopped or Fault("harness", str(error))
                results.gate.reasons.append(str(error))
