"""An openai-agents agent, with nothing in it for passbar. Run `passbar eval` in this folder."""

from dataclasses import dataclass

from agents import Agent, RunContextWrapper, function_tool
from scripted_model import model


@dataclass
class Customer:
    name: str


@function_tool
def find_order(run: RunContextWrapper[Customer], order: int) -> str:
    """Say where an order is."""
    return f"Order {order} for {run.context.name} has shipped."


@function_tool(needs_approval=True)
def refund(order: int) -> str:
    """Refund an order."""
    return f"Order {order} is refunded."


agent = Agent[Customer]("shop", instructions="Help with orders.", model=model, tools=[find_order, refund])
