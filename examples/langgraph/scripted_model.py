"""Stands in for a real model, so that the example needs no key."""

import re
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def next_message(last):
    if isinstance(last, ToolMessage):
        return AIMessage("The refund was not approved." if last.status == "error" else last.text)
    if order := re.search(r"\d+", last.text):
        name = "refund" if "refund" in last.text.lower() else "find_order"
        return AIMessage("", tool_calls=[{"name": name, "args": {"order": int(order[0])}, "id": uuid4().hex}])
    return AIMessage("Which order is this about?")


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=next_message(messages[-1]))])


model = Scripted()
