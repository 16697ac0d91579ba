"""HTTP servers on loopback, for agents and models."""

import asyncio
import inspect
import json
import socket
import threading

from aiohttp import web


class Seen:
    """A request as the server saw it."""

    def __init__(self, request, body):
        self.raw = request
        self.path, self.headers, self.body = request.path_qs, request.headers, body

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    """`handler(seen)`, sync or async, returns an aiohttp response, or data to send as JSON."""

    def __init__(self, handler):
        self.requests = []
        self._handler = handler
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self):
        runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, self._socket, backlog=2048).start()
        await self._stopping.wait()
        await runner.cleanup()

    async def _handle(self, request):
        seen = Seen(request, await request.content.read())
        self.requests.append(seen)
        answer = self._handler(seen)
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(10)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


def completion(content, finish="stop", **message):
    """An OpenAI chat completion."""
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {
        "id": "c1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def verdict(passed, reason="because"):
    return completion(json.dumps({"reason": reason, "verdict": "pass" if passed else "fail"}))


def judged_reply(seen):
    """The reply that a judge was asked about."""
    return json.loads(seen.json["messages"][-1]["content"])["reply"]


def judge_config(server):
    return f'[judge]\nmodel = "mock"\nbase_url = "{server.url}/v1"\n'
