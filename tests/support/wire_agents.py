"""One scripted agent behind every wire: `with served(kind) as table:` gives its `[targets.main]`.

It acts on the user's text:

    recall    the user's earlier messages in this conversation, joined by "|", after "heard:"
    lookup    calls lookup(order=7), which gives "shipped", and says "It has shipped."
    refund    pauses before refund(order=7); then says "Refunded." or "Left alone."
    fail      ends the turn with the error "guardrail tripped"
    hang      never answers
    cut       stops partway through its answer (not over a2a)
    any other is echoed after "echo: "

It reports 15 tokens an answer, but not over a2a, which takes no history either. The a2a and ag-ui
servers are built with the official SDKs. Run as a script, this file is the `command` program.
"""

import asyncio
import json
import socket
import sys
import threading
from contextlib import contextmanager

KINDS = ("http", "sse", "ndjson", "command", "a2a", "ag-ui")
ARGUMENTS = {"order": 7}
USAGE = {"input_tokens": 10, "output_tokens": 5}

EVENTS = """
[targets.main.events]
text = "data.delta"
tool_calls = "data.call"
tool_results = "data.outcome"
usage = "data.usage"
paused = "data.paused"
error = "data.error"
end = "data.done"
"""


async def act(text, earlier, approved=None):
    """What the agent does, as passbar's own HTTP answer. `approved` answers a pause."""
    refund = {"name": "refund", "arguments": ARGUMENTS}
    if approved is not None:
        calls = [refund | {"result": "done"}] if approved else []
        return {"text": "Refunded." if approved else "Left alone.", "tool_calls": calls}
    if text == "lookup":
        call = {"name": "lookup", "arguments": ARGUMENTS, "result": "shipped"}
        return {"text": "It has shipped.", "tool_calls": [call]}
    if text == "refund":
        return {"text": "", "tool_calls": [refund], "status": "awaiting_approval"}
    if text == "hang":
        await asyncio.Event().wait()
    said = "heard:" + "|".join(earlier) if text == "recall" else f"echo: {text}"
    return {"text": said, "tool_calls": []} | ({"error": "guardrail tripped"} if text == "fail" else {})


async def answer(request):
    earlier = [each["content"] for each in request["messages"][:-1] if each["role"] == "user"]
    approved = request["approval"] == "approve" if "approval" in request else None
    return await act(request["input"], earlier, approved) | {"usage": USAGE}


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def http_app(kind):
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse, Response, StreamingResponse
    from starlette.routing import Route

    def events(asked, done):
        for call in done["tool_calls"]:
            if "approval" not in asked:
                yield {"call": {"id": "c1", "name": call["name"], "arguments": call["arguments"]}}
            if "result" in call:
                yield {"outcome": {"id": "c1", "result": call["result"]}}
        yield from ({"delta": half} for half in halves(done["text"]))
        if asked["input"] != "cut":
            yield {"done": True, "usage": USAGE, "paused": "status" in done, "error": done.get("error")}

    async def chat(request):
        asked = await request.json()
        done = await answer(asked)
        if kind == "http":
            return Response(json.dumps(done)[:9]) if asked["input"] == "cut" else JSONResponse(done)
        frame, media = (
            ("data: %s\n\n", "text/event-stream") if kind == "sse" else ("%s\n", "application/x-ndjson")
        )
        return StreamingResponse((frame % json.dumps(each) for each in events(asked, done)), media_type=media)

    return Starlette(routes=[Route("/", chat, methods=["POST"])])


def ag_ui_app():
    from ag_ui import core
    from ag_ui.encoder import EventEncoder
    from starlette.applications import Starlette
    from starlette.responses import StreamingResponse
    from starlette.routing import Route

    async def events(run):
        ids = {"thread_id": run.thread_id, "run_id": run.run_id}
        yield core.RunStartedEvent(**ids)
        *earlier, text = (each.content for each in run.messages if each.role == "user")
        done = await act(text, earlier, run.resume[0].payload["approved"] if run.resume else None)
        call_id = f"call-{len(earlier)}"
        for call in done["tool_calls"]:
            if not run.resume:
                yield core.ToolCallStartEvent(tool_call_id=call_id, tool_call_name=call["name"])
                for half in halves(json.dumps(call["arguments"])):
                    yield core.ToolCallArgsEvent(tool_call_id=call_id, delta=half)
                yield core.ToolCallEndEvent(tool_call_id=call_id)
            if "result" in call:
                yield core.ToolCallResultEvent(
                    message_id=f"r-{call_id}", tool_call_id=call_id, content=call["result"]
                )
        if done["text"]:
            yield core.TextMessageStartEvent(message_id=run.run_id)
            for half in halves(done["text"]):
                yield core.TextMessageContentEvent(message_id=run.run_id, delta=half)
            yield core.TextMessageEndEvent(message_id=run.run_id)
        pause = core.RunFinishedInterruptOutcome(
            interrupts=[core.Interrupt(id="i1", reason="tool_call", tool_call_id=call_id)]
        )
        if "error" in done:
            yield core.RunErrorEvent(message=done["error"])
        elif text != "cut":
            yield core.RunFinishedEvent(
                **ids, outcome=pause if "status" in done else None, usage=[core.TokenUsage(**USAGE)]
            )

    async def endpoint(request):
        run, encoder = core.RunAgentInput.model_validate(await request.json()), EventEncoder()
        return StreamingResponse(
            (encoder.encode(each) async for each in events(run)), media_type=encoder.get_content_type()
        )

    return Starlette(routes=[Route("/", endpoint, methods=["POST"])])


def a2a_app(execute, binding="JSONRPC"):
    """`execute(context, queue)` is the agent. The card names another origin, as a staging server's may."""
    from a2a import types
    from a2a.server import routes
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.tasks import InMemoryTaskStore
    from starlette.applications import Starlette

    class Executor(AgentExecutor):
        async def execute(self, context, event_queue):
            await execute(context, event_queue)

        async def cancel(self, context, event_queue):
            pass

    offer = types.AgentInterface(
        url="http://agent.invalid/a2a", protocol_binding=binding, protocol_version="1.0"
    )
    card = types.AgentCard(name="scripted", version="1", supported_interfaces=[offer])
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    is_rpc = binding == "JSONRPC"
    calls = (
        routes.create_jsonrpc_routes(handler, "/a2a")
        if is_rpc
        else routes.create_rest_routes(handler, path_prefix="/a2a")
    )
    return Starlette(routes=[*routes.create_agent_card_routes(card), *calls])


async def a2a_task(context, queue):
    from a2a.helpers import new_task_from_user_message
    from a2a.server.tasks import TaskUpdater

    if not context.current_task:
        await queue.enqueue_event(new_task_from_user_message(context.message))
    return TaskUpdater(queue, context.task_id, context.context_id)


def scripted_a2a():
    """Reports tools, and asks for confirmation, the way Google's ADK does."""
    from a2a.helpers import get_data_parts, new_data_part, new_text_part

    heard = {}

    def adk_part(kind, **data):
        part = new_data_part(data)
        part.metadata.update({"adk_type": kind})
        return part

    async def execute(context, queue):
        task, earlier = await a2a_task(context, queue), heard.setdefault(context.context_id, [])
        confirmed = [data["response"]["confirmed"] for data in get_data_parts(context.message.parts)]
        done = await act(context.get_user_input(), earlier, *confirmed)
        earlier += [] if confirmed else [context.get_user_input()]
        for call in done["tool_calls"]:
            made = {"id": "c1", "name": call["name"]}
            parts = [] if confirmed else [adk_part("function_call", **made, args=call["arguments"])]
            if "result" in call:
                parts.append(adk_part("function_response", **made, response={"result": call["result"]}))
            await task.start_work(task.new_agent_message(parts))
        if "error" in done:
            await task.failed(task.new_agent_message([new_text_part(done["error"])]))
        elif "status" in done:
            original = {"originalFunctionCall": {"id": "c1", "name": "refund", "args": ARGUMENTS}}
            ask = adk_part("function_call", id="ask", name="adk_request_confirmation", args=original)
            await task.requires_input(task.new_agent_message([ask]))
        else:
            await task.add_artifact([new_text_part(half) for half in halves(done["text"])])
            await task.complete()

    return execute


@contextmanager
def asgi_server(app):
    """Gives the URL at which uvicorn serves `app`."""
    import uvicorn

    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=0)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)


def table(kind, url, more=""):
    return f'[targets.main]\ntype = "{kind}"\nurl = "{url}"\n{more}\n'


@contextmanager
def served(kind, more=""):
    """`more` adds keys to the table."""
    if kind == "command":
        command = json.dumps([sys.executable, "-IS", __file__])
        yield f'[targets.main]\ntype = "command"\ncommand = {command}\n{more}\n'
    elif kind == "a2a":
        with asgi_server(a2a_app(scripted_a2a())) as url:
            yield table(kind, url, f"reports_tools = true\n{more}")
    elif kind == "ag-ui":
        with asgi_server(ag_ui_app()) as url:
            yield table(kind, url, more)
    else:
        with asgi_server(http_app(kind)) as url:
            yield table("http", url, more + ("" if kind == "http" else EVENTS))


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        asked = json.loads(line)
        if asked["input"] == "cut":
            sys.exit(print('{"text": "ec', end=""))
        print(json.dumps(asyncio.run(answer(asked))), flush=True)
