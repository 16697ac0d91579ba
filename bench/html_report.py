"""Times the HTML report of 10,000 cases: PYTHONPATH=tests python bench/html_report.py"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from support.browser import chromium
from support.project import Project

AGENT = """
async def reply(text):
    call = {"name": "find_booking", "arguments": {"query": text}, "result": {"status": "confirmed"}}
    return {"text": f"You asked: {text} " * 6, "tool_calls": [call]}
"""
WHEN_THE_MAP_IS_PAINTED = """
window.painted = new Promise(function look(done) {
  const isDrawn = () => document.querySelector(".map path");
  requestAnimationFrame(() => (isDrawn() ? setTimeout(() => done(performance.now())) : look(done)));
});
"""


def seconds_to_open(report: Path) -> tuple[float, float]:
    """In a new browser: until the map, which is drawn last, is painted; and until the whole file is read."""
    with chromium() as browser:
        page = browser.new_page()
        page.add_init_script(WHEN_THE_MAP_IS_PAINTED)
        page.goto(report.as_uri())
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd")
        return page.evaluate("painted") / 1000, loaded / 1000


with TemporaryDirectory() as folder:
    project = Project(Path(folder))
    project.agent(AGENT)
    checks = {"notContains": "7", "tool": "find_booking"}
    project.cases(*({"input": f"Is booking {n} confirmed?", "expect": checks} for n in range(10_000)))
    for repeat in 1, 10:
        project.run("eval", "--repeat", repeat, "--concurrency", 32, "--out", "results.json", timeout=600)
        start = time.perf_counter()
        project.run("report", "results.json", "--html", "report.html")
        writing = time.perf_counter() - start
        report = project.root / "report.html"
        drawn, loaded = map(median, zip(*(seconds_to_open(report) for _ in range(3)), strict=True))
        size = report.stat().st_size / 1e6
        print(f"--repeat {repeat}: {size:.0f} MB, written in {writing:.1f} s", end=", ")
        print(f"drawn in {drawn:.1f} s, transcripts ready in {loaded:.1f} s")
