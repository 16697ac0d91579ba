"""The keys of `passbar.toml`. Each run setting is also a flag, which beats the file."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from passbar.validation import Count, Seconds, Share, Text


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of the config, in which an unknown key is an error."""


class Settings(Section, frozen=True):
    target: Text | None = None
    agent: Text | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 4
    timeout: Seconds = 120.0
    judge_model: Text | None = None
    threshold: Share | None = None
    tag: tuple[Text, ...] = ()
    skip_tag: tuple[Text, ...] = ()
    fail: bool = True
    ci: bool = False
    strict: bool = False
    allow_empty: bool = False
    cache: bool = True
    repeat: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    min_pass_rate: Annotated[float, Meta(gt=0, le=1)] = 1.0
    baseline: Text | None = None
    false_alarm: Annotated[float, Meta(gt=0, lt=1)] = 0.02
    max_trials: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    budget_calls: Count | None = None
    budget_tokens: Count | None = None
    max_time: Seconds | None = None
    shard: Text | None = None
    dask: Text | None = None
    compare: Text | None = None
    out: Text | None = None
    junit: Text | None = None
    markdown: Text | None = None
    html: Text | None = None


# Settings that name a file: relative to the project in the config, to the working folder as a flag.
PATH_SETTINGS = ("baseline", "compare", "out", "junit", "markdown", "html")


class TargetSettings(Section, frozen=True):
    """The keys that every `[targets.NAME]` takes. An adapter's settings extend these."""

    type: Text
    setup: Text | None = None
    teardown: Text | None = None
    start: Text | None = None
    ready: Text | None = None
    reuse: bool = False
    traces: Literal["otlp"] | None = None
    otlp_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    trace_wait: Seconds | None = None


class ModelSettings(Section, frozen=True):
    """`[judge]` and `[simulator]`."""

    model: Text | None = None
    base_url: Text | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}
    # Further fields of the request body, such as `temperature`.
    params: dict[str, Any] = {}
    python: Text | None = None
