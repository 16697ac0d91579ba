"""An OpenAI-compatible server on loopback that echoes, or passes whatever it judges. Prints its port.

The path sets the delay in milliseconds: /200/v1/chat/completions. /0/agent speaks the `http` target's JSON.
"""

import asyncio
import json
import socket

from aiohttp import web

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def message_for(body):
    if tools := body.get("tools"):
        # pydantic-evals asks for its verdict as a tool call.
        arguments = json.dumps({"reason": "fine", "pass": True, "score": 1})
        call = {"name": tools[0]["function"]["name"], "arguments": arguments}
        return {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": call}]}
    if "response_format" in body:
        return {"content": json.dumps({"reason": "fine", "verdict": "pass"})}
    return {"content": body["messages"][-1]["content"]}


async def answer(request):
    body = json.loads(await request.read())
    if delay := int(request.path.split("/")[1]):
        await asyncio.sleep(delay / 1000)
    if request.path.endswith("/agent"):
        return web.json_response({"text": body["input"]})
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message_for(body)}}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    return web.json_response(head | {"choices": [choice], "usage": USAGE})


async def main():
    listener = socket.create_server(("127.0.0.1", 0))
    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.SockSite(runner, listener, backlog=2048).start()
    print(listener.getsockname()[1], flush=True)
    await asyncio.sleep(3600)


asyncio.run(main())
