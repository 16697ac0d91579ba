import re
from html import unescape

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reports.sample_results import HOSTILE, against_baseline, case, everywhere, results, trial

from passbar.reports import markdown
from passbar.results import Comparison

PIECES = [*"`|\\*_~<>[]()!#@&$:-+=. \n\ra1", "```", "<b>", "www.a.test", "http://a.test", "a@b.test", "&lt;"]


def as_github_shows(*runs):
    """By GitHub's own parser, with raw HTML let through."""
    return cmarkgfm.github_flavored_markdown_to_html(markdown.render(runs), Options.CMARK_OPT_UNSAFE)


def outside_code(page):
    return re.sub(r"<code[^>]*>.*?</code>", "", page, flags=re.DOTALL)


def test_the_verdict_comes_first_then_what_failed_and_why():
    report = markdown.render(
        [results(case("fine", "pass"), case("parking", "fail", line=3), notes=["Mind this."])]
    )
    wanted = [
        "gate failed",
        "cases failed",
        "1/2 passed",
        "Mind this.",
        "parking",
        "basic.jsonl:3",
        "missing",
        "Hello",
    ]
    places = [report.index(text) for text in wanted]
    assert places == sorted(places)
    assert "fine" not in report


def test_noise_is_listed_but_not_as_a_failure():
    report = markdown.render([against_baseline()])
    assert report.startswith("## ✅ passbar: gate passed")
    assert "❌" not in report
    assert "| `flaky` | ⚠️ noise (2/3 passed) |" in report


def test_when_only_the_suite_dropped_the_cases_that_fell_most_are_explained():
    fallen = case("some", "fail", "pass", standing="dropped"), case("all", "fail", "fail", standing="dropped")
    report = markdown.render([results(*fallen, reasons=["the suite dropped"])])
    assert re.findall(r"\*\*`(\w+)`\*\* ⚠️ dropped", report) == ["all", "some"]
    assert "other case" not in report
    assert "0/2 passed · 2 dropped" in report


def test_runs_are_side_by_side_and_matched_by_id():
    before = results(case("basic-1", trial(reply="Old words"), id="d1"), case("gone", "pass"), target="old")
    after = results(case("basic-2", trial("fail", "New words"), id="d1"), target="new")
    report = markdown.render([before, after])
    assert "| Cases passed | 2/2 | 0/1 |" in report
    cost = " · 100ms · 15 tokens<br>"
    assert f"| `basic-2` | ✅ passed{cost}`Old words` | ❌ failed{cost}`New words` |" in report
    assert f"| `gone` | ✅ passed{cost}`Hello` | not run |" in report


def test_replies_are_side_by_side_where_both_runs_pass_too():
    report = markdown.render([results(case("a", trial(reply=words))) for words in ("Old words", "New words")])
    assert re.search(r"1 case with the same outcome.*`Old words` \| .*`New words`", report, re.DOTALL)


def test_what_is_newly_failing_is_read_first():
    run = results(case("old error", "error"), case("old", "fail"), case("fresh", "fail"))
    run.compare = Comparison(["fresh"], [], [], [], [])
    assert re.findall(r"\*\*`(.+)`\*\*", markdown.render([run])) == ["fresh", "old", "old error"]


def test_a_huge_run_fits_in_a_comment_and_says_what_it_left_out():
    long = "word " * 1000
    failing = [case(f"f{n}", trial("fail", long, long)) for n in range(500)]
    skipped = [case(f"s{n}", skip_reason=long) for n in range(500)]
    last = results(*failing, *skipped, reasons=[long] * 50, notes=[long] * 50)
    report = markdown.render([results(*skipped), last])
    assert len(report) < 65_536
    assert f"… and {500 - report.count('**`f')} more" in report


def test_hostile_text_is_still_readable():
    page = unescape(as_github_shows(*everywhere(HOSTILE)))
    assert '<img src=x onerror="window.ran=1"></script>' in page
    assert "[click](http://127.0.0.1/a)" in page
    assert r"\x00 \x1b[31m" in page


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example(HOSTILE)
def test_any_text_adds_no_markup_link_or_mention(text):
    def shape(page):
        return re.findall(r"</?\w+", outside_code(page))

    page = as_github_shows(*everywhere(f"{text} x"))
    assert shape(page) == shape(as_github_shows(*everywhere("x")))
    assert not re.search("[@#$]", outside_code(page))
