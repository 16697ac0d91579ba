"""Times passbar beside pydantic-evals on the same work, then passbar alone at scale. `make bench` runs it."""

import argparse
import random
from pathlib import Path

from measure import HERE, PASSBAR, chat_target, medians, model_server, plain_cases, project

EVAL = [PASSBAR, "eval", "--out", "results.json", "--no-cache", "--concurrency"]
SLEEPER = "import asyncio\nasync def reply(text):\n    await asyncio.sleep(float(text))\n    return text\n"


def beside_the_peer(peer, server, rounds, chosen):
    judged = [case | {"expect": {"judge": "Asks about an order."}} for case in plain_cases(200)]
    quick, slow = f"{server}/0/v1", f"{server}/200/v1"
    works = {
        "A": ("1 case", project(plain_cases(1)), []),
        "B": ("10,000 cases, in-process agent", project(plain_cases(10_000)), []),
        "C": ("1,000 cases over HTTP", project(plain_cases(1000), chat_target(quick)), [quick]),
        "D": ("200 cases, agent and judge 200 ms each", project(judged, chat_target(slow)), [slow, "judge"]),
        "E": ("As C; the peer on aiohttp", project(plain_cases(1000), chat_target(quick)), [quick, "tuned"]),
        "F": ("As D; the peer with two pools", project(judged, chat_target(slow)), [slow, "judge", "tuned"]),
    }
    print("| Work | passbar | pydantic-evals | Ratio |\n|---|---|---|---|")
    for letter, (label, scratch, arguments) in works.items():
        if letter in chosen:
            with scratch as folder:
                ours, theirs = medians([[*EVAL, "32"], [peer, HERE / "peer.py", *arguments]], folder, rounds)
            cells = [f"{seconds:.3f} s, {megabytes:.0f} MB" for seconds, megabytes in (ours, theirs)]
            print(f"| {letter}. {label} | {' | '.join(cells)} | {theirs[0] / ours[0]:.1f}x |", flush=True)


def sleeping_cases(seconds):
    return [
        {"name": f"case-{n}", "input": str(s), "expect": {"equals": str(s)}} for n, s in enumerate(seconds)
    ]


def at_scale(rounds):
    rng = random.Random(0)
    # The slow ones come last in the file, which is the worst order.
    uneven = [*(round(rng.uniform(0.1, 0.3), 2) for _ in range(120)), 3, 3, 4]
    works = [
        ("10,000 cases", project(plain_cases(10_000)), 32),
        ("100,000 cases", project(plain_cases(100_000)), 32),
        (
            "2,000 cases at 1 s, 1,000 at once (floor 2 s)",
            project(sleeping_cases([1] * 2000), agent=SLEEPER),
            1000,
        ),
        (
            f"123 cases, 3 of them slow, 8 at once (floor {max(*uneven, sum(uneven) / 8):.2f} s)",
            project(sleeping_cases(uneven), agent=SLEEPER),
            8,
        ),
    ]
    print("\n| Work | passbar |\n|---|---|")
    for label, scratch, concurrency in works:
        with scratch as folder:
            [(seconds, megabytes)] = medians([[*EVAL, str(concurrency)]], folder, rounds)
        print(f"| {label} | {seconds:.2f} s, {megabytes:.0f} MB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the Python of an environment with pydantic-evals, openai and aiohttp")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="ABCDEFS", help="letters of the works; S is scale")
    arguments = parser.parse_args()
    with model_server() as server:
        beside_the_peer(str(Path(arguments.peer).absolute()), server, arguments.rounds, arguments.only)
    if "S" in arguments.only:
        at_scale(min(arguments.rounds, 3))


main()
