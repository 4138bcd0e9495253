from dataclasses import replace

from playwright.sync_api import expect

from benchmarks.diagnosis import simulate
from tests.browser.acting import MARKUP, press
from tests.mining import planned


def test_a_finding_leads_to_an_adjustment_in_the_draft(send, visit):
    send(
        *planned(simulate(1, lambda run: replace(run, tools=("search", MARKUP), tool_failures=0.7), runs=70))
    )

    page = visit()
    expect(page.get_by_text(f"The tool {MARKUP} fails often")).to_be_visible()
    page.get_by_role("link", name="See 1 suggested adjustment").click()
    expect(page.get_by_text("Lower the weight of search to 0.5")).to_be_visible()
    press(page, "Add to the draft")
    expect(page.get_by_text("1 change to release")).to_be_visible()
    expect(page.get_by_text("Suggested adjustments")).to_have_count(0)
