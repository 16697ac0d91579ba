"""A LangGraph agent, with nothing in it for passbar. Run `passbar eval` in this folder."""

from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from scripted_model import model


@dataclass
class Customer:
    name: str


def find_order(order: int, runtime: ToolRuntime[Customer]) -> str:
    """Say where an order is."""
    return f"Order {order} for {runtime.context.name} has shipped."


def refund(order: int) -> str:
    """Refund an order."""
    return f"Order {order} is refunded."


agent = create_agent(
    model,
    [find_order, refund],
    system_prompt="Help with orders.",
    context_schema=Customer,
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
)
