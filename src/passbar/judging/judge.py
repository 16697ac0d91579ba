"""The judge: ask, read the answer, ask once more if it is unreadable, and remember what is valid."""

from collections.abc import Callable
from functools import cached_property, partial
from hashlib import blake2b
from typing import TYPE_CHECKING

import msgspec

from passbar.errors import Stop, Trouble
from passbar.judging import answers, prompt
from passbar.llm.assistant import Assistant
from passbar.llm.wire import Schema
from passbar.model import ChatMessage, Score
from passbar.runtime import Runtime
from passbar.scorers.context import AgentRunOutput
from passbar.settings import ModelSettings

if TYPE_CHECKING:
    from passbar.judging.cache import VerdictCache

# Failures in a row that stop the run: before any valid answer, and after one.
_BROKEN_AFTER, _DEAD_AFTER = 10, 20


class ModelJudge:
    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        self._assistant = Assistant(settings, runtime, "judge")
        self._runtime = runtime
        self._works = False
        self._failures = 0

    async def verdict(self, criterion: str, run: AgentRunOutput, trial: int) -> Score:
        messages = prompt.for_verdict(criterion, run)
        read = partial(answers.read_verdict, data=messages[-1]["content"])
        return await self._answer(messages, prompt.VERDICT_SCHEMA, read, trial)

    async def rate(
        self, criteria: str, rubric: str | None, scale: tuple[float, float], run: AgentRunOutput, trial: int
    ) -> Score:
        messages = prompt.for_score(criteria, rubric, scale, run)
        read = partial(answers.read_score, data=messages[-1]["content"], scale=scale)
        return await self._answer(messages, prompt.SCORE_SCHEMA, read, trial)

    async def ask(self, prompt: str, trial: int) -> str:
        # Only the scorer can tell whether this text is valid, so it is not cached.
        answer = await self._fresh([{"role": "user", "content": prompt}], None, _as_text)
        return answer.reason or ""

    @cached_property
    def _cache(self) -> "VerdictCache | None":
        if not self._runtime.settings.cache:
            return None
        from passbar.judging.cache import VerdictCache

        cache = VerdictCache(self._runtime.store.folder / "verdicts.sqlite")
        self._runtime.on_close(cache.close)
        return cache

    async def _answer(
        self, messages: list[ChatMessage], schema: Schema, read: Callable[[str], Score], trial: int
    ) -> Score:
        if self._cache is None:
            return await self._fresh(messages, schema, read)
        key = blake2b(
            msgspec.json.encode([self._assistant.identity, messages, schema, trial]), digest_size=20
        )
        if score := self._cache.get(key.hexdigest()):
            self._runtime.meter.cache_hit("judge")
            return score
        score = await self._fresh(messages, schema, read)
        self._cache.put(key.hexdigest(), score)
        return score

    async def _fresh(
        self, messages: list[ChatMessage], schema: Schema | None, read: Callable[[str], Score]
    ) -> Score:
        try:
            score = await self._twice(messages, schema, read)
        except Trouble as trouble:
            self._failures += 1
            if self._failures >= (_DEAD_AFTER if self._works else _BROKEN_AFTER):
                history = "stopped working" if self._works else "never worked"
                self._assistant.stop = self._assistant.stop or Stop(
                    "judge", f"the judge has {history}: {trouble}"
                )
                raise self._assistant.stop from None
            raise
        self._works, self._failures = True, 0
        return score

    async def _twice(
        self, messages: list[ChatMessage], schema: Schema | None, read: Callable[[str], Score]
    ) -> Score:
        # At the same temperature of 0, a second request would get the same answer.
        for params in ({}, {"temperature": 0.5}):
            completion = await self._assistant.complete(messages, schema, **params)
            try:
                if completion.cut_off:
                    raise answers.Unreadable(f"it was cut off ({completion.cut_off})")
                return read(completion.text)
            except answers.Unreadable as unreadable:
                why = str(unreadable)
        raise Trouble("judge", f"the judge gave no usable answer, twice: {why}")


def _as_text(answer: str) -> Score:
    if text := answers.without_thoughts(answer):
        return Score(None, text)
    raise answers.Unreadable("it is empty")
