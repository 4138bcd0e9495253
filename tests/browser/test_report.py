from playwright.sync_api import expect

from benchmarks.browser import settle
from tests.browser.acting import MARKUP
from tests.reporting import release_on, runs_on


def test_a_lead_chooses_a_period_and_downloads_what_the_page_shows(visit, send, access):
    release_on(access, 1), release_on(access, 8, MARKUP)
    send(*runs_on(2, 10, 10, version="v1"), *runs_on(9, 19, 1, version="v2"))
    page = visit("report", **{"from": "2026-03-08", "to": "2026-03-07"})
    expect(page.get_by_text("is after its last day")).to_be_visible()

    page.get_by_role("spinbutton", name="day, To").click()
    page.keyboard.type("14")
    page.get_by_role("heading", name="Report", exact=True).click()
    shown = page.locator(".vl-report")
    expect(shown).to_contain_text("95% of 20 runs passed")
    expect(shown).to_contain_text(MARKUP)
    assert "from=2026-03-08&to=2026-03-14" in page.url

    page.get_by_text("All time").click()
    expect(shown).to_contain_text("of 40 runs passed")
    page.reload()
    settle(page)
    assert ("period=all-time" in page.url, "from=" in page.url) == (True, False)
    expect(shown.get_by_role("listitem")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    file = page.context.new_page()
    file.set_content(download.value.path().read_text("utf-8"))
    assert file.locator(".vl-report").text_content().split() == shown.text_content().split()
