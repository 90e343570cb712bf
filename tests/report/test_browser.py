"""The report in a real browser, opened from its file."""

import json
import shutil

import pytest

from simclick.report.figures import charts
from simclick.report.frames import frames
from simclick.report.output import write_chart
from simclick.report.page import Report, write_page

HOSTILE = "</script><img src=x onerror=alert(1)> $x_1$"


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs selenium, from the dev extra")
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not binary or not driver:
        pytest.skip("needs chromium and chromedriver (Debian: apt-get install chromium chromium-driver)")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture(scope="module")
def report(browser, swept, tmp_path_factory):
    folder = swept.save(tmp_path_factory.mktemp("report")).folder
    drawn = write_chart(charts(swept)["quality"], folder)
    texts = {"description": HOSTILE, "findings": [HOSTILE], "notes": [HOSTILE], "scenarios": {HOSTILE: HOSTILE}}
    page = Report(HOSTILE, figures=[drawn], tables=[swept.differences()], command="x", frames=frames(swept), **texts)
    return write_page(folder, page)


@pytest.fixture
def page(browser, report):
    """Gives the first element that a selector matches. Afterwards: no console message, and no request."""
    browser.get_log("performance")
    browser.get(report.as_uri())
    yield lambda selector: browser.find_element("css selector", selector)
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith(("data:", "chrome"))} == {report.as_uri()}


def test_the_keyboard_moves_the_slider_and_the_selectors_through_the_frames(page, swept):
    from selenium.webdriver import Keys

    def shown():
        items = [row.text.split()[1] for row in page("#page").find_elements("css selector", "tr")]
        return page("#readout").text.split(",")[0], items

    def expected(arm, sessions, cycle):
        point = {"behaviour": swept.cycles["behaviour"][0], "traffic.sessions_per_day": sessions}
        ndcg = swept.cycles.filter(arm=arm, cycle=cycle, **point)["ndcg"].item()
        items = swept.tables["sample_page"].filter(arm=arm, cycle=cycle, **point)["item"].to_list()
        return f"Cycle {cycle}: true nDCG {ndcg:.3f}", items

    assert shown() == expected("<script>", 30, 1)
    curve = page("#curve").get_attribute("points")
    page("#cycle").send_keys(Keys.RIGHT)
    assert shown() == expected("<script>", 30, 2)
    assert page("#curve").get_attribute("points") != curve
    page("#arm").send_keys(Keys.DOWN)
    page("#point").send_keys(Keys.DOWN)
    assert shown() == expected("$x_1$", 600, 2)


def test_names_with_markup_show_as_typed(page):
    assert page("h1").text == page(".lead").text == page("#findings li").text == page("summary").text == HOSTILE
    assert [option.text for option in page("#arm").find_elements("css selector", "option")][:2] == ["<script>", "$x_1$"]
    assert "<script>" in page(".sortable").text
    assert page("figure img").get_property("naturalWidth") > 0


def test_a_heading_sorts_its_column_by_number(page, browser):
    def column():
        cells = "[...document.querySelectorAll('.sortable td:nth-child(5)')]"
        return [float(text) for text in browser.execute_script(f"return {cells}.map(cell => cell.textContent)")]

    before = column()
    assert before != sorted(before)
    for descending in (False, True):
        page(".sortable th:nth-child(5) button").send_keys("\n")
        assert column() == sorted(before, reverse=descending)


def test_nothing_overflows_a_phones_width(page, browser):
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    page("summary").click()
    width = page("html").get_property("scrollWidth")
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width <= 360
