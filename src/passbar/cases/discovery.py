"""Finds a project's case files, and picks cases by selector and tag."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from passbar.errors import Problem, UsageError
from passbar.model import Case
from passbar.text import did_you_mean

EVALS_FOLDER = "evals"
_HIDDEN = ("_", ".")
# File ending to `module:reader`; a reader takes the file's text and yields rows.
READERS = {
    ".jsonl": "passbar.cases.json_files:read_jsonl",
    ".json": "passbar.cases.json_files:read_json",
    ".yaml": "passbar.cases.yaml_files:read_yaml",
    ".yml": "passbar.cases.yaml_files:read_yaml",
    ".csv": "passbar.cases.csv_files:read_csv",
}
NOT_SOURCE = frozenset({"node_modules", "build", "dist", "venv", "site-packages", "__pycache__"})
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def project_files(root: Path) -> list[Path]:
    """Data files under `evals/`, the Python files directly in it, and `*.eval.py` anywhere."""
    evals = root / EVALS_FOLDER
    elsewhere = _walk(root, evals, data=False)
    return [*(files_in(evals) if evals.is_dir() else ()), *elsewhere]


def is_case_file(path: Path, root: Path) -> bool:
    """Whether a data file saved there would be read as cases."""
    path, evals = path.resolve(), root / EVALS_FOLDER
    if not path.is_relative_to(evals) or path.suffix.lower() not in READERS:
        return False
    return not any(part.startswith(_HIDDEN) for part in path.relative_to(evals).parts)


def files_in(folder: Path) -> list[Path]:
    paths = list(_walk(folder, None, data=True))
    hint = "end its name in .jsonl, .json, .yaml or .csv; or start it with _ if it holds no cases"
    if misnamed := [Problem("would not be read", hint, os.path.relpath(p)) for p in paths if _is_misnamed(p)]:
        raise UsageError.of(misnamed, "load")
    return [
        path
        for path in paths
        if path.suffix.lower() in READERS
        or path.name.endswith(".eval.py")
        or (path.parent == folder and folder.name == EVALS_FOLDER and _may_hold_evals(path))
    ]


def _is_misnamed(path: Path) -> bool:
    """Notepad adds .txt to a name unasked."""
    return path.name.lower().endswith((".ndjson", *(f"{ending}.txt" for ending in READERS)))


def _may_hold_evals(path: Path) -> bool:
    return path.suffix == ".py" and path.name != "conftest.py"


def _walk(top: Path, without: Path | None, *, data: bool) -> Iterator[Path]:
    """Among cases, links are followed, and a folder may be named build."""
    seen = set()
    for folder, folders, names in os.walk(top, followlinks=data, onerror=_unreadable if data else None):
        is_environment = folder != str(top) and any(m in names or m in folders for m in ENVIRONMENT_MARKS)
        if is_environment or folder == str(without) or (data and os.path.realpath(folder) in seen):
            folders.clear()
            continue
        seen.add(os.path.realpath(folder) if data else "")
        hidden = (*_HIDDEN, "node_modules") if data else (".",)
        folders[:] = sorted(f for f in folders if not f.startswith(hidden) and (data or f not in NOT_SOURCE))
        # "~$" marks the lock file of an open spreadsheet.
        wanted = (n for n in names if not n.startswith((*_HIDDEN, "~$")) and (data or n.endswith(".eval.py")))
        yield from (Path(folder, name) for name in sorted(wanted))


def _unreadable(error: OSError) -> None:
    raise UsageError(f"cannot be read: {error.strerror}", file=error.filename, code="file")


def files_named_by(selector: str, root: Path, known: Sequence[Path]) -> list[Path]:
    """The case files in the file or folder that `selector` names, which may be outside `evals/`."""
    for path in (Path(os.path.abspath(selector)), Path(os.path.abspath(root / selector))) if selector else ():
        if os.path.isfile(path) and (path.suffix.lower() in READERS or path.suffix == ".py"):
            return [path]
        if os.path.isdir(path):
            return [file for file in known if file.is_relative_to(path)] or files_in(path)
    return []


def matching(selector: str, cases: Sequence[Case], by_name: dict[str, Case]) -> list[Case]:
    """The case with this name, or else the cases whose file has it in its path."""
    if selector in by_name:
        return [by_name[selector]]
    part = selector.replace("\\", "/")
    if part and (found := [case for case in cases if part in case.file]):
        return found
    hint = did_you_mean(selector, {*by_name, *(case.file for case in cases)})
    raise UsageError(
        f"no case or case file matches {selector!r}", hint or "`passbar list` shows them", code="selector"
    )


def tagged(cases: list[Case], wanted: Sequence[str], unwanted: Sequence[str]) -> list[Case]:
    if wanted:
        cases = [case for case in cases if not set(wanted).isdisjoint(case.tags)]
    return [case for case in cases if set(unwanted).isdisjoint(case.tags)] if unwanted else cases
