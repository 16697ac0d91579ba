"""A shop agent that answers with text only. passbar learns of its tool calls from its spans.

Keywords stand in for a model. A real agent gets these spans from its framework's instrumentation.
"""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

# Both read the OTEL_* variables, which passbar sets for the command that it starts.
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("shop")

ORDERS = {7: "delivered", 8: "in transit"}


def call(tool, **arguments):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool.__name__,
        "gen_ai.tool.call.arguments": json.dumps(arguments),
    }
    with tracer.start_as_current_span(f"execute_tool {tool.__name__}", attributes=attributes):
        return tool(**arguments)


def look_up(order):
    return ORDERS.get(order, "unknown")


def refund(order):
    return f"Order {order} is refunded."


def answer(text):
    if not (number := re.search(r"\d+", text)):
        return "Which order do you mean?"
    order = int(number[0])
    state = call(look_up, order=order)
    if "refund" in text.lower() and state == "delivered":
        return call(refund, order=order)
    return f"Order {order} is {state}."


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # Continuing the caller's `traceparent` is what ties these spans to this turn.
        caller = propagate.extract(self.headers)
        attributes = {"gen_ai.operation.name": "invoke_agent"}
        with tracer.start_as_current_span("invoke_agent shop", caller, attributes=attributes):
            body = json.dumps({"text": answer(request["input"])}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8318), Chat).serve_forever()
