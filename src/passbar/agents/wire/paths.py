"""JMESPath expressions from the config, which pick values out of an answer."""

import re
from collections.abc import Iterator
from typing import Any

from passbar.errors import Trouble, UsageError
from passbar.text import excerpt

# Kinds of node in which only the first child sees what the node itself is applied to.
_CHAINS = ("subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection")


class Path:
    def __init__(self, key: str, expression: str) -> None:
        import jmespath

        self._key = key
        self.expression = expression
        if re.search(r'[=!]=\s*"', expression):
            # Valid, and silently wrong: it compares with a field of that name.
            raise UsageError(f"{key} compares with double quotes", "JMESPath writes text as 'done'")
        try:
            self._compiled = jmespath.compile(expression)
        except (ValueError, RecursionError):
            hint = "an example is choices[0].message.content"
            raise UsageError(f"{key} is not a JMESPath expression: {excerpt(expression)}", hint) from None

    @property
    def roots(self) -> set[str]:
        """The top-level fields that it reads; "@" for the whole."""
        return set(_roots(self._compiled.parsed))

    def find(self, data: Any) -> Any:
        """None if there is nothing, also where the `test` of `test && value` does not hold."""
        try:
            found = self._compiled.search(data)
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            raise Trouble("harness", f"{self._key} cannot be applied: {excerpt(str(error))}") from None
        return None if found is False else found


def _roots(node: Any) -> Iterator[str]:
    if node["type"] in ("field", "current"):
        yield node.get("value", "@")
    elif node["type"] not in ("expref", "slice"):
        for child in node["children"][: 1 if node["type"] in _CHAINS else None]:
            yield from _roots(child)
