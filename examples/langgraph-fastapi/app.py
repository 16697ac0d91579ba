"""The agent behind a login and server-sent events. Nothing here knows of passbar."""

import json
import secrets
from typing import Annotated

from fastapi import Body, FastAPI, Header, HTTPException
from fastapi.responses import StreamingResponse
from graph import graph

app = FastAPI()
tokens = set()


@app.post("/login")
def login(user: Annotated[str, Body()], password: Annotated[str, Body()]):
    if (user, password) != ("demo", "demo"):
        raise HTTPException(401)
    tokens.add(token := secrets.token_urlsafe())
    return {"access_token": token}


@app.post("/threads/{thread}/stream")
def stream(thread: str, message: Annotated[str, Body(embed=True)], authorization: Annotated[str, Header()]):
    if authorization.removeprefix("Bearer ") not in tokens:
        raise HTTPException(401)
    frames = (f"event: {name}\ndata: {json.dumps(data)}\n\n" async for name, data in events(thread, message))
    return StreamingResponse(frames, media_type="text/event-stream")


async def events(thread, text):
    config = {"configurable": {"thread_id": thread}}
    try:
        async for mode, item in graph.astream(
            {"messages": text}, config, stream_mode=["messages", "updates"]
        ):
            if mode == "updates":
                for call in item["model"]["messages"][-1].tool_calls if "model" in item else ():
                    yield "tool_start", call
            elif (message := item[0]).type == "tool":
                yield (
                    "tool_end",
                    {"id": message.tool_call_id, "output": message.text, "status": message.status},
                )
            else:
                yield "token", {"text": message.text}
    except Exception as error:
        yield "error", {"detail": repr(error)}
    else:
        yield "done", {}
