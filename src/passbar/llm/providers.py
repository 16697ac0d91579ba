"""From `provider/model` to an address, a wire format and a key."""

import os
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct

from passbar import redaction
from passbar.errors import UsageError
from passbar.settings import ModelSettings
from passbar.text import did_you_mean

Wire = Literal["openai", "anthropic"]


class _Provider(NamedTuple):
    keys: tuple[str, ...]
    # `{}` stands for the first of `variables` that is set, or else for `default`.
    url: str
    variables: tuple[str, ...] = ()
    default: str | None = None
    # Hosts that are the provider's own, and so may be sent its key when `base_url` names one.
    domains: tuple[str, ...] = ()
    wire: Wire = "openai"


PROVIDERS = {
    "openai": _Provider(
        ("OPENAI_API_KEY",), "{}", ("OPENAI_BASE_URL",), "https://api.openai.com/v1", ("openai.com",)
    ),
    "anthropic": _Provider(
        ("ANTHROPIC_API_KEY",),
        "{}",
        ("ANTHROPIC_BASE_URL",),
        "https://api.anthropic.com",
        ("anthropic.com",),
        "anthropic",
    ),
    "gemini": _Provider(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "https://generativelanguage.googleapis.com/v1beta/openai"
    ),
    "azure": _Provider(
        ("AZURE_OPENAI_API_KEY",), "{}/openai/v1", ("AZURE_OPENAI_ENDPOINT",), None, ("openai.azure.com",)
    ),
    "bedrock": _Provider(
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "https://bedrock-runtime.{}.amazonaws.com/openai/v1",
        ("AWS_REGION", "AWS_DEFAULT_REGION"),
        domains=("api.aws",),
    ),
    "ollama": _Provider((), "http://localhost:11434/v1"),
    "openrouter": _Provider(("OPENROUTER_API_KEY",), "https://openrouter.ai/api/v1"),
    "telnyx": _Provider(("TELNYX_API_KEY",), "https://api.telnyx.com/v2/ai/openai"),
}


class Endpoint(Struct, frozen=True):
    base_url: str
    wire: Wire
    model: str
    key: str | None
    headers: dict[str, str]
    params: dict[str, Any]


def provider_of(model: str | None) -> str | None:
    prefix, slash, _ = (model or "").partition("/")
    return prefix if slash and prefix in PROVIDERS else None


def resolve(settings: ModelSettings) -> Endpoint:
    """Raises UsageError when the address or the key is missing."""
    model, base_url, key = settings.model or "", settings.base_url, settings.api_key
    name = provider_of(model)
    if name is None:
        if base_url is None:
            hint = (
                did_you_mean(model.partition("/")[0], PROVIDERS)
                or f"the providers are {', '.join(PROVIDERS)}"
            )
            raise UsageError(
                f"the model {model} has no provider", f"write provider/model, or set base_url; {hint}"
            )
        return Endpoint(base_url.rstrip("/"), "openai", model, key, settings.headers, settings.params)
    provider = PROVIDERS[name]
    own_url = _own_url(provider)
    if (base_url := base_url or own_url) is None:
        raise UsageError(
            f"the model {model} needs {provider.variables[0]}", "set it in the environment or .env"
        )
    host = urlsplit(base_url).hostname or ""
    is_hosted = any(host.endswith("." + domain) for domain in provider.domains) or not provider.variables
    if not key and (_origin(base_url) == _origin(own_url) or (is_hosted and provider.domains)):
        key = _first_set(provider.keys)
        if not key and provider.keys and (is_hosted or name == "bedrock") and not settings.headers:
            raise UsageError(
                f"the model {model} needs {provider.keys[0]}", "set it in the environment or .env"
            )
    redaction.add(key or "")
    return Endpoint(
        base_url.rstrip("/"), provider.wire, model[len(name) + 1 :], key, settings.headers, settings.params
    )


def _own_url(provider: _Provider) -> str | None:
    if not provider.variables:
        return provider.url
    part = _first_set(provider.variables) or provider.default
    return part and provider.url.format(part.rstrip("/"))


def _origin(url: str | None) -> tuple[str, str]:
    return urlsplit(url or "")[:2]


def _first_set(names: tuple[str, ...]) -> str | None:
    return next((value for name in names if (value := os.environ.get(name, "").strip())), None)
