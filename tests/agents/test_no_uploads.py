"""No trace leaves during a run, and `evaluate` leaves the process as it was. Every vendor is on loopback."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from support.in_process import evaluated
from support.project import wait_until
from support.scripted_model import scripted_model
from support.wire_runs import case

from passbar.agents.observing import recording
from passbar.agents.observing.watch import watch

# Each is imported only in the middle of a turn, and flushed before the turn ends.
TALKS = {
    "openai-agents": """
        import agents
        from agents.tracing.processors import default_exporter, default_processor

        default_exporter().endpoint = vendor
        default_exporter().set_api_key("none")
        await agents.Runner.run(shops.openai_agents(model), text)
        default_processor().force_flush()
    """,
    "pydantic-ai": """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        from pydantic_ai import InstrumentationSettings

        provider, agent = TracerProvider(), shops.pydantic_ai(model)
        for processor in (export.BatchSpanProcessor, export.SimpleSpanProcessor):
            provider.add_span_processor(processor(OTLPSpanExporter(vendor)))
        agent.instrument = InstrumentationSettings(tracer_provider=provider)
        await agent.run(text)
        provider.force_flush()
    """,
    "langgraph": """
        os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_ENDPOINT=vendor, LANGSMITH_API_KEY="none")
        from langchain_core.tracers.langchain import LangChainTracer, get_client

        await shops.langgraph(model).ainvoke({"messages": [text]})
        await shops.langgraph(model).ainvoke({"messages": ["hi"]}, {"callbacks": [LangChainTracer()]})
        get_client().flush()
    """,
}
HOST = """
import asyncio, os, sys, urllib.request
import passbar
from support import framework_agents as shops

model, vendor = sys.argv[1:]

async def talk(text):
    if text:{}
    return "ok"

results = passbar.evaluate([{{"input": "lookup", "expect": {{"tool": "lookup"}}}}], agent=talk)
assert results.gate.passed, results
assert len(results.cases[0].trials[0].turns[0].tool_calls) == 1
urllib.request.urlopen(vendor + "/run-ended", b"")
asyncio.run(talk("afterwards"))
"""


@pytest.mark.slow
@pytest.mark.parametrize("framework", TALKS)
def test_a_wrapped_framework_uploads_only_once_the_run_is_over(
    project, serve, framework, request, monkeypatch
):
    model, vendor = serve(scripted_model), serve(lambda seen: {} if seen.path == "/info" else web.Response())
    host = project.write("host.py", HOST.format(TALKS[framework]))
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath / "tests"))
    subprocess.run([sys.executable, host, model.url, vendor.url], cwd=project.root, check=True, timeout=120)

    first, *later = [seen.path for seen in vendor.requests if seen.body or seen.path == "/run-ended"]
    assert first == "/run-ended"
    assert later


@pytest.fixture
def untapped():
    """Another test may have left a turn hanging for good, and with it the taps."""
    recording.running.clear()
    watch.leave_if_idle()


def test_the_hosts_own_tracing_is_silent_and_then_back(project, serve, untapped):
    import agents
    import langsmith
    import pydantic_ai
    from agents.tracing import get_trace_provider
    from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor
    from agents.tracing.provider import DefaultTraceProvider
    from opentelemetry import trace
    from support.framework_agents import openai_agents

    def state():
        owners = (agents.Runner, pydantic_ai.Agent, langsmith.Client, ThreadPoolExecutor, trace.ProxyTracer)
        return [*(dict(vars(owner)) for owner in owners), list(sys.meta_path), get_trace_provider()]

    vendor, original, provider = serve(lambda seen: {}), get_trace_provider(), DefaultTraceProvider()
    provider.register_processor(BatchTraceProcessor(BackendSpanExporter("none", endpoint=vendor.url)))
    agents.set_trace_provider(provider)
    try:
        before = state()
        assert evaluated(project, case("lookup"), agent=openai_agents(serve(scripted_model).url)).code == 0
        assert state() == before
        provider.force_flush()
        assert not vendor.requests
        with agents.trace("the host's own"):
            provider.force_flush()
        provider.shutdown()
        assert len(vendor.requests) == 1
    finally:
        agents.set_trace_provider(original)


def test_an_async_turn_that_never_unwinds_leaves_nothing_behind(project, untapped):
    async def stubborn(text):
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.Event().wait()

    before = ThreadPoolExecutor.submit
    evaluated(project, case("hang"), agent=stubborn, timeout=0.1)

    assert ThreadPoolExecutor.submit is before


def test_a_turn_that_outlives_the_run_is_still_guarded(project, untapped):
    go, before = threading.Event(), ThreadPoolExecutor.submit
    evaluated(project, case("hang"), agent=lambda text: go.wait(), timeout=0.1)

    assert ThreadPoolExecutor.submit is not before
    go.set()
    wait_until(lambda: ThreadPoolExecutor.submit is before)
