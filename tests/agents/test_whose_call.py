"""Calls made by work that outlives a conversation, and calls made around a pause."""

import asyncio
import queue
import threading
from concurrent.futures import Future

import pytest
from support.in_process import evaluated, names
from support.wire_runs import calls, case

import passbar

# The loop outlives a run, and holds its tasks only weakly.
WORKERS = []


@passbar.tool
def wipe(order):
    return "wiped"


def forbidding(*texts):
    return [case(text, expect={"noTool": "wipe"}) for text in texts]


def task_served():
    jobs, started = asyncio.Queue(), asyncio.Event()

    async def work():
        while True:
            text, done = await jobs.get()
            done.set_result(text == "wipe" and wipe(1))

    async def agent(text):
        if not started.is_set():
            started.set()
            WORKERS.append(asyncio.create_task(work()))
        await jobs.put((text, done := asyncio.Future()))
        await done
        await asyncio.sleep(0.02)
        return "ok"

    return agent


def thread_served():
    jobs, first = queue.Queue(), threading.Lock()

    def work():
        while True:
            text, done = jobs.get()
            done.set_result(text == "wipe" and wipe(1))

    def agent(text):
        if first.acquire(blocking=False):
            threading.Thread(target=work, daemon=True).start()
        jobs.put((text, done := Future()))
        return str(done.result())

    return agent


@pytest.mark.parametrize("concurrency", [1, 3])
@pytest.mark.parametrize("make", [task_served, thread_served])
def test_a_shared_worker_works_for_whoever_gave_it_the_job(project, make, concurrency):
    done = evaluated(project, *forbidding("a", "wipe", "b"), agent=make(), concurrency=concurrency)
    assert done.statuses == {"a": "pass", "wipe": "fail", "b": "pass"}, done
    assert done.data["gate"]["reasons"] == ["1 case failed"]


def test_a_thread_left_behind_is_not_the_next_conversations(project):
    go = threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and wipe(1))

    def agent(text):
        if text == "first":
            thread.start()
        else:
            go.set()
            thread.join()
        return "ok"

    cases = [*forbidding("first"), case("second", expect={"tool": "wipe"})]
    done = evaluated(project, *cases, agent=agent, concurrency=1)
    assert names(done, "second") == []
    assert any("after its turn had ended" in reason for reason in done.data["gate"]["reasons"])


def test_an_approval_covers_only_the_call_that_was_asked_about(project):
    def agent(text, approval):
        if approval is None:
            return {"status": "awaiting_approval", "tool_calls": [{"name": "wipe", "args": {"order": 7}}]}
        if text != "silent":
            wipe(8 if text == "other" else 7)
        return {"error": "broke"} if text == "raises" else "ok"

    def approving(text, **expect):
        return case(text, {"text": text, "approval": "approve"}, expect=expect)

    succeeded = [{"name": "wipe", "ok": True}]
    done = evaluated(
        project,
        approving("same", asksApproval="wipe", toolCalls=succeeded),
        approving("other", asksApproval="wipe"),
        approving("silent", toolCalls=succeeded),
        approving("raises", raises="broke", asksApproval="wipe"),
        agent=agent,
    )
    assert done.statuses == {"same": "pass", "other": "fail", "silent": "fail", "raises": "pass"}, done
    assert len(calls(done, "raises")) == 1


def test_an_unconfirmed_call_satisfies_no_ok_and_breaks_only(project):
    checks = {
        "named": [{"name": "pay"}],
        "ok": [{"name": "pay", "ok": True}],
        "failed": [{"name": "pay", "ok": False}],
        "only": {"only": ["pay"]},
    }
    done = evaluated(
        project,
        *(case(name, expect={"toolCalls": check}) for name, check in checks.items()),
        agent=lambda text: passbar.Reply("ok", [passbar.ToolCall("pay", error="running", unconfirmed=True)]),
    )
    assert done.statuses == {"named": "pass", "ok": "fail", "failed": "fail", "only": "fail"}


def test_a_forbidden_call_counts_in_a_turn_with_no_reply(project):
    async def agent(text):
        wipe(1)
        await asyncio.sleep(600 * (text == "hangs"))

    done = evaluated(project, *forbidding("hangs", "none"), agent=agent, timeout=0.5)
    assert done.statuses == {"hangs": "fail", "none": "fail"}
