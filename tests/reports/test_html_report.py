"""The HTML report, in real Chromium."""

import pytest
from playwright.sync_api import expect
from reports.sample_results import HOSTILE, against_baseline, case, everywhere, results, trial
from support.browser import CHROMIUM, chromium

from passbar.reports import html
from passbar.text import visible

SHOP = results(
    case("greets", "pass", "pass", tags=("smoke",)),
    case("parking", "pass", trial("fail", "Use the Garage."), tags=("policy",)),
    case("refund", trial("error", reason="timed out")),
    case("later", skip_reason="needs the new API"),
)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. The test fails if the page logs anything, throws, or asks for another address."""
    complaints = []
    path = tmp_path / "report.html"

    def show(*runs, fragment="", **options):
        path.write_text(html.render(runs), encoding="utf-8")
        page = browser.new_page(**options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on(
            "request", lambda request: request.url.startswith(path.as_uri()) or complaints.append(request)
        )
        page.goto(path.as_uri() + fragment)
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert complaints == []


def names(page):
    return page.locator(".case > summary b")


def test_the_verdict_and_its_reasons_need_no_script(show):
    page = show(SHOP, java_script_enabled=False)
    expect(page.locator("h1")).to_have_text("Gate failed")
    for text in "cases failed", "parking", 'missing "free"', "timed out":
        expect(page.locator("#verdict")).to_contain_text(text)


def test_a_link_in_the_verdict_opens_the_failed_trial(show):
    page = show(SHOP)
    page.locator("#verdict").get_by_text("parking").click()
    expect(page.locator(".message.agent")).to_contain_text("Use the Garage.")
    expect(page.locator(".check.fail")).to_contain_text('missing "free"')
    page.get_by_text("lookup").click()
    expect(page.locator(".call pre").first).to_have_text('{ "query": "Use the Garage." }')
    page.get_by_label("Trial 1, passed").click()
    expect(page.locator(".message.agent")).to_contain_text("Hello")


def test_filters_and_search(show):
    page = show(SHOP)
    expect(names(page)).to_have_text(["parking", "refund", "later", "greets"])
    page.get_by_role("button", name="error 1").click()
    expect(names(page)).to_have_text(["refund"])
    page.get_by_role("button", name="all 4").click()
    page.get_by_role("combobox").select_option("smoke")
    expect(names(page)).to_have_text(["greets"])
    page.get_by_label("Search cases").fill("garage USE")
    expect(page.get_by_role("status")).to_have_text("No case matches.")
    page.get_by_role("combobox").select_option("")
    expect(names(page)).to_have_text(["parking"])
    expect(page.locator(".map path.error")).to_have_class("error dim")


def test_by_keyboard_alone(show):
    page = show(SHOP)
    page.wait_for_selector(".map")
    for key in "Tab", "Tab", "Tab", "Tab", "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
    expect(page.locator(".readout")).to_contain_text("refund · error")
    page.keyboard.press("Enter")
    expect(page.locator(".case[open] > summary")).to_be_focused()
    expect(page.locator(".case[open] .detail")).to_contain_text("timed out")
    page.keyboard.type("/new api")
    expect(names(page)).to_have_text(["later"])


def test_a_square_of_the_map_opens_its_case_whatever_the_filter(show):
    page = show(SHOP)
    page.get_by_label("Search cases").fill("greets")
    page.locator(".map path.fail").click(force=True)
    expect(page.locator(".case[open] > summary b")).to_have_text("parking")


def test_both_themes(show):
    page = show(SHOP, color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(16, 18, 20)")
    page.get_by_text("Switch theme").click()
    expect(page.locator("html")).to_have_css("background-color", "rgb(245, 245, 242)")


def test_noise_is_not_shown_as_failure(show):
    page = show(against_baseline())
    expect(page.locator("h1")).to_have_text("Gate passed")
    page.locator(".case").get_by_text("flaky").click()
    expect(page.locator(".check.tolerated")).to_be_visible()
    expect(page.locator(".fail, .error")).to_have_count(0)


def test_runs_side_by_side(show):
    before = results(case("parking", trial(reply="It is free.")), case("gone", "pass"), target="old")
    page = show(before, SHOP, fragment="#case-1")
    left, right = (page.locator(".message.agent").nth(side) for side in (0, 1))
    expect(left).to_contain_text("It is free.")
    expect(right).to_contain_text("Use the Garage.")
    assert left.bounding_box()["x"] + left.bounding_box()["width"] < right.bounding_box()["x"]
    expect(page.locator("tbody td:first-of-type")).to_have_text(["2/2", "1/4"])
    expect(page.locator("#case-4 .badge")).to_have_text(["passed", "not run"])


def test_hostile_text_stays_text_and_fits_a_phone(show):
    text = HOSTILE + "w" * 300
    page = show(*everywhere(text), fragment="#case-0", viewport={"width": 360, "height": 700})
    page.locator(".call summary").last.click()
    assert page.locator(".message.agent p").last.text_content() == visible(text)
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 3, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("a:not([href^='#case'])")).to_have_count(0)


def test_the_policy_would_stop_an_injected_script(browser):
    page = browser.new_page()
    page.set_content(html.render([SHOP]).replace("<main>", "<main><script>window.ran = 1</script>"))
    expect(names(page)).to_have_count(4)
    assert page.evaluate("window.ran") is None
    page.close()


def test_a_long_reply_unfolds(show):
    page = show(results(case("long", trial(reply="word " * 2000 + "END"))), fragment="#case-0")
    page.get_by_role("button", name="Show all 10,003 characters").click()
    expect(page.locator(".message.agent")).to_contain_text("END")


def test_ten_thousand_cases_make_a_small_page_that_reaches_them_all(show):
    page = show(results(*(case(f"c{n}", "pass") for n in range(10_000))), fragment="#case-9999")
    page.wait_for_selector(".map")
    expect(page.locator(".case[open] > summary b")).to_have_text("c9999")
    expect(page.locator(".case[open] > summary")).to_be_in_viewport()
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="Previous").click()
    expect(page.get_by_role("status")).to_have_text("9,901–9,950 of 10,000")


@pytest.mark.parametrize("run", [results(), results(case("later", skip_reason="not yet"))])
def test_a_run_with_no_trials(show, run):
    page = show(run)
    expect(page.locator("h1")).to_have_text("Gate passed")
    expect(names(page)).to_have_count(len(run.cases))


def test_the_page_is_drawn_before_the_transcripts_have_loaded(browser):
    report = html.render([SHOP])
    cut = report.index('id="transcripts">') + 30
    page = browser.new_page()
    page.evaluate("start => { document.open(); document.write(start) }", report[:cut])
    page.locator("#verdict").get_by_text("parking").wait_for()
    page.locator(".case").get_by_text("parking").click()
    page.evaluate("rest => { document.write(rest); document.close() }", report[cut:])
    expect(page.locator(".message.agent")).to_contain_text("Use the Garage.")
    page.close()
