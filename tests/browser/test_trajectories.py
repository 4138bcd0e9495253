import re

import pytest
from playwright.sync_api import expect

from core.audits.drawing import draw
from core.audits.plans import Plan
from tests.browser.acting import MARKUP

PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="


@pytest.fixture(autouse=True)
def runs(server, project):
    pictures = [{"type": "image", "url": url} for url in (PIXEL, "http://127.0.0.1:9/y.png")]
    calls = [
        {"kind": "tool", "name": "look", "input": {}, "output": pictures},
        {"kind": "tool", "name": MARKUP, "input": {MARKUP: MARKUP}, "error": "HTTP 403"},
    ]
    choice = {"kind": "decision", "candidates": [{"action": MARKUP, "score": 0.7, "chosen": True}]}
    shared = {"task_id": "1", "conversation_id": "c", "guidance_ids": ["g-1"], "explored": True}
    sent = [
        {"id": "bad", "task": f"有效订单 {MARKUP}", "outcome": 0, "steps": [{"steps": calls}, choice]},
        {"id": "good", "task": "Refunds", "outcome": 1, "steps": calls[:1]},
    ]
    server.client(project).post("/runs", json=[shared | run for run in sent]).raise_for_status()


def test_a_reviewer_finds_a_run_marks_a_step_and_scores_it(visit):
    page = visit("trajectories", signal="error:permission")
    expect(page.locator("a.tj-run")).to_have_count(1)
    page.get_by_role("textbox", name="Search").fill("订单")
    page.keyboard.press("Enter")
    page.locator("a.tj-run[href*=find]").click()

    expect(page.locator(".tj-detail h2")).to_have_text(MARKUP)
    expect(page.locator(".tj-failing, .tj-failed")).to_have_count(2)
    expect(page.locator(".tj-top")).to_contain_text(re.compile("Explored.*g-1"))
    page.get_by_role("treeitem").nth(2).click()
    page.keyboard.press("ArrowUp")
    expect(page.locator(".tj-detail img")).to_have_attribute("src", PIXEL)
    expect(page).to_have_url(re.compile("step=2"))

    page.get_by_role("button", name="It went wrong here").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("Went wrong here")
    page.get_by_role("button", name="Add a score").click()
    page.get_by_role("radio", name="pass").click()
    page.get_by_role("textbox", name="Why").fill(MARKUP)
    page.get_by_role("button", name="Save score").click()
    expect(page.locator(".tj-scores")).to_contain_text(MARKUP)

    page.get_by_role("link", name="All runs").click()
    expect(page.get_by_role("textbox", name="Search")).to_have_value("订单")
    expect(page.locator("a.tj-run")).to_have_count(1)
    page.get_by_role("combobox", name="Outcome").click()
    page.get_by_role("option", name="Passed").click()
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.go_back()
    page.locator("a.tj-run").click()
    page.get_by_role("button", name="Write an experience").click()
    expect(page).to_have_url(re.compile(r"experiences\?.*run=bad&step=2"))


def test_every_view_shows_text_as_text_and_fetches_nothing(visit, page):
    fetched = []
    page.on("request", lambda request: ":9/" in request.url and fetched.append(request.url))
    visit("trajectories", run="bad")
    views = {
        "Transcript": ".tj-entry summary",
        "Decision graph": "a.tj-branch",
        "Conversation": ".tj-turn",
        "Side by side": ".tj-parting",
    }
    for view, part in views.items():
        page.get_by_role("link", name=view).click()
        expect(page.locator(part).filter(has_text=MARKUP).first).to_be_visible()
    assert fetched == []
    expect(visit("trajectories", run="gone").get_by_text("This project has no run gone.")).to_be_visible()


def test_a_run_in_an_open_audit_hides_its_outcome_until_it_is_revealed(visit, access):
    with access.write() as ctx:
        draw(ctx, Plan(size=2, seed=1))
    page = visit("trajectories", run="bad", other="good")
    expect(page.locator(".tj-heads .vl-badge")).to_have_text(["In your audit", "In your audit"])
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator(".tj-heads .vl-badge")).to_have_text(["Failed", "In your audit"])
