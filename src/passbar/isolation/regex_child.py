"""The process that compiles and matches JavaScript regular expressions."""

import marshal
import re
import socket
from functools import lru_cache

import regress

from passbar.isolation.process import HEADER_BYTES

_LITERAL = re.compile(r"/(.+)/([A-Za-z]*)", re.DOTALL)
_FLAGS = "dgimsuvy"


@lru_cache(maxsize=4096)
def _compiled(source: str) -> tuple[regress.Regex, bool]:
    literal = _LITERAL.fullmatch(source)
    pattern, flags = literal.groups() if literal else (source, "")
    # regress takes any flags without a word, and ignores `y`.
    if not set(flags) <= set(_FLAGS) or len(set(flags)) < len(flags) or {"u", "v"} <= set(flags):
        raise ValueError(f'bad flags "{flags}"; they are {_FLAGS}, each once, and not u with v')
    return regress.Regex(pattern, flags), "y" in flags


def _search(source: str, text: str) -> bool | str:
    try:
        regex, sticky = _compiled(source)
        found = regex.find(text)
    except (ValueError, regress.RegressError) as error:
        return str(error)
    return found is not None and not (sticky and found.range().start)


def serve(channel: socket.socket, _: None) -> None:
    """Answer each batch of (pattern, text) with a bool for each, or why the pattern is bad."""
    requests = channel.makefile("rb")
    while header := requests.read(HEADER_BYTES):
        batch = marshal.loads(requests.read(int.from_bytes(header)))
        answer = marshal.dumps([_search(source, text) for source, text in batch])
        channel.sendall(len(answer).to_bytes(HEADER_BYTES) + answer)
