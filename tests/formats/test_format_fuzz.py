"""Whatever is in a file, a reader gives cases or a UsageError."""

import random

import pytest
from support.case_data import read

from passbar.errors import UsageError

SAMPLES = {
    ".yaml": """\
- name: a
  input: [{text: "hi", expect: &e {contains: [x, 'y'], maxMs: 50}}, bye]
  context: {n: 1.5, deep: [true, ~]}
- input: |
    text
  expect:
    <<: *e
    toolCalls: [{name: t, args: {id: 7}}]
""",
    ".csv": 'name,input,contains,maxMs,critical,context\na,"hi, you","[""x""]",50,TRUE,"{""n"": 1}"\nb,c,d\n',
}
PIECES = [
    *"\"'[]{},;:#&*!|>-?%@\\\t\n \0\x85\u2028\ufeff😀",
    *("---\n", "...\n", "<<: ", "*e", "&e ", "!!", "? ", "\\ud800", "\\U00110000", "1e999", "9" * 5000),
    *("%YAML 9.9\n", "!%ff ", "!<%00> ", " !%ED%A0%80 "),
]


def mutated(text, chance):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(text) + 1)
        piece = chance.choice([chance.choice(PIECES), "", text[chance.randint(0, at) : at]])
        text = text[:at] + piece + text[at + chance.randint(0, 3) :]
    return text


@pytest.mark.parametrize("rounds", [2000, pytest.param(30_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("ending", SAMPLES)
def test_a_damaged_file_is_read_or_refused(ending, rounds):
    chance, refused = random.Random(rounds), 0
    for _ in range(rounds):
        try:
            read(ending, mutated(SAMPLES[ending], chance))
        except UsageError:
            refused += 1
    assert 0 < refused < rounds
