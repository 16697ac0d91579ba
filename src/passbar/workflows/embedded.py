"""`evaluate`: the engine inside the caller's process, with no supervisor."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from passbar.cases.compile import Eval

if TYPE_CHECKING:
    from passbar.engine.run import Run
    from passbar.results import Results

Cases = Eval | Mapping[str, Any] | str | Path | Iterable[Eval | Mapping[str, Any] | str | Path] | None


def evaluate(cases: Cases = None, agent: Any = None, **settings: Any) -> "Results":
    """Run `cases` and return the results. Raises UsageError where the command would exit 2.

    `cases` are evals, dicts shaped like a line of a case file, or selectors; by default, the project's.
    `agent` is the agent itself or what `--agent` takes. `settings` are the keys of `passbar.toml`.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_evaluate, cases, agent, settings).result()
    from passbar.engine.run import INTERRUPTED

    results = _evaluate(cases, agent, settings)
    if results.stopped and results.stopped.message == INTERRUPTED:
        raise KeyboardInterrupt
    return results


async def evaluate_async(cases: Cases = None, agent: Any = None, **settings: Any) -> "Results":
    """`evaluate` without blocking the running loop, on which async agents and scorers then run."""
    runs: list[Run] = []
    try:
        return await asyncio.to_thread(
            _evaluate, cases, agent, settings, asyncio.get_running_loop(), runs.append
        )
    finally:
        for run in runs:
            run.interrupt()


def _evaluate(
    cases: Cases,
    agent: Any,
    settings: dict[str, Any],
    loop: asyncio.AbstractEventLoop | None = None,
    started: Callable[["Run"], None] = lambda run: None,
) -> "Results":
    from passbar.config import Target, load_project
    from passbar.engine.session import Session
    from passbar.workflows.evaluation import finish, prepared_run
    from passbar.workflows.outputs import Outputs

    target = None
    if isinstance(agent, str):
        settings = settings | {"agent": agent}
    elif agent is not None:
        name = getattr(agent, "__qualname__", type(agent).__qualname__)
        target = Target(None, {"type": "python", "agent": name}, agent=agent)
    given = [cases] if isinstance(cases, Eval | Mapping | str | Path) else list(cases or ())
    with Session(load_project(settings), "evaluate") as session:
        session.runtime.user_code.borrowed_loop = loop
        outputs = Outputs(session.settings, session.runtime.store)
        if cases is None or (given and all(isinstance(each, str | Path) for each in given)):
            session.load([str(each) for each in given])
        else:
            session.load_objects(given)
        session.connect_agent(target)
        session.prepare()
        run, plan = prepared_run(session, None)
        started(run)
        return finish(run, plan, outputs)
