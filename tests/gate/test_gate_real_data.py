"""Published figures from recorded trials, and the rates when the noise is the judge's."""

import csv
import json
import random
from collections import defaultdict

import pytest
from support.scripted import BASELINE, Scripted, case


def replay(project, path, agent, repeat):
    scripts = defaultdict(str)
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["agent"].endswith(agent):
                scripts[f"t{row['task']}"] += "P" if row["passed"] == "1" else "F"
    done = Scripted(project, *map(case, scripts)).run("eval", "--json", "--repeat", repeat, **scripts)
    return done.data["summary"]


def test_tau_bench_gives_its_published_pass_k(project, shared_data):
    summary = replay(project, shared_data / "tau-bench-airline/trials.csv", "", 4)
    assert summary["passK"] == pytest.approx({"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}, abs=5e-4)


@pytest.mark.parametrize(("task", "published"), [("input", [0.3595, 0.4499]), ("output", [0.3421, 0.4029])])
def test_cruxeval_gives_its_published_pass_at_k(project, shared_data, task, published):
    figures = replay(project, shared_data / "cruxeval/trials.csv", task, 10)["passAtK"]
    assert [figures["1"], figures["5"]] == pytest.approx(published, abs=5.1e-5)


# Its draws depend on the case and on how often it was asked, so the order of calls doesn't matter.
JUDGE = """
import json, os, random
from collections import Counter

asked = Counter()

async def judge(messages):
    name = json.loads(messages[-1]["content"])["reply"]
    draw = (os.environ["DRAW"], name)
    asked[draw] += 1
    passed = random.Random(f"{draw} {asked[draw]}").random() < json.loads(os.environ["RATES"])[name]
    return json.dumps({"reason": "chance", "verdict": "pass" if passed else "fail"})
"""


@pytest.mark.slow
def test_the_rates_hold_when_the_noise_is_the_judges(project):
    """The same reply and a random verdict, with the verdict cache on as it is by default."""
    project.write("judge.py", JUDGE)
    project.agent(config='[judge]\npython = "judge.py:judge"')
    worlds, reds = 60, defaultdict(int)
    for world in range(worlds):
        rng = random.Random(world)
        rates = {f"w{world}c{n}": rng.betavariate(4, 0.6) if n else 0.99 for n in range(30)}
        project.cases(*(case(name, expect={"judge": "Is right."}) for name in rates))
        env = {"DRAW": "baseline", "RATES": json.dumps(rates)}
        assert project.run("baseline", "--accept", env=env).code == 0
        for agent, truth in ("unchanged", rates), ("broken", rates | {f"w{world}c0": 0}):
            (project.root / ".passbar/verdicts.sqlite").unlink(missing_ok=True)
            env = {"DRAW": agent, "RATES": json.dumps(truth)}
            reds[agent] += project.run("eval", "--baseline", BASELINE, env=env).code
    assert reds["unchanged"] <= 1
    assert reds["broken"] >= worlds - 1
