"""Spans as OTLP JSON, written the way Node's exporter writes them."""

import json

TRACE = "ab" * 16
AGENT = {"gen_ai.operation.name": "invoke_agent"}
SECOND = 10**9


def value(data):
    if isinstance(data, dict):
        return {"kvlistValue": {"values": pairs(data)}}
    if isinstance(data, list):
        return {"arrayValue": {"values": list(map(value, data))}}
    if type(data) is int:
        return {"intValue": str(data)}
    return {{str: "stringValue", bool: "boolValue", float: "doubleValue"}[type(data)]: data}


def pairs(attributes):
    return [{"key": key, "value": value(data)} for key, data in attributes.items()]


def span(number, parent=None, attributes=AGENT, *, trace=TRACE, start=1, end=2, error=None):
    """`parent` is another span's number, or an id in hex."""
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if isinstance(parent, int) else parent,
        "name": "span",
        "startTimeUnixNano": str(start * SECOND),
        "endTimeUnixNano": str(end * SECOND),
        "attributes": pairs(attributes),
        "status": {"code": 0} if error is None else {"code": 2, "message": error},
    }


def tool(name, call_id=None, **arguments):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    attributes |= {"gen_ai.tool.call.arguments": json.dumps(arguments)} if arguments else {}
    return attributes | ({"gen_ai.tool.call.id": call_id} if call_id else {})


def said(side, role, text):
    messages = [{"role": role, "parts": [{"type": "text", "content": text}]}]
    return {f"gen_ai.{side}.messages": json.dumps(messages)}


def export(*spans, scope="test"):
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}]}]}
