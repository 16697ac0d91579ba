"""An agent and a judge that throttle, reset, stall and babble, while the run is killed again and again."""

import asyncio
import random
from collections import Counter

import pytest
from aiohttp import web
from support.project import wait_until
from support.servers import completion, judge_config, judged_reply, verdict

REPEAT = 5


class Unreliable:
    """Misbehaves by its seed. `good` holds the conversations that it gave a passing answer for."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.good = set()

    async def trouble(self, seen):
        draw = self.random.random()
        if draw < 0.01:
            return web.Response(status=self.random.choice([429, 529]), headers={"retry-after-ms": "20"})
        if draw < 0.02:
            seen.raw.transport.abort()
        if draw < 0.022:
            await asyncio.sleep(600)
        if draw < 0.03:
            return web.Response(status=500)
        if draw < 0.05:
            return self.random.choice(
                [web.Response(text='{"text": "good'), {"pass": True}, completion("pass")]
            )
        return None

    def passes(self, conversation):
        passed = self.random.random() < 0.8
        if passed:
            self.good.add(conversation)
        return passed

    async def as_agent(self, seen):
        conversation = seen.json["conversation_id"]
        answer = await self.trouble(seen)
        return (
            {"text": f"{conversation} {'good' if self.passes(conversation) else 'bad'}"}
            if answer is None
            else answer
        )

    async def as_judge(self, seen):
        answer = await self.trouble(seen)
        return verdict(self.passes(judged_reply(seen).split()[0])) if answer is None else answer


@pytest.mark.parametrize(("trials", "kills"), [(300, 3), pytest.param(10_000, 20, marks=pytest.mark.slow)])
def test_no_trial_is_lost_or_doubled_and_every_pass_is_in_the_servers_logs(project, serve, trials, kills):
    agent, judge, concurrency = Unreliable(1), Unreliable(2), 32
    server = serve(agent.as_agent)
    project.write("passbar.toml", judge_config(serve(judge.as_judge)))
    checks = {"regex": "good$", "judge": "Fine."}
    project.cases(*({"name": f"c{n}", "input": "hi", "expect": checks} for n in range(trials // REPEAT)))
    flags = ["--agent", server.url, "--repeat", REPEAT, "--concurrency", concurrency, "--timeout", "2"]
    for kill in range(1, kills + 1):
        process = project.start("eval", "--json", *flags)
        due = max(kill * trials // (kills + 2), len(server.requests) + 1)
        wait_until(lambda due=due: len(server.requests) >= due)
        process.kill()
        project.finish(process)
        flags = ["--resume"]
    done = project.eval("--resume", timeout=600)

    assert done.data["finished"] and done.data["summary"]["trials"] == trials
    for case in done.cases.values():
        assert [trial.get("number", 0) for trial in case["trials"]] == list(range(REPEAT))
    every = [trial for case in done.cases.values() for trial in case["trials"]]
    asked = {seen.json["conversation_id"] for seen in server.requests}
    assert len({trial["conversationId"] for trial in every}) == trials
    assert len(asked) <= trials + kills * concurrency
    passed = {trial["conversationId"] for trial in every if trial["status"] == "pass"}
    assert passed <= agent.good & judge.good
    assert (
        min(Counter(trial["status"] for trial in every)[status] for status in ("pass", "fail", "error")) > 0
    )
