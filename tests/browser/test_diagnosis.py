from dataclasses import replace

from playwright.sync_api import expect

from benchmarks.diagnosis import simulate
from core.policies import draft
from tests.browser.acting import MARKUP, press
from tests.mining import planned


def test_a_finding_leads_to_an_adjustment_in_the_draft(send, visit, colleague):
    send(
        *planned(simulate(1, lambda run: replace(run, tools=("search", MARKUP), tool_failures=0.7), runs=70))
    )

    page = visit()
    expect(page.get_by_text(f"The tool {MARKUP} fails often")).to_be_visible()
    page.get_by_role("link", name="See 1 suggested adjustment").click()
    expect(page.get_by_text("Lower the weight of search to 0.5")).to_be_visible()
    late = colleague("versions", view="Draft")
    press(page, "Add to the draft")
    expect(page.get_by_text("1 change to release")).to_be_visible()
    expect(page.get_by_text("Suggested adjustments")).to_have_count(0)
    press(late, "Dismiss")
    expect(late.get_by_text("has accepted it")).to_be_visible()


def test_a_fall_leads_the_overview_until_someone_dismisses_it(access, send, visit, colleague):
    for prompt, tenths in (("good", 9), ("bad", 5), ("bad, and unrelated", None)):
        with access.write() as ctx:
            draft.edit(ctx, draft.PolicyEdit(prompt=prompt))
            label = draft.release(ctx, "why").label
        runs = range(100 if tenths else 0)
        send(*({"task": f"{label} {n}", "version": label, "outcome": n % 10 < tenths} for n in runs))

    mine, theirs = visit(), colleague()
    expect(mine.locator(".vl-agenda-item").first).to_contain_text("Scores fell after v2 replaced v1")
    for page, reason in ((mine, "Too late"), (theirs, MARKUP)):
        page.get_by_role("button", name="Dismiss").click()
        page.get_by_label("Why it needs no action").fill(reason)
    press(theirs, "Dismiss this fall")
    expect(theirs.get_by_text("Dismissed: Scores fell after v2 replaced v1")).to_be_visible()
    expect(theirs.get_by_text("No problem was found")).to_have_count(0)
    press(mine, "Dismiss this fall")
    expect(mine.get_by_text(f"reviewer-2 has already dismissed this fall: {MARKUP}")).to_be_visible()
