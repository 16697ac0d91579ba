"""`--dask` on a real scheduler with two workers. The agent tells a server of ours all that it is sent."""

import asyncio
import threading
from collections import Counter

import pytest
from support.cluster import Cluster
from support.project import wait_until
from support.servers import free_port, judge_config, verdict

WORKERS_SECRET = "only-the-workers-know"
AGENT = """
    import json, os, urllib.request

    def reply(text, conversation_id):
        seen = {"text": text, "id": conversation_id, "worker": os.getppid()}
        with urllib.request.urlopen("URL", json.dumps(seen).encode()) as answer:
            return {"text": json.load(answer), "usage": {"input_tokens": 1, "output_tokens": 2}}
"""
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("cluster"))
    yield made
    made.stop()


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.keep_workers(2, {"WORKER_TOKEN": WORKERS_SECRET})
    return shared_cluster


@pytest.fixture
def empty_cluster(tmp_path):
    made = Cluster(tmp_path)
    yield made
    made.stop()


def echoes(count, **more):
    return [
        {"name": f"c{n}", "input": f"<{n}>", "expect": {"contains": f"<{n}>"}} | more for n in range(count)
    ]


def agent_behind(project, serve, handler, **options):
    server = serve(handler)
    project.agent(AGENT.replace("URL", server.url), **options)
    return server


def test_workers_talk_and_the_coordinator_judges_counts_and_keeps_secrets(project, serve, cluster):
    judge = serve(lambda seen: verdict(True))
    project.write(".env", "JUDGE_KEY=only-the-coordinator-knows\n")
    project.write("app/words.py", "WORD = 'first'\n")
    project.write("hooks.py", "import os\ndef seed():\n    return {'pid': os.getpid()}\n")
    project.write("own.py", "import os\ndef here(run):\n    return run.context['pid'] == os.getpid()\n")
    project.agent(
        """
        import os
        from app.words import WORD

        def reply(text):
            said = os.environ.get(text, WORD)
            return {"text": said, "usage": {"input_tokens": 1, "output_tokens": 2}}
        """,
        target='setup = "hooks.py:seed"',
        config=judge_config(judge) + 'api_key = "${JUDGE_KEY}"',
    )
    project.cases(
        {"name": "judged", "input": ["a", "b"], "expect": {"judge": "ok", "python": "own.py:here"}},
        {"name": "no-env", "input": "JUDGE_KEY", "expect": {"equals": "first"}},
        {"name": "leaks", "input": "WORKER_TOKEN", "expect": {"notContains": "workers-know"}},
    )
    left_by_dead_workers = set(cluster.folder.glob("*/*/passbar-*"))
    done = project.eval("--dask", cluster.address)
    assert done.statuses == {"judged": "pass", "no-env": "pass", "leaks": "fail"}, done
    assert done.data["summary"]["spend"]["agent"] == {
        "calls": 4,
        "tokens": {"inputTokens": 4, "outputTokens": 8},
    }
    stored = "".join(path.read_text() for path in (project.root / ".passbar" / "runs").iterdir())
    assert WORKERS_SECRET not in done.text + stored and len(judge.requests) == 1
    project.write("app/words.py", "WORD = 'second'\n")
    assert project.eval("--dask", cluster.address, "no-env").statuses == {"no-env": "fail"}
    wait_until(lambda: set(cluster.folder.glob("*/*/passbar-*")) <= left_by_dead_workers)


def test_a_worker_killed_in_mid_run_loses_no_trial_and_counts_none_twice(project, serve, cluster):
    killed = threading.Event()

    async def hold(seen):
        while not killed.is_set():
            await asyncio.sleep(0.01)
        return seen.json["text"]

    agent = agent_behind(project, serve, hold)
    project.cases(*echoes(12))
    running = project.start("eval", "--json", "--dask", cluster.address)
    wait_until(lambda: len(agent.requests) == 4)
    victim = agent.requests[0].json["worker"]
    lost = [seen.json for seen in agent.requests if seen.json["worker"] == victim]
    cluster.kill(victim)
    killed.set()
    done = project.finish(running)
    assert done.code == 0 and done.data["summary"]["trials"] == 12 and len(lost) == 2, done
    sent = Counter(seen.json["text"] for seen in agent.requests)
    trials = [case["trials"][0] for case in done.cases.values()]
    assert {t["turns"][0]["input"]: 1 + t.get("reruns", 0) for t in trials} == sent
    assert sent.total() == 14 == len({seen.json["id"] for seen in agent.requests})
    assert {t["conversationId"] for t in trials}.isdisjoint(each["id"] for each in lost)
    assert "a Dask worker died" in done.data["gate"]["notes"][0]


@slow
def test_a_case_that_always_kills_its_worker_is_an_error_and_the_run_ends(project, serve, cluster):
    def kill(seen):
        if seen.json["text"] == "<3>":
            cluster.kill(seen.json["worker"])
        return seen.json["text"]

    agent_behind(project, serve, kill)
    project.cases(*echoes(4))
    done = project.eval("--dask", cluster.address, "--concurrency", 1)
    assert done.statuses == {"c0": "pass", "c1": "pass", "c2": "pass", "c3": "error"}
    assert (done.code, done.data["finished"], done.trial("c3")["reruns"]) == (1, True, 1)


@slow
@pytest.mark.parametrize("deed", ["os._exit(3)", "re.match('(a+)+$', 'a' * 50 + '!')"])
def test_an_agent_that_crashes_or_hangs_takes_no_worker_and_no_other_case(project, cluster, deed):
    project.agent(
        f"import os, re\ndef reply(text):\n    if text == '<1>':\n        {deed}\n    return text\n"
    )
    project.cases(*echoes(6))
    done = project.eval("--dask", cluster.address, "--timeout", 2)
    assert [name for name, status in done.statuses.items() if status != "pass"] == ["c1"]
    assert done.trial("c1")["error"]["source"] == "agent"
    assert sum(worker.poll() is None for worker in cluster.workers) == 2


@slow
def test_locks_budgets_and_resume_hold_across_workers(project, serve, cluster):
    inside, most = [], []

    async def one_at_a_time(seen):
        inside.append(seen)
        most.append(len(inside))
        await asyncio.sleep(0.05)
        return inside.pop().json["text"]

    agent = agent_behind(project, serve, one_at_a_time)
    project.cases(*echoes(6, lock="database"))
    assert project.eval("--dask", cluster.address, "--budget-calls", 4).code == 1 and len(agent.requests) == 4
    assert project.eval("--resume").code == 0 and most == [1] * 6
    assert {seen.json["worker"] for seen in agent.requests} <= {worker.pid for worker in cluster.workers}


@slow
def test_python_evals_run_with_no_config(project, cluster):
    project.write("agent.py", "def reply(text):\n    return text.upper()\n")
    project.write(
        "checks/own.eval.py",
        """
        from passbar import contains, define_eval

        def twice(ctx):
            ctx.run_agent("a")
            return ctx.run_agent("b")

        own = define_eval(name="twice", run=twice, scorers=[contains("B")])
        """,
    )
    done = project.eval("--dask", cluster.address, "--agent", "agent.py:reply")
    assert done.code == 0 and done.data["summary"]["spend"]["agent"]["calls"] == 2, done


@slow
def test_a_project_that_a_worker_cannot_load_stops_the_run_once(project, cluster):
    project.agent("import os\nos.environ['ONLY_HERE']\ndef reply(text):\n    return text\n")
    project.cases(*echoes(6))
    done = project.run("eval", "--dask", cluster.address, env={"ONLY_HERE": "1"})
    assert done.code == 1 and "a Dask worker cannot load the project" in done.out and "ONLY_HERE" in done.out


@slow
def test_a_cluster_with_no_workers_stops_the_run(project, empty_cluster):
    project.agent()
    project.cases(*echoes(2))
    done = project.run("eval", "--dask", empty_cluster.address, "--timeout", 2)
    assert done.code == 1 and "has no workers" in done.out


@slow
def test_a_scheduler_that_dies_stops_the_run(project, serve, empty_cluster):
    empty_cluster.keep_workers(1)
    agent_behind(project, serve, lambda seen: empty_cluster.scheduler.kill() or "")
    project.cases(*echoes(2))
    done = project.eval("--dask", empty_cluster.address, "--timeout", 3)
    assert (done.code, done.data["stopped"]["source"]) == (1, "harness")


@slow
def test_an_unreachable_scheduler_is_said_once(project):
    project.agent()
    project.cases(*echoes(6))
    done = project.run("eval", "--dask", f"127.0.0.1:{free_port()}", "--timeout", 1)
    assert done.code == 1 and done.text.count("cannot be reached") == 1


def test_an_address_with_no_port_is_a_usage_error(project):
    project.agent()
    project.cases(*echoes(1))
    done = project.run("eval", "--dask", "tcp://127.0.0.1")
    assert done.code == 2 and "is no address" in done.err


def test_a_missing_package_names_the_extra(project):
    project.agent("import sys\nsys.modules['distributed'] = None\ndef reply(text):\n    return text\n")
    project.cases(*echoes(1))
    done = project.run("eval", "--dask", f"127.0.0.1:{free_port()}")
    assert done.code == 2 and "pip install distributed" in done.err
