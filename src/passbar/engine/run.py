"""A run: waves of trials until the plan wants no more, journalled, then the verdict."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from passbar import redaction
from passbar.engine import journaling, schedule
from passbar.engine.pool import Pool
from passbar.engine.session import Session
from passbar.engine.sources import Source
from passbar.engine.trials import Job
from passbar.errors import Stop
from passbar.gate.outcomes import case_status, summarise
from passbar.gate.plan import Plan
from passbar.isolation import link
from passbar.journal import Fact, Read, Spent
from passbar.results import CaseResult, Fault, Gate, Results, Trial

INTERRUPTED = "interrupted"
# Past the timeout by this much, a silent engine is held by user code.
_STALL_MARGIN = 2.0
# How long `teardown` and the like may take once a run is cut short.
_WIND_DOWN_SECONDS = 3.0


class Observer(Protocol):
    def began(self, address: str, target: str | None, cases: int) -> None: ...

    def progressed(self, done: int, wanted: int) -> None: ...

    def case_ended(self, case: CaseResult) -> None:
        """Its trials so far are all in. A plan may yet want more, and has the last word on its status."""


class Silent:
    def began(self, address: str, target: str | None, cases: int) -> None:
        pass

    def progressed(self, done: int, wanted: int) -> None:
        pass

    def case_ended(self, case: CaseResult) -> None:
        pass


class Run:
    def __init__(
        self,
        session: Session,
        source: Source,
        plan: Plan,
        observer: Observer | None = None,
        resume: Path | None = None,
    ) -> None:
        self._session = session
        self._runtime = session.runtime
        self._source = source
        self._plan = plan
        self._observer = observer or Silent()
        self._began = time.perf_counter()
        self._header, self._journal, self._replay = journaling.begin(session, resume, live=source.is_live)
        self._cases = [entry.result for entry in session.entries]
        self._done = self._wanted = self._calls_journalled = 0
        self._stopped_trials: list[tuple[Job, Trial]] = []
        self._cut: Callable[[Stop], object] | None = None
        self._stop = session.stop
        if link.recovery and link.recovery.cause == "interrupt":
            self._stop = Stop("harness", INTERRUPTED)

    def interrupt(self) -> None:
        """From any thread."""
        self._stop = self._stop or Stop("harness", INTERRUPTED)
        if self._cut:
            self._cut(self._stop)

    def execute(self, publish: Callable[[Results], None] = lambda results: None) -> Results:
        """`publish` writes the outputs. Until it has, the run counts as unfinished and can be resumed."""
        session = self._session
        self._journal.closing_facts = self._closing_facts
        self._runtime.before_call = self._before_call
        try:
            link.start_heartbeat(self._header.run_id, session.settings.timeout + _STALL_MARGIN)
            self._observer.began(session.address, session.target_name, len(self._cases))
            with link.no_green_exit():
                asyncio.run(self._main())
            link.say("patience", "inf")
            results = self._results()
            publish(results)
            if results.finished:
                self._journal.end()
        finally:
            self._journal.close()
        self._runtime.store.prune()
        return results

    def _before_call(self) -> None:
        """The process may end during the call, which must be counted all the same."""
        self._journal.flush(even_if_empty=self._runtime.meter.calls != self._calls_journalled)

    def _closing_facts(self) -> list[Fact]:
        meter, files = self._runtime.meter, self._runtime.provenance.news()
        self._calls_journalled = meter.calls
        totals = Spent(meter.spend, meter.calls, meter.tokens, self._runtime.late_tools)
        return [totals, *([Read(files)] if files else ())]

    async def _main(self) -> None:
        loop = asyncio.get_running_loop()
        pool = Pool(self._runtime, self._source, self._session.grader, self._journal, self._trial_done)
        pool.stop = self._stop
        waves = asyncio.create_task(self._waves(pool))

        def cut(stop: Stop) -> None:
            if not waves.done():
                pool.stop = stop
                waves.cancel()
                loop.call_later(_WIND_DOWN_SECONDS, self._runtime.timers.cancel_all)

        self._cut = lambda stop: loop.is_closed() or loop.call_soon_threadsafe(cut, stop)
        if seconds := self._session.settings.max_time:
            left = seconds - (link.recovery.seconds if link.recovery else 0)
            loop.call_later(left, cut, Stop("harness", f"--max-time {seconds:g} is up"))
        try:
            await asyncio.wait([waves])
        except asyncio.CancelledError:
            # How asyncio.run passes on Ctrl-C.
            cut(Stop("harness", INTERRUPTED))
            await asyncio.wait([waves])
        self._journal.flush()
        await self._runtime.close()
        self._journal.flush(even_if_empty=True)
        if not waves.cancelled():
            waves.result()
        if pool.needs_restart and pool.stop is None and self._done < self._wanted:
            link.say("restart")
            os._exit(1)
        self._stop = pool.stop or self._journal.failure
        self._stopped_trials = pool.stopped_trials

    async def _waves(self, pool: Pool) -> None:
        for entry in self._session.entries:
            if entry.case.skip_reason and link.recovery is None:
                self._observer.case_ended(entry.result)
        while self._done == self._wanted and (positions := self._plan.wanted(self._cases)):
            jobs = self._jobs(positions)
            await pool.run(
                schedule.in_starting_order(jobs, self._runtime.store, self._session.settings.concurrency)
            )

    def _jobs(self, positions: Sequence[int]) -> list[Job]:
        """The trials still to run, after those that the journal has are counted in."""
        jobs = []
        for position in positions:
            entry = self._session.entries[position]
            jobs.append(Job(entry, len(entry.result.trials) + entry.open, self._journal))
            entry.open += 1
        self._wanted += len(jobs)
        self._observer.progressed(self._done, self._wanted)
        if self._replay is None:
            return jobs
        table = self._session.target.table if self._session.target else {}
        stateful = "setup" in table or "teardown" in table
        left = []
        for job in jobs:
            if trial := job.recall(self._replay, stateful=stateful):
                self._trial_done(
                    job, trial, quietly=link.recovery is not None and job.key in self._replay.scored
                )
            else:
                left.append(job)
        return left

    def _trial_done(self, job: Job, trial: Trial, *, quietly: bool = False) -> None:
        entry, case = job.entry, job.entry.result
        case.trials.append(trial)
        entry.open -= 1
        self._done += 1
        self._observer.progressed(self._done, self._wanted)
        if not entry.open:
            if len(case.trials) > 1:
                case.trials.sort(key=lambda each: each.number)
            case.status = case_status(case, self._session.settings.min_pass_rate)
            if not quietly:
                self._observer.case_ended(case)

    def _results(self) -> Results:
        session, finished = self._session, self._stop is None or self._done == self._wanted > 0
        finished = finished and not (self._stop and self._plan.wanted(self._cases))
        if refusal := self._runtime.meter.refusal:
            self._stop, finished = refusal, False
        for entry in session.entries:
            if entry.open or (not finished and not entry.result.trials and not entry.case.skip_reason):
                entry.result.unfinished = True
                entry.result.trials.sort(key=lambda each: each.number)
        stop = None if finished else self._stop
        stopped = Fault(stop.source, redaction.redact(stop.message)) if stop else None
        gate = self._verdict(stopped)
        summary = summarise(self._cases, pass_k=gate.baseline is None)
        summary.spend = self._runtime.meter.spend
        if self._source.is_live:
            schedule.remember(self._cases, self._runtime.store)
        if stopped:
            self._show_the_stop(stopped)
        return Results(
            run_id=self._header.run_id,
            agent=session.address,
            target=session.target_name,
            judge_model=session.judge_model,
            started_at=self._header.started_at,
            duration_ms=round((time.perf_counter() - self._began) * 1000),
            finished=finished,
            stopped=stopped,
            filtered=session.is_filtered,
            gate=gate,
            summary=summary,
            cases=self._cases,
        )

    def _show_the_stop(self, stopped: Fault) -> None:
        """Say whose fault it was, in trials that are added too late to count as evidence."""
        for job, trial in self._stopped_trials:
            kept = redaction.redacted(trial)
            kept.error, kept.redacted = kept.error or stopped, kept is not trial
            job.entry.result.trials.append(kept)
        if stopped.source == "agent":
            for case in (case for case in self._cases if case.unfinished and not case.trials):
                case.trials.append(Trial("error", "", stopped, []))

    def _verdict(self, stopped: Fault | None) -> Gate:
        gate = self._plan.decide(self._cases)
        if stopped:
            gate.reasons.insert(0, f"the run is unfinished: {stopped.message}")
        if self._replay:
            gate.reasons += [
                f"user code {ending}, and no case did so alone" for ending in self._replay.unexplained()
            ]
            if self._replay.suspects - self._replay.guilty.keys():
                gate.notes.append(
                    "the engine was restarted; the trials that this disturbed were run again, one at a time"
                )
        if late := self._runtime.late_tools:
            guards = (scorer for case in self._session.cases for scorer in case.scorers if scorer.forbids)
            unseen = sorted(late.intersection(tool for scorer in guards for tool in scorer.tools))
            gate.reasons += [
                f"{name} was called after its turn had ended, unseen by checks" for name in unseen
            ]
        gate.notes += map(redaction.redact, self._runtime.notes)
        gate.passed = gate.passed and not gate.reasons
        return gate
