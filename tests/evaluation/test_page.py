"""The report, in a real browser."""

from calibrant import evaluate
from tests.evaluation.made_up import overconfident, save
from tests.support.browser import chromium

FILE = "<script>alert(1)<script>.csv"
COLUMN = "</script><img src=x onerror=alert(2)>"


def test_the_page_draws_its_charts_loads_nothing_and_shows_names_as_text(tmp_path):
    log = overconfident(600)
    log[COLUMN] = log.pop("probability")
    report = evaluate(save(tmp_path / FILE, log), probabilities=COLUMN, batch_size=100)
    path = tmp_path / "report.html"
    path.write_text(report.to_html(), encoding="utf-8")

    events, requests = [], []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("#predict .point")

        assert page.inner_text("main > :first-child h1") == report.verdict.headline
        assert FILE in page.title()
        assert FILE in page.inner_text("main")
        assert COLUMN in page.inner_text("main")
        assert page.locator("main img, main script").count() == 0
        assert page.locator(".chart:has(.trace)").count() == 5
        assert page.locator("#size .scatterlayer .point").count() == len(report.candidates) - 1
        assert page.locator("#candidates tbody tr").count() == len(report.candidates)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert (events, requests) == ([], [path.as_uri()])
