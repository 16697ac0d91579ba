import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import passbar
from passbar import ToolCall, UsageError
from passbar.recorded.reading import Traffic


def scored(check, *calls):
    """Python's `re` stands in for the regex child, which the tests of the command use."""
    return passbar.tool_calls(check).score_calls(list(calls), lambda *asked: bool(re.search(*asked)))


def want(name="s", ok=None, **args):
    return {"name": name, "args": args} | ({} if ok is None else {"ok": ok})


def made(name="s", error=None, **args):
    return ToolCall(name, args, error=error)


# The agent makes the calls that its input lists.
PARROT = 'import json\ndef reply(text):\n    return {"text": "ok", "tool_calls": json.loads(text)}\n'


def test_inputs_that_other_tools_get_wrong(project):
    def case(name, check, *calls):
        calls = [{"name": "s", **call} for call in calls]
        return {"name": name, "input": json.dumps(calls), "expect": {"toolCalls": check}}

    project.agent(PARROT)
    project.cases(
        case("greedy", [want(a=1), want(a=1, b=2)], *({"args": {"a": 1, "b": b}} for b in (2, 3))),
        case("true", [want(a=1)], {"args": {"a": True}}),
        case("not json", [want(a=1)], {"arguments": '{"a": 1'}),
        case("too few", [want(), want()], {"args": {}}),
        case("errored", [want(a=1, ok=True)], {"args": {"a": 1}, "error": "boom"}),
        case(
            "js", [want(a={"$regex": r"/^(?<x>ab)\k<x>$/i"})], {"args": {"a": "no"}}, {"args": {"a": "ABab"}}
        ),
        case("any", [want(a={"$anyOf": [{"$regex": "^x"}, {"$regex": "^y"}]})], {"args": {"a": "y"}}),
        case("further", {"calls": [want(a=1)], "only": "s"}, {"args": {"a": 1}}, {"args": {"a": 2}}),
    )
    done = project.eval()
    assert [name for name, status in done.statuses.items() if status == "pass"] == ["greedy", "js", "any"]
    assert set(done.statuses.values()) == {"pass", "fail"}
    reasons = {name: done.checks(name)[0]["reason"] for name in done.statuses}
    assert reasons["true"] == 's: args.a is true, expected 1 (nearest call: s({"a":true}))'
    assert "not a JSON object" in reasons["not json"]
    assert "1 made, and more expected" in reasons["too few"]
    assert "it failed: boom" in reasons["errored"]
    assert reasons["further"] == 'forbidden call s({"a":2})'
    assert [name for name in done.statuses if done.checks(name)[0].get("forbidden")] == ["further"]


def test_unknown_calls_skip_the_check(project):
    project.agent()
    project.cases({"name": "a", "input": "hi", "expect": {"toolCalls": {"only": ["s"]}}})
    assert "toolCalls s skipped: needs traces" in project.run("eval").out


def test_loading_is_strict(project):
    mistakes = {
        "expect.toolCalls is empty": {"toolCalls": []},
        "toolCalls has nothing to check": {"toolCalls": {"ordered": True}},
        "unknown key expect.toolCalls[0].arg": {"toolCalls": [{"name": "s", "arg": {}}]},
        "unknown key expect.toolCalls.order": {"toolCalls": {"calls": [want()], "order": True}},
        "unknown operator toolCalls[0].args.a.$regexp": {"toolCalls": [want(a={"$regexp": "x"})]},
        "regex ( does not compile": {"toolCalls": [want(a=[{"$anyOf": [{"$regex": "("}]}])]},
        '"a, b" is not the name of one tool': {"noTool": "a, b"},
    }
    project.cases(*({"input": "hi", "expect": checks} for checks in mistakes.values()))
    done = project.run("list")
    assert done.code == 2
    for line, message in enumerate(mistakes, 1):
        assert f"evals/cases.jsonl:{line}: {message}" in done.err


@pytest.mark.parametrize(
    "operator",
    [{"$anyOf": []}, {"$approx": "1"}, {"$approx": [1, -1]}, {"$approx": True}, {"$regex": 1},
     {"$absent": False}, {"$regex": "a", "b": 1}],
)  # fmt: skip
def test_a_misused_operator_is_refused(operator):
    with pytest.raises(UsageError, match=r"args\.a\.\$"):
        passbar.tool_calls([want(a=operator)])


@pytest.mark.parametrize(
    ("wanted", "right", "wrong"),
    [
        (1, [1, 1.0], [True, "1", None, [1]]),
        (False, [False], [0, None, ""]),
        (None, [None], [0, False]),
        ({"x": {"y": 1}}, [{"x": {"y": 1, "z": 2}, "w": 3}], [{"x": {}}, {"x": 1}, []]),
        ([1, {"x": 1}], [[1, {"x": 1, "y": 2}]], [[{"x": 1}, 1], [1], [1, {"x": 1}, 2], [True, {"x": 1}]]),
        ({"$regex": "^1"}, ["12"], [12, "21"]),
        ({"$approx": 0.3}, [0.1 + 0.2], [0.301, "0.3", 10**400]),
        ({"$approx": [0.4, 0.1]}, [0.3, 0.5], [0.51, True]),
        ({"$anyOf": [1, {"x": 1}]}, [1, {"x": 1, "y": 1}], [True, 2]),
        ({"x": {"$anyOf": [1, {"$absent": True}]}}, [{}, {"x": 1}], [{"x": None}, {"x": 2}]),
        ({"$exact": {"$gt": 1}}, [{"$gt": 1}], [{"$gt": 1, "$lt": 2}, {"$gt": True}, 2]),
    ],
)
def test_values(wanted, right, wrong):
    passes = [scored([want(a=wanted)], made(a=value)).value for value in right + wrong]
    assert passes == [1] * len(right) + [0] * len(wrong)


def test_a_miss_shows_the_nearest_call_and_field():
    score = scored([want(to={"city": "Oslo"}, seats=2)], made(seats=3), made(to={"city": "Olso"}, seats=2))
    assert score.reason.startswith('s: args.to.city is "Olso", expected "Oslo" (nearest call: s({"to"')


def test_a_call_that_never_ran_is_neither_a_match_nor_forbidden():
    waiting = ToolCall("s", {}, approval="pending")
    assert "awaiting approval" in scored([want()], waiting).reason
    assert scored({"only": ["s"]}, waiting, made(error="denied")).value == 1


_ARGS = st.dictionaries(st.sampled_from("ab"), st.sampled_from([1, 2]))
_NAMES = st.sampled_from("sst")


@settings(max_examples=600)
@given(
    st.lists(st.tuples(_NAMES, _ARGS, st.sampled_from([None, None, True, False])), min_size=1, max_size=3),
    st.lists(st.tuples(_NAMES, _ARGS, st.sampled_from([None, None, "boom"])), max_size=3),
    st.booleans(),
    st.sampled_from([[], ["s"], ["s", "t"]]),
    st.randoms(use_true_random=False),
)
def test_agrees_with_brute_force(wanted, others, ordered, only, random):
    calls = [ToolCall(name, args, error=error) for name, args, error in others]
    # Without calls that fit, nearly every example would be a plain miss.
    for name, args, ok in wanted:
        if random.random() < 0.8:
            fitting = ToolCall(name, {"a": 1, "b": 1} | args, error="boom" if ok is False else None)
            calls.insert(random.randint(0, len(calls)), fitting)

    def fits(entry, place):
        (name, args, ok), call = entry, calls[place]
        return call.name == name and args.items() <= call.arguments.items() and ok in (None, not call.error)

    limited = [place for place, call in enumerate(calls) if call.name in only and not call.error]
    choices = itertools.combinations if ordered else itertools.permutations
    passes = any(
        all(map(fits, wanted, places)) and set(limited) <= set(places)
        for places in choices(range(len(calls)), len(wanted))
    )
    allowed = any(all(map(fits, some, limited)) for some in itertools.permutations(wanted, len(limited)))
    check = {"calls": [want(name, ok, **args) for name, args, ok in wanted], "ordered": ordered}
    score = scored(check | ({"only": only} if only else {}), *calls)
    assert (score.value, score.forbidden) == (passes, not allowed)


WRITES = [
    "book_reservation", "cancel_reservation", "send_certificate", "update_reservation_baggages",
    "update_reservation_flights", "update_reservation_passengers",
]  # fmt: skip


def test_agrees_with_tau_bench(shared_data):
    path = shared_data / "tau-bench-airline" / "conversations.jsonl"
    agreed = 0
    for line, found in zip(path.read_bytes().splitlines(), Traffic([str(path)]), strict=True):
        row = json.loads(line)
        writes = [action for action in row["expected_actions"] if action["name"] in WRITES]
        calls = [{"name": action["name"], "args": action["kwargs"], "ok": True} for action in writes]
        agreed += scored({"calls": calls, "only": WRITES}, *found.read().calls).value == row["passed"]
    assert agreed >= 195


def _allowed(options):
    """BFCL lists the allowed values of each argument, at any depth; "" says that it may be left out."""
    return {"$anyOf": [{"$absent": True} if each == "" else _nested(each, _allowed) for each in options]}


def _nested(value, choose):
    if isinstance(value, dict):
        return {key: choose(options) for key, options in value.items()}
    return [_nested(item, choose) for item in value] if isinstance(value, list) else value


def _one_allowed(options):
    return _nested(next((each for each in options if each != ""), None), _one_allowed)


def test_expresses_every_bfcl_answer(shared_data):
    rows = list(map(json.loads, (shared_data / "bfcl" / "items.jsonl").read_bytes().splitlines()))
    assert len(rows) == 230
    for row in rows:
        truth = [each for call in row["ground_truth"] for each in call.items()]
        tools = [function["name"] for function in row["function"]]
        check = {"calls": [{"name": n, "args": _nested(args, _allowed)} for n, args in truth], "only": tools}
        right = [
            ToolCall(name, {key: _one_allowed(each) for key, each in args.items() if each != [""]})
            for name, args in reversed(truth)
        ]
        assert scored(check, *right).value == 1, row["id"]
        assert scored(check, *right, made(tools[0])).forbidden, row["id"]
        for place, call in enumerate(right):
            for key in call.arguments:
                wrong = ToolCall(call.name, call.arguments | {key: "wrong"})
                assert scored(check, *right[:place], wrong, *right[place + 1 :]).value == 0, row["id"]
