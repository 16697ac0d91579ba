"""Simulate the regression rule on agents whose true pass rates are known.

    python bench/gate_rates.py                           # the three profiles, 20,000 worlds each
    python bench/gate_rates.py 12,4,0.2 --max-trials 60  # 12 cases with rates from Beta(4, 0.2)
    python bench/gate_rates.py 1000,0.7 --baseline 5     # 1,000 cases, all at 0.7

Each world draws true rates, records a baseline, and gates four agents against it.
"""

import argparse
import random
from statistics import fmean

from passbar.gate.case_guard import total_noise
from passbar.gate.rule import DEFAULT_MAX_TRIALS, SHARD_ROUNDS, Rule
from passbar.gate.tally import FAIL, PASS, Tally

# Cases, then Beta(a, b). The first two are fitted to tau-bench's airline trials and to CRUXEval's.
PROFILES = {"airline": "50,0.642,0.858", "cruxeval": "200,0.074,0.129", "mature": "100,4,0.2"}
AGENTS = ("unchanged", "one broken", "one halved", "15 points down")


def draw(rate, trials, rng):
    return "".join([PASS if rng.random() < rate else FAIL for _ in range(trials)])


def gate(rule, baseline, rates, rng):
    """Whether the rule ends red, and the calls that it made for each case."""
    tapes = [draw(rate, rule.rounds, rng) for rate in rates]
    while wanted := (finding := rule.assess(baseline, tapes)).wanted(tapes):
        for index in wanted:
            tapes[index] += PASS if rng.random() < rates[index] else FAIL
    return finding.red, fmean(map(len, tapes))


def true_rates(profile, rng):
    size, *shape = map(float, PROFILES.get(profile, profile).split(","))
    if len(shape) == 1:
        return shape * int(size)
    return [0.99] + [rng.betavariate(*shape) for _ in range(int(size) - 1)]


def changed(rates, agent):
    if agent == "15 points down":
        keep = max(0, 1 - 0.15 / fmean(rates))
        return [rate * keep for rate in rates]
    return [{"unchanged": rates[0], "one broken": 0, "one halved": 0.5}[agent], *rates[1:]]


def measure(profile, worlds, agents=AGENTS, baseline_trials=10, false_alarm=0.02, **options):
    """For each agent, the share of worlds that were red and the mean calls for a case."""
    runs = {agent: [] for agent in agents}
    for seed in range(worlds):
        rng = random.Random(f"{profile} {seed}")
        rates = true_rates(profile, rng)
        baseline = [Tally.of(draw(rate, baseline_trials, rng)) for rate in rates]
        rule = Rule(false_alarm, total_noise(baseline), **options)
        for agent in agents:
            runs[agent].append(gate(rule, baseline, changed(rates, agent), rng))
    return {agent: tuple(map(fmean, zip(*results, strict=True))) for agent, results in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("profiles", nargs="*", default=list(PROFILES), help="a name, CASES,A,B or CASES,RATE")
    parser.add_argument("--worlds", type=int, default=20_000)
    parser.add_argument("--baseline", type=int, default=10, help="trials for each case in the baseline")
    parser.add_argument("--repeat", type=int)
    parser.add_argument("--max-trials", type=int, default=DEFAULT_MAX_TRIALS)
    parser.add_argument("--sharded", action="store_true", help="fixed rounds and one look, as with --shard")
    parser.add_argument("--unchanged", action="store_true", help="measure only false alarms")
    args = parser.parse_args()
    agents = AGENTS[:1] if args.unchanged else AGENTS
    rounds = args.repeat or (SHARD_ROUNDS if args.sharded else 1)
    options = {"rounds": rounds, "max_trials": args.max_trials, "one_look": args.sharded}
    print("| Profile |", " | ".join(f"{agent}: red (calls a case)" for agent in agents), "|")
    for profile in args.profiles:
        figures = measure(profile, args.worlds, agents, args.baseline, **options).values()
        print(
            f"| {profile} |",
            " | ".join(f"{red:.2%} ({calls:.2f})" for red, calls in figures),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
