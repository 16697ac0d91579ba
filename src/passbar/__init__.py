"""A CI gate for AI agents: run saved conversations, score the replies, tell regressions from noise."""

# The names load on first use, so that the command starts fast. Not imported from typing for that reason.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from passbar.api import *  # noqa: F403
else:

    def __getattr__(name):
        from importlib import import_module
        from importlib.util import find_spec

        if name == "tool":
            # It decorates production code, which should not load the rest.
            return import_module("passbar.tool_api").tool
        # `from passbar import limits` asks here first.
        if name == "__all__" or not (name.startswith("_") or find_spec(f"passbar.{name}")):
            api = import_module("passbar.api")
            if name == "__all__" or name in api.__all__:
                globals()[name] = getattr(api, name)
                return globals()[name]
        raise AttributeError(f"module 'passbar' has no attribute {name!r}")
