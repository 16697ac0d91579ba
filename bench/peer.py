"""The same work in pydantic-evals: python peer.py [CHAT_URL [judge]]. Runs in the peer's own environment."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator, LLMJudge
from pydantic_evals.reporting import EvaluationReportAdapter

url, judged = next(iter(sys.argv[1:]), None), "judge" in sys.argv


@dataclass
class Matches(Evaluator):
    pattern: str

    def evaluate(self, ctx):
        return re.search(self.pattern, ctx.output) is not None


async def echo(text):
    return text


async def chat(text):
    answer = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    return answer.choices[0].message.content


def evaluators(expect):
    if judged:
        return [LLMJudge(rubric=expect["judge"], model=judge)]
    return [Contains(expect["contains"], case_sensitive=False), Matches(expect["regex"])]


if url:
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=url, api_key="none")
if judged:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    judge = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))

rows = map(json.loads, Path("evals/cases.jsonl").read_text().splitlines())
cases = [Case(name=row["name"], inputs=row["input"], evaluators=evaluators(row["expect"])) for row in rows]
report = Dataset(name="bench", cases=cases).evaluate_sync(
    chat if url else echo, max_concurrency=32, progress=False
)
Path("results.json").write_bytes(EvaluationReportAdapter.dump_json(report))
passed = [case for case in report.cases if case.assertions and all(a.value for a in case.assertions.values())]
sys.exit(len(passed) != len(cases))
