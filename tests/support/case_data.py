"""Reading case files in process, and generating cases to write them from."""

import textwrap
from importlib import import_module

import pytest
from hypothesis import strategies as st

from passbar.cases.discovery import READERS
from passbar.cases.schema import CaseSpec
from passbar.errors import Problem, UsageError
from passbar.validation import convert


def read(ending, text):
    """The data of each case, which must have a case's shape."""
    module, _, reader = READERS[ending].partition(":")
    rows = list(getattr(import_module(module), reader)(textwrap.dedent(text) if text[:2] == "\n " else text))
    for line, data in rows:
        if isinstance(data, Problem):
            raise UsageError.of([data]).at("f", line)
        convert(data, CaseSpec)
    return [data for _, data in rows]


def refusal(ending, text):
    with pytest.raises(UsageError) as caught:
        read(ending, text)
    return str(caught.value.at("f"))


_AWKWARD = ["no", "9:30", "1.10", "null", "~", "true", "a, b", "a;b", 'say "hi"', "x\ny", "# c", "=1", "- d"]
texts = st.sampled_from(_AWKWARD) | st.text("ab1 ,;:\"'#\\é😀\t\n", min_size=1).map(lambda text: f"x{text}x")
_some = texts | st.lists(texts, min_size=1, max_size=3)
_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from([0.5, -2.25, 1e-7, 3.0]) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
_checks = st.fixed_dictionaries(
    {"contains": _some},
    optional={"equals": texts, "maxTokens": st.integers(1, 10**6), "maxMs": st.sampled_from([1.5, 5000])},
)
cases = st.fixed_dictionaries(
    {"input": _some, "expect": _checks},
    optional={"name": texts, "critical": st.booleans(), "context": st.dictionaries(texts, _json, max_size=2)},
)
