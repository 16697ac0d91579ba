"""The names that `import passbar` offers."""

from passbar.cases.authoring import (
    asks_approval,
    clamp01,
    contains,
    contains_any,
    create_scorer,
    define_eval,
    equals,
    exact_match,
    json_schema,
    judge,
    llm_judge,
    max_ms,
    max_tokens,
    no_tool,
    not_contains,
    python,
    raises,
    regex,
    rubric,
    tool_calls,
    uses_tool,
)
from passbar.cases.compile import Eval
from passbar.engine.own_run import RunContext
from passbar.errors import UsageError
from passbar.model import Reply, Scorer, ToolCall, Usage
from passbar.results import Results
from passbar.scorers.context import AgentRunOutput
from passbar.scorers.custom import AnalyzeContext
from passbar.tool_api import tool
from passbar.workflows.embedded import evaluate, evaluate_async

__all__ = [
    "AgentRunOutput",
    "AnalyzeContext",
    "Eval",
    "Reply",
    "Results",
    "RunContext",
    "Scorer",
    "ToolCall",
    "Usage",
    "UsageError",
    "asks_approval",
    "clamp01",
    "contains",
    "contains_any",
    "create_scorer",
    "define_eval",
    "equals",
    "evaluate",
    "evaluate_async",
    "exact_match",
    "json_schema",
    "judge",
    "llm_judge",
    "max_ms",
    "max_tokens",
    "no_tool",
    "not_contains",
    "python",
    "raises",
    "regex",
    "rubric",
    "tool",
    "tool_calls",
    "uses_tool",
]
