"""Which edits to a Python scorer change its digest, and which don't."""

import importlib
import runpy
import sys

import pytest

from passbar.cases.source import Sources

EVAL = '''
import functools, os, re
from pathlib import Path
import _shapes
from _words import count
from agent import reply

LIMIT = 200
UNUSED = 1
BANNED = ["sorry"]
BANNED.append("alas")
FOLDER = Path(__file__).parent / os.environ.get("HOME", "")

@functools.lru_cache
def short(text: str, slack=5) -> bool:
    """Within the limit."""
    return count(text) <= LIMIT + slack  # words

class Tone:
    def __init__(self, mood):
        self.mood = mood

    def __call__(self, run):
        return self.mood in run.text

def make(floor, pattern, tone, folder):
    def score(run):
        from _late import bonus
        label = f"{run.text!r:>{floor}} and {FOLDER}" f" more {'x'}"
        clean = not any(word in label for word in BANNED)
        return short(reply(label)) and clean and pattern and tone(run) and _shapes.area(folder) + bonus
    return score

other, first = lambda run: 1, lambda run, base=0.25: (lambda: base + 2)()
scorer = make(3, re.compile("a+"), Tone("warm"), Path(__file__))
made = functools.partial(scorer, extra={"b", "a"}, inner=first)
'''
FILES = {
    "evals/a.py": EVAL,
    "evals/_words.py": 'GAP = " "\ndef count(text):\n    return len(text.split(GAP))\nIDLE = 7\n',
    "evals/_shapes.py": "def area(side):\n    return 3.14\ndef spare():\n    return 8\n",
    "evals/_late.py": "bonus = 0.125\n",
    "agent.py": "def reply(text):\n    return 'hello'\n",
}


@pytest.fixture
def digest(tmp_path_factory):
    def of(old="", new=""):
        root = tmp_path_factory.mktemp("source")
        (root / "evals").mkdir()
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (root / name).write_text(text.replace(old, new) if old else text)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "path", [str(root), str(root / "evals"), *sys.path])
            for name in ("_words", "_shapes", "agent"):
                patch.setitem(sys.modules, name, None)
                del sys.modules[name]
            patch.setitem(sys.modules, "a", None)
            del sys.modules["a"]
            return Sources(root).describe(importlib.import_module("a").made)

    return of


def test_the_digest_is_the_same_on_every_python_and_in_every_folder(digest):
    assert digest() == "173a393f04fbef5a"


@pytest.mark.parametrize(
    "edit",
    [
        ("<= LIMIT", "< LIMIT"),
        ("LIMIT = 200", "LIMIT = 100"),
        ("slack=5", "slack=6"),
        ('"alas"', '"oh"'),
        ("make(3,", "make(4,"),
        ('"a+"', '"a*"'),
        ('"warm"', '"cold"'),
        ("self.mood in", "self.mood not in"),
        ("and {FOLDER}", "or {FOLDER}"),
        ('{"b", "a"}', '{"b"}'),
        ("base + 2", "base + 3"),
        ('GAP = " "', 'GAP = ","'),
        ("3.14", "3.15"),
        ("0.125", "0.5"),
    ],
    ids=lambda edit: edit[1],
)
def test_an_edit_to_anything_that_it_uses_is_noticed(digest, edit):
    assert digest(*edit) != digest()


@pytest.mark.parametrize(
    "edit",
    [
        ("# words", "# tokens"),
        ("Within the limit.", "Brief."),
        ("text: str", "text"),
        ("LIMIT = 200", "\n\nLIMIT: int = (\n    2_00\n)"),
        ('["sorry"]', "['sorry',]"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("lambda run: 1", "lambda run: 2"),
        ("IDLE = 7", "IDLE = 9"),
        ("return 8", "return 9"),
        ("'hello'", "'a new agent'"),
    ],
    ids=lambda edit: edit[1],
)
def test_other_edits_are_not(digest, edit):
    assert digest(*edit) == digest()


SHAPES = """
import dataclasses, io, types
from shop import Order, Shop

STRICT = True
if STRICT:
    LIMIT = 1
else:
    LIMIT = 2
TABLE = {"a": {}}
TABLE["a"]["b"] = "deep"
TABLE["a"].setdefault("c", "late")
with io.StringIO("held") as file:
    TEXT = file.read()

@dataclasses.dataclass(slots=True)
class Floor:
    low: int

def make(*wanted):
    return lambda run: (wanted, LIMIT, TABLE, TEXT)

for row in ["first", "second"][:1]:
    size = len(row)
    made = make(Floor(41), Order(42), types.SimpleNamespace(n=43), Shop("prompt"), lambda run, n=size: n)
"""
SHOP = """
from dataclasses import dataclass

@dataclass
class Order:
    number: int

@dataclass
class Shop:
    system: str

    def reply(self, text): ...
"""


@pytest.mark.parametrize("old", ["True", "deep", "late", "held", "41", "42", "43", "prompt", "second"])
def test_branches_nested_tables_and_records_count_but_not_the_agent_or_other_rows(tmp_path, monkeypatch, old):
    def digest(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        return Sources(tmp_path).describe(runpy.run_path(str(tmp_path / f"{name}.py"))["made"])

    (tmp_path / "shop.py").write_text(SHOP)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "shop", None)
    del sys.modules["shop"]
    is_same = digest("before", SHAPES) == digest("after", SHAPES.replace(old, "0"))
    assert is_same == (old in ("prompt", "second"))


def test_a_function_with_no_source_is_still_told_from_another(tmp_path):
    describe = Sources(tmp_path).describe
    assert (
        describe(eval("lambda run: 1")) == describe(eval("lambda run: 1")) != describe(eval("lambda run: 2"))
    )


def test_cycles_and_builtins_have_a_digest(tmp_path):
    def even(number):
        return number == 0 or odd(number - 1)

    def odd(number):
        return number != 0 and even(number - 1)

    first, second = Sources(tmp_path), Sources(tmp_path)
    assert [first.describe(even), first.describe(odd)] == [second.describe(odd), second.describe(even)][::-1]
    assert first.describe(len) != first.describe(bool)
