import asyncio
import math

import pytest

import passbar
from passbar import contains, create_scorer, define_eval, evaluate, exact_match, uses_tool


@pytest.fixture(autouse=True)
def inside(project, monkeypatch):
    monkeypatch.chdir(project.root)


def echo(text):
    return text


def outcome(scorers, agent=echo, text="Hello Noor", settings=None, **keys):
    results = evaluate([define_eval("e", text, scorers, **keys)], agent, **(settings or {}))
    return results.cases[0].trials[0]


def fixed(value, **keys):
    return create_scorer("fixed", lambda _: value, **keys)


@pytest.mark.parametrize(
    ("scorers", "threshold", "status"),
    [
        ([exact_match(" hello noor ")], 0.5, "pass"),
        ([exact_match("hello noor", case_sensitive=True)], 0.5, "fail"),
        ([contains(["hello", "absent"])], 0.5, "fail"),
        ([contains(["hello", "absent"], partial=True)], 0.5, "pass"),
        ([contains(["hello", "absent"], partial=True)], 0.6, "fail"),
        ([contains("noor", case_sensitive=True)], 0.5, "fail"),
        ([passbar.not_contains("x"), passbar.regex("/^h/i"), passbar.max_ms(60_000)], 1, "pass"),
        ([uses_tool("search")], 0.5, "skipped"),
        ([fixed(0.7 - 0.4)], 0.3, "pass"),
        ([fixed(1), fixed(0.4)], 0.5, "fail"),
        ([fixed(0.6, threshold=0.9)], 0.5, "fail"),
        ([fixed(True)], 1, "pass"),
        ([fixed(False)], 0.5, "fail"),
        *(
            ([fixed(bad)], 0.5, "error")
            for bad in (1.5, -0.1, math.nan, "1", None, passbar.clamp01(math.nan))
        ),
        ([lambda run: (False, "why")], 0.5, "fail"),
        ([lambda run: setattr(run, "text", "") or True, lambda run: run.text == ""], 0.5, "fail"),
        ([lambda run: 1 / 0], 0.5, "error"),
    ],
)
def test_an_eval_passes_when_every_scorer_reaches_the_threshold(scorers, threshold, status):
    assert outcome(scorers, threshold=threshold).status == status


def test_the_threshold_setting_replaces_those_of_scorers_but_not_of_expect():
    trial = outcome(
        [fixed(0.3, threshold=0.9)], expect={"contains": ["hello", "x"]}, settings={"threshold": 0.2}
    )
    assert [(check.status, check.threshold) for check in trial.checks] == [("pass", 0.2), ("fail", 1)]


def test_the_four_steps_chain_and_any_may_be_async():
    async def count(words):
        return len(words)

    scorer = create_scorer(
        "brief",
        preprocess=lambda run: run.text.split(),
        analyze=count,
        generate_score=lambda words: 1 / words,
        generate_reason=lambda score, run, analysis: f"{run.text}: {analysis} words, {score}",
    )
    [check] = outcome([scorer]).checks
    assert (check.name, check.score, check.reason) == ("brief", 0.5, "Hello Noor: 2 words, 0.5")


def test_what_a_scorer_sees():
    seen = []
    calls = [{"name": "b", "arguments": '{"n": 1}'}, "a"]

    def agent(messages):
        return passbar.Reply("done", calls, {"input_tokens": 1, "output_tokens": 2}, "r1")

    text = {"prompt": "now", "history": [{"role": "user", "text": "before"}]}
    outcome([lambda run: seen.append(run) or True], agent, text, context={"user": 7})
    [run] = seen
    assert (run.text, run.tool_calls, run.ok, run.error, run.run_id) == ("done", ["b", "a"], True, None, "r1")
    assert (run.tool_call_details[0].arguments, run.usage.total_tokens, run.context) == (
        {"n": 1},
        3,
        {"user": 7},
    )
    assert [message["content"] for message in run.messages] == ["before", "now", "done"]


def test_a_scorer_that_reads_unknown_tool_calls_is_skipped_even_if_it_catches_exceptions():
    def careless(run):
        try:
            return "delete" not in run.tool_calls
        except Exception:
            return True

    assert outcome([careless]).status == "skipped"


class Counter:
    def __init__(self):
        self.turns = 0

    def send(self, text):
        self.turns += 1
        if text == "boom":
            raise ValueError("boom")
        return f"{text} {self.turns}"


def two_turns(ctx):
    ctx.run_agent("first")
    return ctx.run_agent(ctx.input["prompt"])


async def forgets_to_await(ctx):
    return ctx.run_agent("go")


async def two_turns_async(ctx):
    await ctx.run_agent("first")
    return await ctx.run_agent(ctx.input.prompt)


@pytest.mark.parametrize(
    ("run", "status", "source"),
    [
        (two_turns, "pass", None),
        (two_turns_async, "pass", None),
        (forgets_to_await, "error", "scorer"),
        (lambda ctx: "go 2" if not ctx.run_agent("boom").ok else "", "pass", None),
        (lambda ctx: {"text": "go 3"}, "fail", None),
        (lambda ctx: ctx.run_agent("boom"), "error", "agent"),
        (lambda ctx: passbar.AgentRunOutput("go 2", ok=False), "error", "agent"),
        (lambda ctx: ctx.run_agent("go") and None, "error", "scorer"),
        (lambda ctx: ctx.run_agent("first") and ctx.run_agent("go") and 1 / 0, "error", "scorer"),
    ],
)
def test_run_replaces_the_agent_call(run, status, source):
    trial = outcome([exact_match("go 2")], Counter, "go", run=run)
    assert (trial.status, trial.error and trial.error.source) == (status, source)


def test_a_run_that_never_calls_the_agent_needs_no_target():
    assert outcome([contains("local")], None, run=lambda ctx: "local").status == "pass"
    assert outcome([contains("x")], None, run=lambda ctx: ctx.run_agent("x")).error.source == "harness"


def test_nothing_of_a_skipped_eval_runs():
    results = evaluate(define_eval("e", "x", run=lambda ctx: pytest.fail("ran"), skip_reason="later"))
    assert (results.gate.passed, results.summary.passed, results.cases[0].status) == (True, 0, "skipped")


def test_evaluate_works_inside_a_running_loop_and_evaluate_async_uses_that_loop():
    case = {"input": "hi", "expect": {"equals": "same", "regex": "^s"}}

    async def main():
        mine = asyncio.get_running_loop()

        async def agent(text):
            return "same" if asyncio.get_running_loop() is mine else "separate"

        return evaluate([case], agent), await passbar.evaluate_async([case], agent)

    blocking, awaited = asyncio.run(main())
    assert (blocking.summary.failed, awaited.summary.passed) == (1, 1)


def test_bad_cases_and_settings_raise_usage_errors():
    for call in (
        lambda: evaluate([], echo),
        lambda: evaluate([{"input": "x", "expect": {"contain": "x"}}], echo),
        lambda: evaluate([{"input": "x", "expect": {"contains": "x"}}], echo, concurency=2),
        lambda: define_eval("e", "x", [contains]),
        lambda: define_eval("e", "x", [contains("x")], treshold=1),
        lambda: create_scorer("s", float, generate_reason=lambda words: words),
    ):
        with pytest.raises(passbar.UsageError):
            call()


def test_evals_helpers_and_the_agent_share_one_import(project):
    project.write(
        "app/agent.py", "open('imports', 'a').write('.')\nNOTES = []\nreply = lambda text: ' '.join(NOTES)\n"
    )
    project.write("evals/_shared.py", "WORD = 'seeded'")
    project.write(
        "evals/notes.py",
        """
        from _shared import WORD
        from app.agent import NOTES
        from passbar import contains, define_eval

        def seed(ctx):
            NOTES.append(WORD)
            return ctx.run_agent("recall")

        one = define_eval("one", "recall", [contains(WORD)], run=seed)
        all_of_them = [one, define_eval("two", "x", skip_reason="later")]
        """,
    )
    assert project.eval("--agent", "app/agent.py:reply").statuses == {"one": "pass", "two": "skipped"}
    assert project.read("imports") == "."


def test_an_async_agent_keeps_its_event_loop_from_one_run_to_the_next():
    loops = set()

    async def agent(text):
        loops.add(asyncio.get_running_loop())
        return text

    assert [outcome([contains("Noor")], agent).status for _ in range(2)] == ["pass", "pass"]
    assert len(loops) == 1
