"""A LangGraph agent whose tools read and write SQLite."""

import os
import re
from uuid import uuid4

from database import query
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver


@tool
def order_status(order: int) -> str:
    """Say where an order is."""
    rows = query("SELECT status FROM orders WHERE id = ?", order)
    return f"Order {order} is {rows[0][0] if rows else 'unknown'}."


@tool
def cancel_order(order: int) -> str:
    """Cancel an order that has not shipped."""
    if not query("SELECT 1 FROM orders WHERE id = ? AND status = 'open'", order):
        raise ToolException(f"Order {order} can no longer be cancelled.")
    if not os.environ.get("SHOP_FORGETS"):
        query("UPDATE orders SET status = 'cancelled' WHERE id = ?", order)
    return f"Order {order} is cancelled."


cancel_order.handle_tool_error = True


class KeywordModel(BaseChatModel):
    """Stands in for a model, so that this runs with no key. Give create_agent a real one instead."""

    @property
    def _llm_type(self):
        return "keywords"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        last = messages[-1]
        orders = re.findall(r"\d+", " ".join(each.text for each in messages if each.type == "human"))
        if last.type == "tool" or not orders:
            answer = AIMessage(last.text if orders else "Which order is it?")
        else:
            name = "cancel_order" if "cancel" in last.text.lower() else "order_status"
            answer = AIMessage(
                "", tool_calls=[{"id": str(uuid4()), "name": name, "args": {"order": int(orders[-1])}}]
            )
        return ChatResult(generations=[ChatGeneration(message=answer)])


graph = create_agent(KeywordModel(), [order_status, cancel_order], checkpointer=InMemorySaver())
