"""A shop agent that streams with the official AG-UI SDK. Keywords stand in for a model."""

import json
import re
from uuid import uuid4

from ag_ui import core
from ag_ui.encoder import EventEncoder
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

app = FastAPI()


def say(text):
    return core.TextMessageChunkEvent(message_id=str(uuid4()), delta=text)


def events(run):
    ids = {"thread_id": run.thread_id, "run_id": run.run_id}
    yield core.RunStartedEvent(**ids)
    order = re.search(r"\d+", " ".join(each.content for each in run.messages if each.role == "user"))
    outcome = None
    if run.resume and run.resume[0].payload["approved"]:
        call_id = run.resume[0].interrupt_id
        yield core.ToolCallResultEvent(message_id=str(uuid4()), tool_call_id=call_id, content="ok")
        yield say(f"Order {order[0]} is refunded.")
    elif run.resume:
        yield say("I have left the order as it is.")
    elif order:
        call_id, arguments = str(uuid4()), json.dumps({"order": int(order[0])})
        yield core.ToolCallChunkEvent(tool_call_id=call_id, tool_call_name="refund", delta=arguments)
        interrupt = core.Interrupt(id=call_id, reason="tool_call", tool_call_id=call_id)
        outcome = core.RunFinishedInterruptOutcome(interrupts=[interrupt])
    else:
        yield say("Which order is it?")
    yield core.RunFinishedEvent(**ids, outcome=outcome)


@app.post("/agent")
def agent(run: core.RunAgentInput):
    encoder = EventEncoder()
    return StreamingResponse(map(encoder.encode, events(run)), media_type=encoder.get_content_type())
