"""The same work in pydantic-evals: python peer.py [CHAT_URL [judge] [tuned]].

With `tuned`, the user's side is tuned by hand: aiohttp in place of the OpenAI SDK, or, when judging, twice
the concurrency with 32 calls at once to each of agent and judge.
"""

import asyncio
import json
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator, LLMJudge
from pydantic_evals.reporting import EvaluationReportAdapter

url, judged, tuned = next(iter(sys.argv[1:]), None), "judge" in sys.argv, "tuned" in sys.argv
agent_slots, judge_slots = asyncio.Semaphore(32), asyncio.Semaphore(32)


@dataclass
class Matches(Evaluator):
    pattern: str

    def evaluate(self, ctx):
        return re.search(self.pattern, ctx.output) is not None


@dataclass
class PooledJudge(LLMJudge):
    async def evaluate(self, ctx):
        async with judge_slots:
            return await super().evaluate(ctx)


async def echo(text):
    return text


async def chat(text):
    async with agent_slots:
        answer = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    return answer.choices[0].message.content


async def bare_chat(text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    async with session().post(f"{url}/chat/completions", json=body) as response:
        return (await response.json())["choices"][0]["message"]["content"]


def evaluators(expect):
    if judged:
        return [PooledJudge(rubric=expect["judge"], model=judge)]
    return [Contains(expect["contains"], case_sensitive=False), Matches(expect["regex"])]


task = echo
if url and tuned and not judged:
    import aiohttp

    task, session = bare_chat, cache(aiohttp.ClientSession)
elif url:
    from openai import AsyncOpenAI

    task, client = chat, AsyncOpenAI(base_url=url, api_key="none")
if judged:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    judge = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))

rows = map(json.loads, Path("evals/cases.jsonl").read_text().splitlines())
cases = [Case(name=row["name"], inputs=row["input"], evaluators=evaluators(row["expect"])) for row in rows]
report = Dataset(name="bench", cases=cases).evaluate_sync(
    task, max_concurrency=64 if judged and tuned else 32, progress=False
)
Path("results.json").write_bytes(EvaluationReportAdapter.dump_json(report))
passed = [case for case in report.cases if case.assertions and all(a.value for a in case.assertions.values())]
sys.exit(len(passed) != len(cases))
