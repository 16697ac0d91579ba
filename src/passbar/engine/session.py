"""One command's cases, agent and judge, loaded and checked before anything is paid for."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import msgspec
from msgspec.structs import replace

from passbar import jsondata, redaction
from passbar.agents.protocol import Agent
from passbar.agents.registry import build_agent
from passbar.cases.identity import blank_results
from passbar.cases.loader import Loader
from passbar.config import Project, Target, variables_in
from passbar.engine.grading import Grader
from passbar.engine.live import Hook, LiveSource
from passbar.engine.trials import Entry, entry_for
from passbar.errors import Stop, Trouble, UsageError
from passbar.meter import UNMETERED
from passbar.model import Case
from passbar.results import CaseResult
from passbar.runtime import Runtime
from passbar.scorers.context import Judge
from passbar.settings import ModelSettings

_NO_JUDGE_HINT = "pass --judge-model provider/model, or set model under [judge] in passbar.toml"
_NO_AGENT_HINT = "pass --agent file.py:name or a URL, or add a [targets.NAME] to passbar.toml"


class Session:
    """`load`, then `connect_agent` if the agent will be called, then `prepare`."""

    def __init__(self, project: Project, command: str, flags: Mapping[str, Any] = {}) -> None:
        self.project = project
        self.settings = project.settings
        self.command = command
        self.flags = dict(flags)
        self.runtime = Runtime(project.root, project.settings)
        self.selectors: list[str] = []
        self.cases: list[Case] = []
        self.target: Target | None = None
        self.agent: Agent | None = None
        # The agent and target named by results that are being rescored.
        self.recorded_from: tuple[str, str | None] = ("", None)
        # Why the run is over before it began.
        self.stop: Stop | None = None
        self.judge_model: str | None = None
        self.entries: list[Entry] = []
        # Every case of the project, selected or not, with no trials.
        self.all_results: list[CaseResult] = []
        self.all_cases: list[Case] = []

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.runtime.release()

    @property
    def is_filtered(self) -> bool:
        return len(self.cases) < len(self.all_cases)

    @property
    def target_name(self) -> str | None:
        return self.target.name if self.target else self.recorded_from[1]

    @property
    def address(self) -> str:
        table = self.target.table if self.target else {}
        return redaction.redact(
            self.agent.traits.address if self.agent else str(table.get("agent", self.recorded_from[0]))
        )

    def load(self, selectors: Sequence[str] = ()) -> None:
        self.selectors = list(selectors)
        self.all_cases, self.cases = Loader(self.project, self.runtime).from_files(selectors)

    def load_objects(self, objects: Iterable[Any]) -> None:
        self.all_cases, self.cases = Loader(self.project, self.runtime).from_objects(objects)

    def use(self, cases: Sequence[Case]) -> None:
        """Cases that are already compiled."""
        self.all_cases = self.cases = list(cases)

    def connect_agent(self, target: Target | None = None) -> None:
        cases = [case for case in self.cases if not case.skip_reason]
        self.target = target or self.project.target()
        if self.target is None:
            if any(case.run is None for case in cases):
                raise UsageError("there is no agent to run the cases against", _NO_AGENT_HINT, code="config")
            return
        try:
            self.agent = build_agent(self.target, self.runtime)
        except Stop as stop:
            self.stop = stop
            return
        for key in ("command", "start"):
            self.runtime.provenance.name(self.target.table.get(key, ()))
        traits = self.agent.traits
        if self.settings.budget_tokens and not traits.may_report_usage:
            raise UsageError(f"{UNMETERED}: {self.address} reports no usage", "use --budget-calls")

    def prepare(self, *, judge: bool = True) -> None:
        """Find the judge, unless told not to, and make the entries to run."""
        by_name = {c.name: c for c in self.cases if not c.skip_reason for s in c.scorers if s.may_judge}
        askers = list(by_name.values())
        self.grader = Grader(
            self.runtime, self._judge(askers) if judge and askers else _Absent(_NO_JUDGE_HINT)
        )
        self.all_results = blank_results(self.all_cases, self.judge_model, self.project.root)
        results = {result.name: result for result in self.all_results}
        self.entries = [entry_for(case, results[case.name], judged=bool(askers)) for case in self.cases]

    def keep(self, entries: Sequence[Entry]) -> None:
        """Narrow the run to these."""
        self.entries = list(entries)
        self.cases = [entry.case for entry in entries]

    def live_source(self) -> LiveSource:
        source = LiveSource(self.agent, self.runtime, self.grader)
        if self.target and not self.stop:
            with self.target.config.blamed():
                for name in ("setup", "teardown"):
                    if reference := self.target.table.get(name):
                        setattr(source, name, Hook(name, reference, self.runtime))
        if not self.stop and any(case.simulate and not case.skip_reason for case in self.cases):
            from passbar.llm.assistant import Assistant

            own = self.project.model("simulator")
            settings = own if own.model or own.python else self.judge_settings()
            if settings is None:
                raise UsageError("a simulated user needs a model", "set model under [simulator] or [judge]")
            source.simulator = Assistant(settings, self.runtime, "simulator")
        return source

    def judge_settings(self, flag: str | None = None) -> ModelSettings | None:
        """`--judge-model`, else `[judge]`, else the agent's own model."""
        from passbar.llm.providers import provider_of

        flag = flag or self.settings.judge_model
        settings = self.project.model("judge")
        if not (settings.model or settings.python or settings.base_url):
            own = self._agents_model() if not provider_of(flag) else None
            settings = replace(own, params=settings.params) if own else settings
        # Another provider gets neither this one's address nor its key.
        if provider_of(flag) and settings.model and provider_of(flag) != provider_of(settings.model):
            settings = ModelSettings()
        if flag:
            return replace(settings, model=flag, python=None)
        if settings.model and settings.python:
            raise UsageError("judge has both model and python", "keep one", file=self.project.config.name)
        return settings if settings.model or settings.python else None

    def target_digest(self) -> str:
        """Changes with anything that could change the agent's replies, but not with a renewed key."""
        table = self.target.table if self.target else {}
        names = variables_in(table)
        if table.keys() & {"agent", "command", "start"}:
            # An agent that we run sees `.env`.
            for_judge = variables_in(self.project.tables.judge)
            names += [name for name in self.project.dotenv_names if name not in for_judge]
        names = [name for name in names if not redaction.names_a_secret(name)]
        keyless = {key: value for key, value in table.items() if key != "api_key"}
        code = self.runtime.provenance.code_digest(str(keyless.get("agent", "")))
        facts = [keyless, [os.environ.get(name) for name in names], code]
        return jsondata.digest(msgspec.json.encode(jsondata.plain(facts), order="deterministic"))

    def _agents_model(self) -> ModelSettings | None:
        if self.agent:
            return self.agent.traits.model
        target = self.target or self.project.target()
        # Building any other kind would import the user's agent.
        return (
            build_agent(target, self.runtime).traits.model
            if target and target.table.get("type") == "chat"
            else None
        )

    def _judge(self, askers: Sequence[Case]) -> Judge:
        from passbar.judging.judge import ModelJudge

        certain = next((case for case in askers if any(scorer.criterion for scorer in case.scorers)), None)
        try:
            if (settings := self.judge_settings()) is None:
                place = certain or askers[0]
                raise UsageError(
                    "a check needs a judge, and none is set", _NO_JUDGE_HINT, file=place.file, line=place.line
                )
            judge = ModelJudge(settings, self.runtime)
        except UsageError as error:
            # A scorer that takes `ctx` may never ask.
            if certain and not self.stop:
                error.code = "judge"
                raise
            return _Absent(error.problems[0].hint or str(error))
        self.judge_model = settings.python or settings.model
        return judge


class _Absent:
    def __init__(self, hint: str) -> None:
        self._hint = hint

    async def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Trouble("judge", f"there is no judge to ask; {self._hint}")

    verdict = rate = ask = _refuse
