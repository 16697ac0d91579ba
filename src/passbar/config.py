"""Finds the project, and reads its config and `.env`."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from passbar import files, redaction
from passbar.errors import Problem, UsageError
from passbar.settings import PATH_SETTINGS, ModelSettings, Settings
from passbar.text import did_you_mean
from passbar.validation import convert

T = TypeVar("T")

CONFIG_FILE = "passbar.toml"
_VARIABLE = r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}"
_SECRET_KEYS = ("url", "base_url", "headers", "api_key")
_DEV_TARGET = '[targets.dev]\ntype = "http"\nurl = "http://127.0.0.1:8000/chat"'


class _Tables(Struct, frozen=True):
    targets: dict[str, dict[str, Any]] = {}
    judge: dict[str, Any] = {}
    simulator: dict[str, Any] = {}
    always: dict[str, Any] = {}


class ConfigFile(Struct, frozen=True):
    name: str = CONFIG_FILE
    text: str = ""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give the problems raised inside this file's name, and the line of the key that they name."""
        try:
            yield
        except UsageError as error:
            if self.text:
                error.problems = [p if p.file else self._placed(p) for p in error.problems]
                error.code = "config" if error.code == "usage" else error.code
            raise

    def _placed(self, problem: Problem) -> Problem:
        named = re.match(r"(?:unknown \w+ )?([\w.${}-]+)", problem.message)
        position = max(self.text.find("[tool.passbar"), 0)
        line = None
        for key in named[1].split(".") if named else ():
            pattern = rf"(?m)^[^#\n]*?(?<![\w-]){re.escape(key)}" + ("" if "$" in key else r"\"?\s*[=.\]]")
            start = self.text.rfind("\n", 0, position) + 1
            if found := re.compile(pattern).search(self.text, start):
                position = found.end()
                line = self.text.count("\n", 0, position) + 1
        return problem._replace(file=self.name, line=line)


class Target(Struct, frozen=True):
    """One `[targets.NAME]`, or what `--agent` stands for. `table` still has its `${NAME}`s."""

    name: str | None
    table: dict[str, Any]
    config: ConfigFile = ConfigFile()
    # The agent itself, when `evaluate` was handed one.
    agent: Any = None

    def settings(self, kind: type[T]) -> T:
        with self.config.blamed():
            return convert(expand(self.table), kind, f"targets.{self.name}" if self.name else "")


class Project(Struct, frozen=True):
    root: Path
    settings: Settings
    config: ConfigFile
    tables: _Tables
    dotenv_names: list[str]

    def model(self, table: str) -> ModelSettings:
        """`[judge]` or `[simulator]`."""
        with self.config.blamed():
            return convert(expand(getattr(self.tables, table)), ModelSettings, table)

    def target(self) -> Target | None:
        """The target in use; None if the project has none."""
        if self.settings.agent:
            return target_for(self.settings.agent)
        targets, name = self.tables.targets, self.settings.target
        if name is None and len(targets) > 1:
            hint = f'pass --target, or set target = "{next(iter(targets))}" in {self.config.name}'
            raise UsageError(f"there are several targets: {', '.join(targets)}", hint)
        name = name or next(iter(targets), None)
        if name is not None and name not in targets:
            lines = _DEV_TARGET.replace("dev", name)
            if self.config.name.endswith("pyproject.toml"):
                lines = lines.replace("[targets", "[tool.passbar.targets")
            hint = (name != "dev" and did_you_mean(name, targets)) or f"add to {self.config.name}:\n{lines}"
            raise UsageError(f"there is no target named {name}", hint, code="config")
        return Target(name, targets[name], self.config) if name else None


def target_for(agent: str) -> Target:
    is_url = agent.startswith(("http://", "https://"))
    return Target(None, {"type": "http", "url": agent} if is_url else {"type": "python", "agent": agent})


def load_project(flags: Mapping[str, Any], folder: Path | None = None) -> Project:
    """`flags` are settings that beat the config; paths in them start at the working folder."""
    here = (folder or Path.cwd()).resolve()
    root, config, data = _find_config(here)
    dotenv_names = _load_dotenv(root)
    redaction.add_named(os.environ)
    with config.blamed():
        tables = convert(data, _Tables)
        for name in ("judge", "simulator"):
            convert(getattr(tables, name), ModelSettings, name)
        overridden = {*flags, *_Tables.__struct_fields__, *(["agent"] if "target" in flags else [])}
        keys = _rooted(expand({key: data[key] for key in data if key not in overridden}), root, root)
        try:
            convert(keys, Settings)
        except UsageError as error:
            raise UsageError.of([_with_tables_hint(problem) for problem in error.problems]) from None
    try:
        settings = convert(keys | _rooted(flags, here, root), Settings)
    except UsageError as error:
        raise UsageError.of([_as_flag(problem) for problem in error.problems]) from None
    return Project(root, settings, config, tables, dotenv_names)


def _with_tables_hint(problem: Problem) -> Problem:
    known = (*Settings.__struct_fields__, *_Tables.__struct_fields__)
    key = problem.message.removeprefix("unknown key ")
    return (
        problem._replace(hint=did_you_mean(key, known) or problem.hint) if key != problem.message else problem
    )


def _as_flag(problem: Problem) -> Problem:
    key, _, rest = problem.message.partition(" ")
    is_setting = key in Settings.__struct_fields__
    return problem._replace(message=f"--{key.replace('_', '-')} {rest}") if is_setting else problem


def _rooted(keys: Mapping[str, Any], base: Path, root: Path) -> dict[str, Any]:
    rooted = dict(keys)
    for key in PATH_SETTINGS:
        if isinstance(rooted.get(key), str | Path) and str(rooted[key]).strip():
            rooted[key] = (
                os.path.relpath(base / rooted[key]) if not Path(rooted[key]).anchor else str(rooted[key])
            )
    agent = rooted.get("agent")
    if isinstance(agent, str) and base != root and (base / agent.rpartition(":")[0]).is_file():
        rooted["agent"] = os.path.relpath(base / agent, root)
    return rooted


def _find_config(here: Path) -> tuple[Path, ConfigFile, dict[str, Any]]:
    for folder in (here, *here.parents):
        for name in (CONFIG_FILE, "pyproject.toml"):
            path = folder / name
            if not path.is_file() or (name != CONFIG_FILE and b"passbar" not in files.read_bytes(path)):
                continue
            config = ConfigFile(os.path.relpath(path), files.read_text(path, os.path.relpath(path)))
            data = _parse_toml(config)
            table = data if name == CONFIG_FILE else data.get("tool", {}).get("passbar")
            if table is not None:
                return folder, config, table
    return here, ConfigFile(), {}


def _parse_toml(config: ConfigFile) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(config.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        hint = 'text needs straight quotes, as in key = "value", and a key can be set only once'
        raise UsageError(
            f"is not valid TOML: {error}", hint, file=config.name, line=line and int(line[1]), code="config"
        ) from None


def _load_dotenv(root: Path) -> list[str]:
    """The names that it sets."""
    path = root / ".env"
    if not path.is_file():
        return []
    from io import StringIO

    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    shown = os.path.relpath(path)
    text = files.read_text(path, shown)
    for binding in parse_stream(StringIO(text)):
        source, line = binding.original
        if binding.error or "\0" in source or (binding.key and not re.fullmatch(r"[\w.-]+", binding.key)):
            line += source[: -len(source.lstrip())].count("\n")
            raise UsageError("cannot be read", "write NAME=value", file=shown, line=line, code="config")
    values = dotenv_values(stream=StringIO(text))
    redaction.add_named(values)
    for name, value in values.items():
        if value and not os.environ.get(name):
            # As the system would have passed it, whatever the locale.
            os.environ[name] = os.fsdecode(value.encode())
    return list(values)


def variables_in(table: Mapping[str, Any]) -> list[str]:
    return re.findall(_VARIABLE, str(table))


def expand(value: Any, secret: bool = False) -> Any:
    """`value` with each `${NAME}` filled in. What goes into a URL, a header or a key is a secret."""
    if isinstance(value, dict):
        return {key: _expand_entry(key, item, secret) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, secret) for item in value]
    if isinstance(value, str) and "${" in value:
        return re.sub(_VARIABLE, lambda found: _variable(found[1], secret), value)
    return value


def _expand_entry(key: str, item: Any, secret: bool) -> Any:
    item = expand(item, secret or key in _SECRET_KEYS)
    if isinstance(item, str) and (key == "api_key" or (secret and _carries_a_key(key))):
        redaction.add(item.rpartition(" ")[2])
    return item


def _carries_a_key(header: str) -> bool:
    return header.lower().endswith("authorization") or redaction.names_a_secret(header)


def _variable(name: str, secret: bool) -> str:
    # CI systems pass a secret that was never set as an empty value.
    if not (value := os.environ.get(name)):
        raise UsageError(f"${{{name}}} is not set", "set it in the environment, or in the project's .env")
    if secret:
        redaction.add(value)
    return value.strip() if secret else value
