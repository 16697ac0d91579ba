"""A chat-completions endpoint that makes a framework's agent act as the one in wire_agents.py does.

It also knows:

    call A B     says "Checking." and calls each tool with order=7; then says "got: " and their results
    call A fail  the same, but then refuses with HTTP 400
    roles        the roles of the messages that it was sent
    ticket       answers {"order": 7}: through an output tool, or else in the wrapper of openai-agents
"""

import asyncio
import json
from itertools import takewhile

from aiohttp import web

from support.servers import completion
from support.wire_runs import sse


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _calling(names, said=None):
    # The same ids every time, as some servers give.
    calls = [
        {
            "id": f"call_{at}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for at, name in enumerate(names)
        for arguments in [{"input": "call " + name[4:]} if name.startswith("ask_") else {"order": 7}]
    ]
    return completion(said, "tool_calls", tool_calls=calls)


async def scripted_model(seen):
    answer = await _answer(seen)
    if not seen.json.get("stream"):
        return answer
    [choice] = answer["choices"]
    choice["delta"] = choice.pop("message")
    for index, call in enumerate(choice["delta"].get("tool_calls", ())):
        call["index"] = index
    return sse(answer | {"object": "chat.completion.chunk"}, "[DONE]")


async def _answer(seen):
    messages = seen.json["messages"]
    *earlier, text = [_text(each) for each in messages if each["role"] == "user"]
    results = [_text(each) for each in takewhile(lambda each: each["role"] == "tool", messages[::-1])][::-1]
    verb, *names = text.split()
    if text == "fail" or (results and "fail" in names):
        return web.json_response({"error": {"message": "guardrail tripped"}}, status=400)
    if results:
        refunded = "Refunded." if results == ["done"] else "Left alone."
        return completion(
            {"lookup": "It has shipped.", "refund": refunded}.get(text, "got: " + "|".join(results))
        )
    if text in ("lookup", "refund"):
        return _calling([text])
    if verb == "call":
        return _calling([name for name in names if name != "fail"], "Checking.")
    if text == "ticket":
        outputs = [each["function"]["name"] for each in seen.json.get("tools", ())]
        return _calling(outputs) if outputs else completion('{"response": {"order": 7}}')
    if text == "hang":
        await asyncio.Event().wait()
    roles = " ".join(each["role"] for each in messages)
    return completion({"recall": "heard:" + "|".join(earlier), "roles": roles}.get(text, f"echo: {text}"))
