"""Stands in for a real model, so that the example needs no key."""

import re
from uuid import uuid4

from agents import Model, ModelResponse, Usage
from agents.testing import assistant_message, function_call


def next_item(last):
    if result := last.get("output"):
        return assistant_message(result if result.startswith("Order") else "The refund was not approved.")
    if order := re.search(r"\d+", last["content"]):
        name = "refund" if "refund" in last["content"].lower() else "find_order"
        return function_call(name, {"order": int(order[0])}, call_id=uuid4().hex)
    return assistant_message("Which order is this about?", item_id=uuid4().hex)


class Scripted(Model):
    async def get_response(self, system_instructions, input, *args, **kwargs):
        return ModelResponse([next_item(input[-1])], Usage(), None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError("the scripted model does not stream")


model = Scripted()
