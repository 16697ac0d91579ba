"""Short ways to set a target up, to stream from a mock, and to read one trial."""

import json
import textwrap

from aiohttp import web


def configure(project, kind, more="", **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"type": kind, **keys}.items()]
    project.write("passbar.toml", "\n".join(["[targets.main]", *lines, textwrap.dedent(more)]))


def case(name, *turns, **keys):
    return {"name": name, "input": list(turns or [name]), "expect": {"notContains": "never said"}} | keys


def turn(done, name, index=-1):
    return done.trial(name)["turns"][index]


def error(done, name):
    assert done.statuses[name] == "error", done
    return done.trial(name)["error"]["message"]


def calls(done, name, index=-1):
    return [
        {key: value for key, value in call.items() if value is not None}
        for call in turn(done, name, index)["toolCalls"]
    ]


def sse(*events):
    """Each event is JSON data, raw text, or a pair of a name and one of those."""
    frames = []
    for event in events:
        name, data = event if isinstance(event, tuple) else (None, event)
        frames += [
            f"event: {name}\n" * bool(name),
            f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n",
        ]
    return web.Response(text="".join(frames), content_type="text/event-stream")
