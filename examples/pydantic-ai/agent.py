"""A pydantic-ai agent, with nothing in it for passbar. Run `passbar eval` in this folder."""

from dataclasses import dataclass

from pydantic_ai import Agent, DeferredToolRequests, RunContext
from scripted_model import model


@dataclass
class Customer:
    name: str


agent = Agent(
    model, instructions="Help with orders.", deps_type=Customer, output_type=[str, DeferredToolRequests]
)


@agent.tool
def find_order(run: RunContext[Customer], order: int) -> str:
    """Say where an order is."""
    return f"Order {order} for {run.deps.name} has shipped."


@agent.tool_plain(requires_approval=True)
def refund(order: int) -> str:
    """Refund an order."""
    return f"Order {order} is refunded."
