"""The plain shapes of a Python agent, and an adapter from another package."""

import asyncio
import sqlite3
from functools import partial

import pytest
from support.in_process import evaluated
from support.wire_runs import calls, case, error, turn

import passbar


def plain(text):
    return f"<{text}>"


async def coroutine(text):
    return plain(text)


def generator(text):
    yield from plain(text)


async def async_generator(text):
    for piece in plain(text):
        yield piece


class Callable:
    async def __call__(self, text):
        return plain(text)


class OwnThread:
    def __init__(self):
        self.database = sqlite3.connect(":memory:")

    def send(self, text):
        return self.database.execute("select ?", [plain(text)]).fetchone()[0]


SHAPES = {
    "function": plain,
    "coroutine": coroutine,
    "generator": generator,
    "async generator": async_generator,
    "gives a coroutine": lambda text: coroutine(text),
    "gives an async generator": lambda text: async_generator(text),
    "callable": Callable(),
    "partial": partial(lambda unused, text: plain(text), 1),
    "class": OwnThread,
    "keyword only": lambda *, text: plain(text),
    "default": lambda text="", other=1: plain(text),
    "messages": lambda messages: plain(messages[-1]["content"]),
    "Reply": lambda text: passbar.Reply(plain(text)),
    "dict": lambda text: {"text": plain(text)},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_answers_and_leaves_tool_calls_unknown(project, shape):
    done = evaluated(project, case("talk", "a", "b"), agent=SHAPES[shape])

    assert [(each["reply"], each["toolCalls"]) for each in done.trial("talk")["turns"]] == [
        ("<a>", None),
        ("<b>", None),
    ], done


def test_named_parameters_are_filled(project):
    seen = []

    def agent(text, context, conversation_id, messages):
        seen.append((text, context, conversation_id, messages))
        return "ok"

    done = evaluated(project, case("talk", "a", "b", context={"user": 1}), agent=agent)

    said = [("user", "a"), ("assistant", "ok"), ("user", "b")]
    messages = [{"role": role, "content": text} for role, text in said]
    assert seen[1] == ("b", {"user": 1}, done.trial("talk")["conversationId"], messages)
    assert seen[0][3] == messages[:1]


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (lambda text: None, "answered NoneType"),
        (lambda text: 7, "answered int"),
        (lambda text: text.encode(), "answered bytes"),
        (lambda text: {"reply": text}, "without text"),
        (lambda text: (number for number in [1]), "yielded int"),
        (lambda text: {"text": "", "status": "awaiting_approval"}, "a parameter named approval"),
    ],
)
def test_a_bad_answer_is_an_error_that_raises_cannot_expect(project, agent, message):
    asked = case("bad", {"text": "hi", "approval": "approve"}, expect={"raises": message})

    assert message in error(evaluated(project, asked, agent=agent), "bad")


@pytest.mark.parametrize(
    ("agent", "message"),
    [(lambda: "hi", "takes no parameter"), (lambda text, key: text, "needs key"), (7, "is not an agent")],
)
def test_what_is_no_agent_is_a_usage_error(project, agent, message):
    with pytest.raises(passbar.UsageError, match=message):
        evaluated(project, case("hi"), agent=agent)


def test_a_factory_that_raises_cannot_be_reached(project):
    done = evaluated(project, case("hi"), agent=lambda: {}["KEY"])

    assert "cannot be reached" in done.data["stopped"]["message"]
    assert done.code == 1


def test_a_client_shared_between_loops_gets_a_hint(project):
    event = asyncio.Event()

    async def wait():
        await asyncio.wait([asyncio.create_task(event.wait())], timeout=0)
        await asyncio.wait([asyncio.create_task(asyncio.sleep(0))])

    asyncio.run(wait())
    done = evaluated(project, case("hi"), agent=lambda text: asyncio.run(event.wait()))

    assert "make the agent async" in error(done, "hi")


def test_an_adapter_from_another_package(project):
    project.write("site/shouting-1.0.dist-info/METADATA", "Name: shouting\nVersion: 1.0\n")
    project.write(
        "site/shouting-1.0.dist-info/entry_points.txt", "[passbar.agents]\nshout = shouting:build\n"
    )
    project.write(
        "site/shouting.py",
        """
        from passbar.agents.base import BaseAgent, BaseConversation
        from passbar.agents.protocol import Traits
        from passbar.replies import read_reply
        from passbar.settings import TargetSettings

        class Settings(TargetSettings, frozen=True, kw_only=True):
            mark: str

        class Talk(BaseConversation):
            async def send(self, text, clock):
                return read_reply(text.upper() + self.mark)

        class Shouter(BaseAgent):
            traits = Traits(address="the shouter", reports_tools=True)

            def open(self, opening):
                return Talk(opening)

        def build(target, runtime):
            Talk.mark = target.settings(Settings).mark
            return Shouter()
        """,
    )
    project.cases(case("hi"))
    installed = {"PYTHONPATH": str(project.root / "site")}

    project.write("passbar.toml", '[targets.main]\ntype = "shout"\nmark = "!"\n')
    done = project.eval(env=installed)
    assert (turn(done, "hi")["reply"], calls(done, "hi")) == ("HI!", [])

    project.write("passbar.toml", '[targets.main]\ntype = "shout"\nmarc = "!"\n')
    done = project.run("eval", env=installed)
    assert (done.code, "marc" in done.text) == (2, True), done
