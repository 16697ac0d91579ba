"""Conversations as OpenAI-style messages."""

import json


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def called(name, result="ok", call_id="c1", **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def chat(*messages, **keys):
    return {"messages": list(messages), **keys}


REFUND = chat(
    {"role": "system", "content": "Be kind."},
    user("Hi"),
    assistant("Hello"),
    user("Refund 7"),
    *called("refund", "Error: which currency?", order=7),
    *called("refund", order=7, currency="€"),
    assistant("Refunded"),
    user("Bye"),
)
GREETING = chat(user("Hi"), assistant("Hello"), latency_ms=800, usage={"prompt_tokens": 5, "total_tokens": 9})
