"""Runs a wave of trials side by side. Judging goes on beside the conversations, and holds up none."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable

from passbar.engine.grading import Grader, ungraded
from passbar.engine.sources import Source
from passbar.engine.trials import Job
from passbar.errors import Disturbed, Stop
from passbar.isolation import link
from passbar.isolation.user_threads import current_case
from passbar.journal import Journal
from passbar.results import Fault, Trial
from passbar.runtime import Runtime

_MOST_VACATED = 256
_FIRST_BACKLOG = 8
# Trials wait for regexes off their slots, so that many go to the matcher at once.
_MOST_UNSCORED = 500
_REGEX_LINGER = 0.002


class Pool:
    def __init__(
        self,
        runtime: Runtime,
        source: Source,
        grader: Grader,
        journal: Journal,
        done: Callable[[Job, Trial], None],
    ) -> None:
        self.stop: Stop | None = None
        # Conversations that the judge's stop left unscored.
        self.stopped_trials: list[tuple[Job, Trial]] = []
        self._runtime = runtime
        self._source = source
        self._grader = grader
        self._journal = journal
        self._done = done
        self._by_lock: dict[str, deque[Job]] = {}
        self._vacated = self._unscored = 0
        runtime.regexes.linger = _REGEX_LINGER
        self._lonely: deque[Job] = deque()
        # Few replies wait for a judge that has yet to work, so a broken one is found before all are paid for.
        self._backlog = asyncio.Semaphore(max(_FIRST_BACKLOG, 2 * runtime.settings.concurrency))
        self._judge_works = False
        self._reserved: dict[Job, int] = {}
        self._unreserved = asyncio.Event()
        self._has_budget = bool(runtime.settings.budget_calls or runtime.settings.budget_tokens)

    @property
    def needs_restart(self) -> bool:
        """Clients that the agent holds may be tied to an event loop that is now stuck."""
        return self._runtime.user_code.lost_a_loop and link.is_supervised()

    @property
    def goes_on(self) -> bool:
        self.stop = self.stop or self._journal.failure
        return self.stop is None and not self.needs_restart

    async def run(self, jobs: Iterable[Job]) -> None:
        together: deque[Job] = deque()
        for job in jobs:
            (self._lonely if job.alone else together).append(job)
        await self._run_lonely()
        async with asyncio.TaskGroup() as tasks:
            for _ in range(min(self._runtime.settings.concurrency, len(together))):
                tasks.create_task(self._work(together, tasks))
        await self._run_lonely()

    async def _run_lonely(self) -> None:
        while self._lonely and self.goes_on:
            await self._trial(self._lonely.popleft(), None)

    async def _work(self, queue: deque[Job], tasks: asyncio.TaskGroup) -> None:
        """One slot. If its trial gives the slot up early, another worker takes over."""
        has_slot = True

        def hand_over() -> None:
            nonlocal has_slot
            if self._vacated < _MOST_VACATED and self._runtime.settings.concurrency > 1:
                has_slot = False
                self._vacated += 1
                tasks.create_task(self._work(queue, tasks))

        while has_slot and queue and self.goes_on:
            job = queue.popleft()
            lock = job.entry.case.lock
            if lock is None:
                job.on_vacate = hand_over
                await self._trial(job, tasks)
                job.on_vacate = None
            elif lock in self._by_lock:
                # Whoever holds the lock runs this next, so no slot is spent waiting.
                self._by_lock[lock].append(job)
            else:
                line = self._by_lock[lock] = deque([job])
                while line and self.goes_on:
                    await self._trial(line.popleft(), tasks)
                del self._by_lock[lock]
        self._vacated -= not has_slot

    async def _trial(self, job: Job, tasks: asyncio.TaskGroup | None) -> None:
        entry, trial = job.entry, job.saved
        current_case.set(entry.case.name)
        try:
            if self._has_budget:
                await self._reserve(job)
            job.started()
            if trial is None:
                trial = await self._source.talk(entry.case, entry.result, job.number, job)
                job.live_done = self._source.is_live
                if not job.alone and self._source.is_live and (blocker := self._delayed_by(job, trial)):
                    raise Disturbed(blocker)
        except (Stop, Disturbed) as interruption:
            self._interrupted(job, interruption)
            return
        self._unscored += 1
        if tasks and entry.may_judge:
            await self._backlog.acquire()
            tasks.create_task(self._score(job, trial)).add_done_callback(lambda _: self._backlog.release())
        elif tasks and self._runtime.regexes.in_use and self._unscored < _MOST_UNSCORED:
            tasks.create_task(self._score(job, trial))
        else:
            await self._score(job, trial)

    async def _score(self, job: Job, trial: Trial) -> None:
        try:
            await self._grader.grade(job.entry.case, trial, live=not job.live_done)
        except (Stop, Disturbed) as interruption:
            self._interrupted(job, interruption)
            if isinstance(interruption, Stop) and interruption.source == "judge":
                self.stopped_trials.append((job, ungraded(trial)))
        else:
            self._done(job, job.scored(trial))
            if job.entry.may_judge and not self._judge_works and trial.error is None:
                self._judge_works = True
                for _ in range(_MOST_UNSCORED):
                    self._backlog.release()
        self._unscored -= 1
        self._unreserve(job)

    async def _reserve(self, job: Job) -> None:
        """Half a trial is wasted, so one starts only if all its calls fit. Those under way may need fewer."""
        talks = job.saved is None and self._source.is_live
        meter, calls = self._runtime.meter, job.entry.judge_calls + (job.entry.agent_calls if talks else 0)
        while self._reserved and not meter.has_room(calls + sum(self._reserved.values())):
            self._unreserved.clear()
            await self._unreserved.wait()
        if self.stop:
            raise Stop("harness", self.stop.message)
        meter.check(calls)
        self._reserved[job] = calls

    def _unreserve(self, job: Job) -> None:
        if self._reserved.pop(job, None) is not None:
            self._unreserved.set()

    def _delayed_by(self, job: Job, trial: Trial) -> str | None:
        """Who held the event loop, if that may be why this trial is over a `maxMs`."""
        if not any(turn.delay_ms for turn in trial.turns):
            return None
        from passbar.scorers.budgets import MaxMs

        times = [(turn.ms or 0, turn.delay_ms) for turn in trial.turns]
        times.append((trial.ms or 0, sum(delay for _, delay in times)))
        limits = [scorer for scorer in job.entry.case.scorers if isinstance(scorer, MaxMs)]
        if not any(limit.in_doubt(*time) for limit in limits for time in times):
            return None
        return f"{self._runtime.user_code.worst_blocker} blocked the event loop"

    def _interrupted(self, job: Job, interruption: Stop | Disturbed) -> None:
        self._unreserve(job)
        if isinstance(interruption, Stop):
            self.stop = self.stop or interruption
        elif job.alone:
            self._done(job, job.scored(Trial("error", "", Fault("agent", str(interruption)), [], job.number)))
        else:
            self._runtime.note(f"{interruption}; the trials that it disturbed were run again, one at a time")
            job.alone, job.saved, job.live_done = True, None, False
            job.reruns += 1
            self._lonely.append(job)
