"""The `jsonSchema` check."""

import asyncio
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

from passbar import jsondata
from passbar.errors import Trouble, UsageError
from passbar.isolation.usercode import Raised
from passbar.model import Score, Scorer
from passbar.scorers.context import PASSED, AgentRunOutput, Services
from passbar.text import did_you_mean, excerpt

# Named, so that the verdict does not depend on which other packages are installed.
_FORMATS = ("date", "date-time", "time", "email", "ipv4", "ipv6", "uri", "uuid")

_Matches = dict[tuple[str, str], bool | None]


class JsonSchema(Scorer, frozen=True, kw_only=True):
    schema: dict[str, Any]

    def __post_init__(self) -> None:
        _compiled(jsondata.dumps(self.schema))

    @property
    def patterns(self) -> tuple[str, ...]:
        return _compiled(jsondata.dumps(self.schema)).patterns

    async def score(self, run: AgentRunOutput, services: Services) -> Score:
        try:
            data = jsondata.parse(run.text, jsondata.STRICT)
        except jsondata.TooDeep as error:
            raise Trouble("agent", f"the reply is {error}") from None
        except ValueError as error:
            return Score(0, f"the reply is not JSON: {excerpt(str(error))}")
        runtime, compiled = services.runtime, _compiled(jsondata.dumps(self.schema))
        matches: _Matches = {}
        # A pass notes the patterns that it needs; the next one has their answers from the matcher.
        while True:
            try:
                with runtime.timers.clock("scorer") as clock:
                    fault = await runtime.user_code.call_sync(partial(compiled.fault, data, matches), clock)
            except Raised as raised:
                raise Trouble("scorer", f"the schema cannot be applied: {raised}") from None
            asked = {key: runtime.regexes.search(*key) for key, found in matches.items() if found is None}
            if not asked:
                return Score(0, fault) if fault else PASSED
            matches.update(zip(asked, await asyncio.gather(*asked.values()), strict=True))


class _Compiled:
    def __init__(self, schema: dict[str, Any]) -> None:
        import jsonschema
        import referencing.exceptions
        import referencing.jsonschema

        kind: Any = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        dialect = referencing.jsonschema.specification_with(kind.ID_OF(kind.META_SCHEMA) or "")
        # An empty registry fetches nothing.
        registry: Any = referencing.Registry()
        try:
            kind.check_schema(schema, format_checker=None)
            root = dialect.create_resource(schema)
            self.patterns = tuple(_patterns_in(root, registry.resolver_with_root(root)))
        except jsonschema.SchemaError as error:
            raise UsageError(f"jsonSchema is not a valid schema: {excerpt(error.message)}") from None
        except referencing.exceptions.Unresolvable as error:
            hint = "a remote $ref is not fetched; put its schema under $defs"
            raise UsageError(
                f"jsonSchema is not a valid schema: nothing is at {excerpt(error.ref)}", hint
            ) from None
        extended = jsonschema.validators.extend(kind, {"pattern": _pattern})  # type: ignore[no-untyped-call]
        # Left in, it would switch a `$ref` to the root back to the plain class.
        schema = {key: value for key, value in schema.items() if key != "$schema"}
        self._validator = extended(
            schema, registry=registry, format_checker=jsonschema.FormatChecker(_FORMATS)
        )

    def fault(self, data: Any, matches: _Matches) -> str | None:
        from jsonschema.exceptions import best_match

        _matches.set(matches)
        error = best_match(self._validator.iter_errors(data))
        return error and excerpt(
            f"at /{'/'.join(map(str, error.absolute_path))}: {excerpt(error.message, 150)}"
        )


_matches: ContextVar[_Matches] = ContextVar("matches")


@lru_cache(maxsize=1024)
def _compiled(schema: str) -> _Compiled:
    return _Compiled(jsondata.parse(schema))


def _patterns_in(resource: Any, resolver: Any) -> Iterator[str]:
    """Bad references and misspelt keywords are found on the way, at load."""
    from jsonschema import Draft7Validator, Draft202012Validator

    keywords = {*Draft202012Validator.VALIDATORS, *Draft7Validator.VALIDATORS, "minContains", "maxContains"}
    if isinstance(schema := resource.contents, dict):
        for keyword in schema.keys() - keywords:
            # The standard ignores a keyword that it doesn't know, so a slip would check nothing.
            if hint := did_you_mean(keyword, keywords, cutoff=0.85):
                raise UsageError(f"jsonSchema has an unknown keyword {keyword}", hint)
        if "$ref" in schema:
            resolver.lookup(schema["$ref"])
        if "pattern" in schema:
            yield _as_regex(schema["pattern"])
    for inner in resource.subresources():
        yield from _patterns_in(inner, resolver.in_subresource(inner))


def _as_regex(pattern: str) -> str:
    # Only the `u` flag knows \p{...}, but it also refuses escapes such as \- that schemas often have.
    return f"/(?:{pattern})/" + "u" * ("\\p{" in pattern.lower())


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Exception]:
    """JSON Schema's patterns are JavaScript's, which the library would hand to Python's `re`."""
    from jsonschema import ValidationError

    if isinstance(value, str) and _matches.get().setdefault((_as_regex(pattern), value), None) is False:
        yield ValidationError(f"{value!r} does not match {pattern!r}")
