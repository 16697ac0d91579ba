"""What a promptfoo test sends: its vars put into each prompt, or the one var that is the message."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from passbar import jsondata
from passbar.importing.promptfoo_files import FILE, Unconvertible, rendered, resolved
from passbar.importing.promptfoo_suite import Suite, Test, listed

_LIKELY_INPUTS = ("input", "prompt", "query", "question", "message", "text")


class Prompt(NamedTuple):
    """`template` is text or chat messages; None if the agent must build the prompt itself."""

    label: str
    template: Any


def prompts_of(suite: Suite) -> Iterator[Prompt]:
    given = suite.config.get("prompts")
    if isinstance(given, dict):
        given = [{"id": source, "label": label} for source, label in given.items()]
    for entry in listed(given):
        described = entry if isinstance(entry, dict) else {"id": entry}
        source = str(described.get("raw") or described.get("id"))
        label = str(described.get("label") or described.get("id"))
        if re.fullmatch(r"[^\s{}]+\.(txt|md|j2|json|ya?ml|[cm]?js|ts|py)(:\w+)?", source):
            source = FILE + source.removeprefix(FILE)
        try:
            template = resolved(source, suite.path.parent)
        except Unconvertible as why:
            suite.note(f"a prompt was not converted, so the agent must apply it: {why}")
            template = None
        several = template and source.startswith(FILE) and source.endswith(".txt")
        for each in re.split(r"(?m)^---\n", template) if several else [template]:
            yield Prompt(label, _chat_or_text(each.strip() if several else each))


def _chat_or_text(template: Any) -> Any:
    try:
        messages = jsondata.parse(template) if isinstance(template, str) else template
    except ValueError:
        return template
    is_chat = isinstance(messages, list) and all(
        isinstance(each, dict) and "role" in each for each in messages
    )
    return messages if is_chat or not isinstance(template, str) else template


def sent(
    suite: Suite, test: Test, prompt: Prompt, variables: dict[str, Any], chosen: str | None
) -> dict[str, Any]:
    """The case's `input`, and `history` if it has one. Raises Unconvertible."""
    template = prompt.template
    if template is None:
        likely = (
            name
            for name in (*_LIKELY_INPUTS, *(variables if len(variables) == 1 else ()))
            if name in variables
        )
        name = chosen or next(likely, None)
        if name is None:
            suite.note(
                "no var looks like the message, so the input is all the vars as JSON; --input names one"
            )
            return {"input": json.dumps(variables, ensure_ascii=False)}
        if name not in variables:
            raise Unconvertible(f"it has no var {name}")
        suite.note(f"the input is the var {name}, and the agent gets every var as context")
        template, variables = "{{message}}", {"message": variables[name]}
    if isinstance(template, str):
        text = f"{test.options.get('prefix', '')}{template}{test.options.get('suffix', '')}"
        return {"input": rendered(text, variables)}
    messages = rendered(listed(template), variables)
    if not (
        messages and all(isinstance(each, dict) for each in messages) and messages[-1].get("role") == "user"
    ):
        raise Unconvertible("the prompt is neither text nor messages that end with the user's")
    history = [{"role": each.get("role"), "text": each.get("content")} for each in messages[:-1]]
    return {"input": messages[-1].get("content")} | ({"history": history} if history else {})
