"""A digest of what a function's source says."""

import inspect
from collections.abc import Callable
from typing import Any

from passbar.jsondata import digest


def source_digest(function: Callable[..., Any]) -> str:
    try:
        return digest(inspect.getsource(function).encode())
    except (OSError, TypeError):
        return getattr(function, "__qualname__", type(function).__qualname__)
