"""The HTML report, in Chromium."""

import json
import stat

import pytest
from selenium.webdriver import ActionChains, Keys
from support import reviews
from support.browser import DRIVER, PROGRAM, start
from support.endpoint import HANG, Status

pytestmark = pytest.mark.seats("zeta-one", "zeta-two")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not (PROGRAM and DRIVER):
        pytest.skip("needs chromium and chromedriver")
    with start(tmp_path_factory.mktemp("browser"), browser="ALL", performance="ALL") as browser:
        yield browser


@pytest.fixture
def page(chromium, so, tmp_path):
    """Opens the last run. Whatever a test does there, the page must log no error and request nothing."""
    path = tmp_path / "report.html"

    def load(*flags, width=1200, theme="light"):
        path.write_text(so("runs", "show", "last", "--format", "html", *flags).out)
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        scheme = {"features": [{"name": "prefers-color-scheme", "value": theme}]}
        chromium.execute_cdp_cmd("Emulation.setEmulatedMedia", scheme)
        chromium.get_log("performance")
        chromium.get(path.as_uri())
        return chromium

    yield load
    events = (json.loads(entry["message"])["message"] for entry in chromium.get_log("performance"))
    requests = {
        each["params"]["request"]["url"]
        for each in events
        if each["method"] == "Network.requestWillBeSent"
    }
    assert chromium.get_log("browser") == []
    assert requests == {path.as_uri()}


def texts(browser, selector):
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter((each) => !each.closest("[hidden]")).map((each) => each.textContent)"""
    return [" ".join(text.split()) for text in browser.execute_script(script, selector)]


def test_a_review_and_its_recheck(faulted, so, repo, page):
    so("review")
    repo.write({"app.py": reviews.APP.replace(reviews.BUG, reviews.SAFE)})
    faulted.script["zeta-one"] = faulted.script["zeta-two"] = reviews.rulings(
        reviews.ruling("fixed", quote=reviews.SAFE),
        reviews.ruling("open", "F2", quote=reviews.OTHER),
    )
    so("recheck", "last")
    browser = page()
    assert texts(browser, ".verdict") == ["PASS"]
    assert texts(browser, ".matrix thead th")[2:] == ["A", "B", "Round 1", "Round 2"]
    assert texts(browser, "tr[data-status=fixed] td") == ["fixed", "fixed", "open", "fixed"]
    assert len(texts(browser, "tr[data-status=open] .dot")) == 1
    assert texts(browser, "#F1 .cited") == [f"app.py:4 {reviews.SAFE}"] * 2
    assert texts(browser, ".code:has(+ #at-F2) > :last-child") == [reviews.OTHER]
    assert texts(browser, "#at-F1") == []  # its line now holds other code
    assert texts(browser, "#coverage li") == ["Reviewed: app.py"]
    assert len(texts(browser, ".bar rect")) == 4


def test_filters_and_keys(faulted, so, page):
    so("review")
    browser = page()
    ActionChains(browser).send_keys("jjk", Keys.ENTER).perform()
    assert texts(browser, ".finding:not([open]) .id") == ["F1"]
    browser.find_element("css selector", "input[value=blocker]").send_keys(Keys.SPACE)
    assert texts(browser, ".id") == ["F2"] * 3  # in the matrix, the list and the diff
    assert texts(browser, "#shown, .group h3") == ["1 of 2 shown", "Not blocking"]
    browser.find_element("css selector", "input[value=blocker]").send_keys(Keys.SPACE)
    browser.find_element("css selector", "#at-F1 a").send_keys(Keys.ENTER)
    browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
    assert texts(browser, ".finding[open]:focus-within .id") == ["F1"]


def test_the_theme_follows_the_system_until_it_is_switched(faulted, so, page):
    so("review")
    browser = page(theme="dark")
    red = "return +getComputedStyle(document.body).backgroundColor.match(/\\d+/)"
    assert browser.execute_script(red) < 50
    browser.find_element("id", "theme").send_keys(Keys.ENTER)
    assert browser.execute_script(red) > 200


def test_markup_is_text_and_a_phone_needs_no_sideways_scrolling(hostile, so, page, markup):
    so("review")
    browser = page(width=360)
    assert texts(browser, "#F1 .name")[0].startswith(f"T {markup[:-11]}")
    assert texts(browser, ".file summary .place") == [hostile]
    assert texts(browser, ".file [data-n]") == [
        f"evil = run('{markup[:-11]}')",
        "hidden = '<U+202E><U+001B>[31m'",
    ]
    assert texts(browser, "img, #x, a:not([href^='#']), main script") == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360


def test_the_policy_refuses_any_other_script_or_request(faulted, so, page):
    so("review")
    browser = page()
    browser.execute_script(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'document.title = 1'}))"
    )
    assert browser.title.startswith("Review: BLOCK")
    assert "Content Security Policy" in browser.get_log("browser")[0]["message"]
    assert "default-src 'none'" in browser.page_source
    assert "unsafe" not in browser.page_source


def test_identities_and_the_projects_folder_are_not_in_the_file(faulted, so, repo, page):
    faulted.script["zeta-two"] = Status(401, "zeta-two is locked")
    so("review")
    browser = page()
    assert "zeta" not in browser.page_source
    assert str(repo.root) not in browser.page_source
    assert len(texts(browser, "thead .bad")) == 1  # an absent seat's column says so
    assert "lab:zeta-one" in " ".join(texts(page("--reveal"), "#seats li"))


def test_any_other_run_is_drawn_from_its_markdown(so, endpoint, page, markup):
    so.seat(endpoint, "zeta-one")
    endpoint.script["*"] = f"# Check: PASS\n\n| a | b |\n|:-|-:|\n| c | d |\n\n{markup}"
    so("ask", "Well?")
    so("followup", "last", markup)
    browser = page()
    assert texts(browser, "h1") == ["Second opinion", "Follow-up"]
    assert texts(browser, "#round-1 blockquote td") == ["c", "d"]
    assert texts(browser, "img, a:not([href^='#']), .document .good") == []
    assert "\u202e" not in browser.page_source


def test_a_verdict_says_when_a_later_round_has_none(faulted, so, endpoint, repo, page):
    so("review")
    repo.write({"app.py": reviews.APP + "more = 1\n"})
    faulted.script["zeta-one"] = faulted.script["zeta-two"] = HANG
    recheck = so.start("recheck", "last")
    endpoint.wait_for(4)
    recheck.kill()
    so.finish(recheck)
    assert texts(page(), "header .notice") == [
        "This is the result of round 1. Round 2 has none: it failed."
    ]


def test_open_hands_the_browser_a_private_file_in_the_runs_folder(faulted, so):
    so("review")
    opened = so("runs", "show", "last", "--open", env={"BROWSER": "echo"})
    (path,) = so.state.glob("runs/*/report.html")
    assert opened.out.split() == [str(path), path.as_uri()]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_text() == so("runs", "show", "last", "--format", "html").out
    assert "no browser" in so("runs", "show", "--open", env={"BROWSER": "false", "TERM": ""}).err
    assert so("runs", "show", "last", "--open", "--json").code == 2
