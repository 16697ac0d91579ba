"""Reads a request a line and writes an answer a line, as a program in any language can.

Keywords stand in for a model. Each conversation gets a process of its own.
"""

import json
import re
import sys

booking = None

for line in sys.stdin:
    request = json.loads(line)
    if number := re.search(r"\d+", request["input"]):
        booking = int(number[0])
    cancel = {"name": "cancel_booking", "arguments": {"booking": booking}}

    if request.get("approval") == "approve":
        answer = {"text": f"Booking {booking} is cancelled.", "tool_calls": [cancel | {"result": "ok"}]}
    elif request.get("approval") == "reject":
        answer = {"text": f"Booking {booking} stands.", "tool_calls": []}
    elif booking is None:
        answer = {"text": "What is your booking number?", "tool_calls": []}
    else:
        answer = {"status": "awaiting_approval", "tool_calls": [cancel]}
    print(json.dumps(answer), flush=True)
