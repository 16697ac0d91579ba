"""A restaurant's booking agent, served by the official A2A SDK. Keywords stand in for a model."""

import re

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, AgentInterface
from starlette.applications import Starlette


class Tables(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        guests = re.search(r"\d+", context.get_user_input())
        if not guests:
            await task.requires_input(task.new_agent_message([new_text_part("For how many guests?")]))
        elif int(guests[0]) > 12:
            await task.reject(task.new_agent_message([new_text_part("We seat at most 12.")]))
        else:
            await task.add_artifact([new_text_part(f"Your table for {guests[0]} is booked.")])
            await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


interface = AgentInterface(
    url="http://127.0.0.1:8321/a2a", protocol_binding="JSONRPC", protocol_version="1.0"
)
card = AgentCard(name="Tables", description="Books tables.", version="1", supported_interfaces=[interface])
handler = DefaultRequestHandler(Tables(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/a2a")])
