from playwright.sync_api import expect

from core.admin.retention import trim_all
from tests.browser.acting import press


def test_a_period_is_set_and_a_trimmed_run_says_so(visit, access, send):
    step = {"kind": "tool", "name": "<b>$1 and $2</b>", "output": "A giraffe"}
    send({"id": "old", "task": "t", "started_at": "2020-01-01T00:00:00Z", "steps": [step]})
    page = visit("settings", view="Retention")
    expect(page.get_by_text("Everything is kept")).to_be_visible()
    expect(page.get_by_label("Days after a run began")).to_have_count(0)
    press(page, "Save")
    expect(page.get_by_text("Trimming is off.")).to_be_visible()
    page.get_by_text("Trim old runs", exact=True).click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Steps are kept whole for 90 days")).to_be_visible()
    trim_all(access)
    visit("trajectories", run="old")
    expect(page.get_by_text("What this run's steps said is gone")).to_be_visible()
    expect(page.get_by_text(step["name"]).first).to_be_visible()
    expect(page.get_by_text("A giraffe")).to_have_count(0)
