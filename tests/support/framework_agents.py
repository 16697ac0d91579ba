"""The same shop agent in each framework, talking to the scripted model at `url`."""

from dataclasses import dataclass

import passbar

FRAMEWORKS = ("openai-agents", "pydantic-ai", "langgraph")
REFUNDS = []


@dataclass
class Customer:
    user: str


@dataclass
class Ticket:
    order: int


def lookup(order: int) -> str:
    """Where an order is."""
    return "shipped"


@passbar.tool
def refund(order: int) -> str:
    """Refund an order."""
    REFUNDS.append(order)
    return "done"


@passbar.tool
async def wipe(order: "int") -> str:
    """Delete an order."""
    return "wiped"


def broken(order: int) -> str:
    """Always raises."""
    raise LookupError("no such order")


def openai_model(url):
    from agents import OpenAIChatCompletionsModel
    from openai import AsyncOpenAI

    return OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=url, api_key="none", max_retries=0))


def openai_agents(url):
    from agents import Agent, RunConfig, RunContextWrapper, function_tool

    @passbar.tool
    def whoami(context: RunContextWrapper[Customer], order: int) -> str:
        return repr(context.context)

    model, gated = openai_model(url), function_tool(refund, needs_approval=True)
    helper = Agent("helper", model=model, tools=[*map(function_tool, (wipe, broken)), gated])
    asks = [
        helper.as_tool(f"ask_{name}", "Ask a helper.", run_config=RunConfig(tracing_disabled=True))
        for name in ("wipe", "refund", "broken")
    ]
    tools = [*map(function_tool, (lookup, wipe, broken, whoami)), gated, *asks]
    return Agent[Customer]("shop", instructions="Be brief.", model=model, tools=tools)


def pydantic_model(url):
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    return OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))


def pydantic_ai(url):
    from pydantic_ai import Agent, RunContext, Tool

    @passbar.tool
    def whoami(context: RunContext[Customer], order: int) -> str:
        return repr(context.deps)

    async def ask_wipe(input: str) -> str:
        return (await Agent(model, tools=[wipe]).run(input)).output

    model = pydantic_model(url)
    tools = [lookup, wipe, broken, whoami, ask_wipe, Tool(refund, requires_approval=True)]
    return Agent(model, system_prompt="Be brief.", deps_type=Customer, tools=tools)


def langchain_model(url):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="m", base_url=url, api_key="none", max_retries=0)


def langgraph(url, mode="batched", **options):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain.tools import ToolRuntime

    @passbar.tool
    def whoami(order: int, runtime: ToolRuntime[Customer]) -> str:
        """Who is asking."""
        assert runtime.config["configurable"]["user"] == runtime.context.user
        return repr(runtime.context)

    async def ask_wipe(input: str) -> str:
        """Ask a helper."""
        return (await helper.ainvoke({"messages": [input]}))["messages"][-1].text

    async def ask_refund(input: str) -> str:
        """Ask a helper."""
        return await ask_wipe(input)

    model, gate = langchain_model(url), HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    helper = create_agent(model, [wipe, refund], middleware=[gate])
    tools = [lookup, refund, wipe, broken, whoami, ask_wipe, ask_refund]
    return create_agent(
        model, tools, system_prompt="Be brief.", context_schema=Customer, middleware=[gate], **options
    )


def shop(framework, url):
    return globals()[framework.replace("-", "_")](url)
