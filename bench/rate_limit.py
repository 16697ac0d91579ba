"""500 cases, 64 at once, against servers that allow 20 requests a second."""

import sys

from aiohttp import web
from measure import HERE, PASSBAR, plain_cases, project, timed

sys.path.insert(0, str(HERE.parent / "tests"))
from support.limiters import Bucket, Window
from support.servers import Server

LIMITERS = {"20 in each second": Window(20, 1)} | {f"A bucket of {n}": Bucket(20, n) for n in (20, 5, 1)}

print("| The server allows | Time | Refused |\n|---|---|---|")
for label, limiter in LIMITERS.items():

    def answer(seen, limiter=limiter):
        refusal = web.Response(status=429, headers={"Retry-After": "1"})
        return {"text": seen.json["input"]} if limiter.allows() else refusal

    server = Server(answer)
    with project(plain_cases(500)) as folder:
        seconds, _ = timed([PASSBAR, "eval", "--agent", server.url, "--concurrency", "64"], folder)
    server.stop()
    print(f"| {label} | {seconds:.1f} s | {len(server.requests) - 500} |", flush=True)
