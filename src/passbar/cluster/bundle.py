"""The part of a project that travels to Dask workers."""

import io
import os
import subprocess
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec

from passbar import files, limits, redaction
from passbar.cases.discovery import ENVIRONMENT_MARKS, NOT_SOURCE
from passbar.cluster.wire import Bundle
from passbar.config import CONFIG_FILE
from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.settings import Settings
from passbar.text import listing

BUNDLE_BYTES = 64 * limits.MEGABYTE
_KEY_FILES = (".env", ".pem", ".key", ".p12", ".pfx")
_FOR_WORKERS = ("concurrency", "timeout", "judge_model", "threshold")


def bundle_for(session: Session) -> Bundle:
    """Raises UsageError for a project that cannot travel."""
    case_files = list(dict.fromkeys(case.file for case in session.cases))
    digests = {entry.case.name: entry.result.input_digest for entry in session.entries}
    if session.target and session.target.agent is not None:
        raise UsageError("--dask cannot send an agent object", 'name it, as in "agent.py:reply"')
    return Bundle(version("passbar"), _archive(session, case_files), _flags(session), case_files, digests)


def unpack(archive: bytes) -> None:
    """Into the working folder."""
    with ZipFile(io.BytesIO(archive)) as packed:
        for member in packed.infolist():
            # The program of a `command` target has to stay executable.
            os.chmod(packed.extract(member), member.external_attr >> 16 & 0o700 | 0o600)


def _flags(session: Session) -> dict[str, Any]:
    """Every setting but the agent, so that a worker needs no variable that only the coordinator uses."""
    settings = session.settings
    flags = msgspec.structs.asdict(Settings()) | {key: getattr(settings, key) for key in _FOR_WORKERS}
    del flags["agent"], flags["target"]
    # One from the config may hold a `${NAME}`, which a worker fills in itself.
    if "agent" in session.flags and settings.agent:
        flags["agent"] = settings.agent.removeprefix(os.path.join(session.project.root, ""))
    elif not settings.agent:
        flags["target"] = settings.target
    return flags


def _archive(session: Session, case_files: list[str]) -> bytes:
    root, content, held_back = session.project.root, io.BytesIO(), []
    sizes = {name: (root / name).stat().st_size for name in _project_files(root)}
    config = Path(session.project.config.name).name if session.project.config.text else None
    needed = {*case_files, *([config] if config else [])}
    for name in sorted(needed - sizes.keys()):
        hint = "a worker gets only the project's files that are neither hidden nor ignored by git"
        raise UsageError(f"--dask cannot send {name} to the workers", hint)
    if sum(sizes.values()) > BUNDLE_BYTES:
        largest = listing(sorted(sizes, key=sizes.__getitem__, reverse=True)[:3])
        message = f"the project is over the limit of {BUNDLE_BYTES // limits.MEGABYTE} MB for --dask"
        raise UsageError(message, f"move out, or have git ignore, what workers don't need: {largest}")
    with ZipFile(content, "w") as archive:
        for name in sizes:
            data = files.read_bytes(root / name, name)
            if not redaction.found_in(data):
                member = ZipInfo.from_file(root / name, name, strict_timestamps=False)
                archive.writestr(member, data, ZIP_DEFLATED, 1)
            elif name in needed or name.endswith(".py"):
                hint = "read it from the environment, and set it on the workers too"
                raise UsageError("holds a secret, which --dask will not send", hint, file=name)
            else:
                held_back.append(name)
        if config is None and CONFIG_FILE not in sizes:
            # Or a worker would look for one in the folders above.
            archive.writestr(CONFIG_FILE, "")
    if held_back:
        session.runtime.note(f"not sent to the workers, for holding a secret: {listing(held_back)}")
    return content.getvalue()


def _project_files(root: Path) -> Iterator[str]:
    ignored = _ignored_by_git(root)

    def travels(path: Path) -> bool:
        if path.name.startswith(".") or path.relative_to(root).as_posix() in ignored:
            return False
        if path.is_symlink():
            # Only as much as the file that it leads to would.
            real = Path(os.path.realpath(path))
            inside = real.is_relative_to(root) and real.is_file()
            return inside and all(travels(p) for p in (real, *real.parents) if root in p.parents)
        if path.is_dir():
            return path.name not in NOT_SOURCE and not any((path / m).exists() for m in ENVIRONMENT_MARKS)
        return path.is_file() and not path.name.lower().endswith(_KEY_FILES)

    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if travels(Path(folder, name))]
        paths = (Path(folder, name) for name in names)
        yield from (path.relative_to(root).as_posix() for path in paths if travels(path))


def _ignored_by_git(root: Path) -> set[str]:
    """Where people keep credentials and large data. Empty outside a repository."""
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    try:
        listed = subprocess.run(command, cwd=root, capture_output=True).stdout
    except FileNotFoundError:
        return set()
    return {os.fsdecode(name).rstrip("/") for name in listed.split(b"\0")}
