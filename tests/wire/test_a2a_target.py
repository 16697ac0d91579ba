import pytest
from a2a.helpers import new_data_part, new_text_message, new_text_part
from aiohttp import web
from support.wire_agents import a2a_app, a2a_task, asgi_server
from support.wire_runs import case, configure, error, turn


async def execute(context, queue):
    text = context.get_user_input()
    if text == "raise":
        raise RuntimeError("broken")
    if text == "message":
        await queue.enqueue_event(
            new_text_message(f"for {context.metadata['user']}", context_id=context.context_id)
        )
        return
    task = await a2a_task(context, queue)
    await task.start_work(task.new_agent_message([new_text_part("Working...")]))
    if text == "book":
        await task.add_artifact([new_text_part("A room is free.")])
        await task.requires_input(task.new_agent_message([new_text_part("Which night?")]))
    elif text == "pay":
        await task.requires_auth(task.new_agent_message([new_text_part("May I?")]))
    elif text == "decline":
        await task.reject()
    else:
        await task.add_artifact([new_data_part({"got": text}) if text == "data" else new_text_part(text)])
        await task.complete(
            task.new_agent_message([new_text_part("continued")]) if context.current_task else None
        )


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_against_the_official_sdk(project, binding):
    project.cases(
        case("book", "book", "Friday", "thanks"),
        case("pay", {"text": "pay", "approval": "approve"}),
        case("message", context={"user": "Noor"}),
        case("data", expect={"noTool": "refund"}),
        *map(case, ["raise", "decline"]),
    )
    with asgi_server(a2a_app(execute, binding)) as url:
        configure(project, "a2a", url=url)
        done = project.eval()
    turns = done.trial("book")["turns"]
    assert [each["reply"] for each in turns] == [
        "A room is free.\nWhich night?",
        "Friday\ncontinued",
        "thanks",
    ], done
    assert turns[0]["runId"] == turns[1]["runId"] != turns[2]["runId"]
    assert turn(done, "pay")["reply"] == "May I?\napprove\ncontinued"
    assert turn(done, "message")["reply"] == "for Noor"
    assert (turn(done, "data")["reply"], done.statuses["data"]) == ('{"got":"data"}', "skipped")
    assert done.statuses["raise"] == "error"
    assert "the task ended as rejected" in error(done, "decline")


def test_an_endpoint_without_a_card_that_answers_early(project, serve):
    states = iter(["SUBMITTED", "WORKING", "COMPLETED"])

    def handler(seen):
        if seen.raw.method == "GET":
            return web.Response(status=404)
        task = {
            "id": "t",
            "status": {"state": f"TASK_STATE_{next(states)}"},
            "artifacts": [{"parts": [{"text": "ok"}]}],
        }
        return {"result": {"task": task} if seen.json["method"] == "SendMessage" else task}

    server = serve(handler)
    configure(project, "a2a", url=server.url + "/rpc")
    assert project.run("invoke", "hi", "--json").data["reply"] == "ok"
    assert [each.json["method"] for each in server.requests[1:]] == ["SendMessage", "GetTask", "GetTask"]


def test_an_older_version_is_said_once(project, serve):
    server = serve(lambda seen: {"url": "/", "protocolVersion": "0.3.0", "preferredTransport": "JSONRPC"})
    configure(project, "a2a", url=server.url)
    project.cases(*map(case, "abcde"))
    done = project.run("eval")
    assert (done.code, done.text.count("A2A 1.0"), len(server.requests)) == (1, 1, 1)
