"""Reading what an agent sent in a known protocol, which it may not have kept to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from passbar import jsondata
from passbar.errors import Trouble
from passbar.replies import read_tool_call
from passbar.text import excerpt


@contextmanager
def reading(expected: str, sent: Any) -> Iterator[None]:
    """Code inside takes the shape of `sent` for granted; where it is wrong, that is the agent's fault."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError):
        shown = excerpt(sent if isinstance(sent, str) else jsondata.dumps(sent))
        raise Trouble("agent", f"the agent sent something that is not {expected}: {shown}") from None


def error_text(error: Any) -> str:
    """An error that came as text, or as an object with a message and maybe a code."""
    if isinstance(error, dict) and error.get("message"):
        code = error.get("code")
        error = f"{error['message']} ({code})" if code else error["message"]
    return excerpt(error if isinstance(error, str) else jsondata.dumps(error), 4000)


def read_arguments(arguments: Any) -> Any:
    """A call's arguments, parsed if they are JSON text."""
    return read_tool_call({"name": "", "arguments": arguments}).arguments
