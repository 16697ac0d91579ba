import asyncio
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from support.limiters import Bucket
from support.servers import free_port, judge_config, verdict


def suite(project, count, **checks):
    project.cases(
        *({"name": f"c{n}", "input": f"c{n}", "expect": {"equals": "ok", **checks}} for n in range(count))
    )


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (529, True)])
def test_the_whole_pool_backs_off_and_waiting_is_neither_latency_nor_timeout(project, serve, status, as_date):
    arrivals = []

    async def agent(seen):
        arrivals.append(time.monotonic())
        if len(arrivals) == 1:
            return web.Response(
                status=status, headers={"Retry-After": formatdate(time.time() + 3) if as_date else "2"}
            )
        await asyncio.sleep(0.2 if len(arrivals) <= 4 else 0)
        return {"text": "ok"}

    suite(project, 8, maxMs=1400)
    done = project.eval("--agent", serve(agent).url, "--timeout", "1.5")
    assert done.code == 0 and done.data["summary"]["spend"]["agent"]["calls"] == 8
    assert len(arrivals) == 9 and arrivals[4] - arrivals[0] >= 2


def test_a_rate_limit_costs_no_error(project, serve):
    limiter = Bucket(100, 20)
    server = serve(lambda seen: {"text": "ok"} if limiter.allows() else web.Response(status=429))
    suite(project, 150)
    assert project.eval("--agent", server.url, "--concurrency", "64").code == 0


def test_a_turn_that_may_have_arrived_is_not_sent_again_but_the_judge_is_asked_again(project, serve):
    def flaky(seen):
        if "messages" in seen.json and "model" in seen.json:
            return verdict(True) if len(judge.requests) > 1 else web.Response(status=503)
        if seen.json["input"] == "c1":
            seen.raw.transport.abort()
        return web.Response(status=502, text="bad gateway") if seen.json["input"] == "c2" else {"text": "ok"}

    agent, judge = serve(flaky), serve(flaky)
    project.write("passbar.toml", judge_config(judge))
    suite(project, 3, judge="Fine.")
    done = project.eval("--agent", agent.url)
    assert done.statuses == {"c0": "pass", "c1": "error", "c2": "error"}
    assert (len(agent.requests), len(judge.requests)) == (3, 2)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("endless", "over the limit of 16 MB"), ("deep", "nested more than 100"), ("stalled", "timed out")],
)
def test_an_answer_past_a_limit_is_refused(project, serve, kind, message):
    async def agent(seen):
        response = web.StreamResponse()
        await response.prepare(seen.raw)
        await response.write(b'{"text": "ok", "more": ' + b"[" * 10_000)
        while kind == "endless":
            await response.write(b" " * 1_000_000)
        await asyncio.sleep(600 if kind == "stalled" else 0)
        return response

    suite(project, 1)
    done = project.eval("--agent", serve(agent).url, "--timeout", "1" if kind == "stalled" else "60")
    assert message in done.trial("c0")["error"]["message"]


def test_proxy_variables_are_honoured(project, serve):
    proxy, direct = serve(lambda seen: {"text": "ok"}), serve(lambda seen: {"text": "ok"})
    suite(project, 1)
    env = {"http_proxy": proxy.url}
    assert project.eval("--agent", f"http://127.0.0.1:{free_port()}/chat", env=env).code == 0
    assert project.eval("--agent", direct.url, env=env | {"no_proxy": "127.0.0.1"}).code == 0
    assert (len(proxy.requests), len(direct.requests)) == (1, 1)
