"""Stands in for a real model, so that the example needs no key."""

import re

from pydantic_ai import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel


def next_part(last):
    if isinstance(last, ToolReturnPart):
        return TextPart("The refund was not approved." if last.outcome == "denied" else last.content)
    if order := re.search(r"\d+", last.content):
        name = "refund" if "refund" in last.content.lower() else "find_order"
        return ToolCallPart(name, {"order": int(order[0])})
    return TextPart("Which order is this about?")


model = FunctionModel(lambda messages, info: ModelResponse([next_part(messages[-1].parts[-1])]))
