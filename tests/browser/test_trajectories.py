import re

import pytest
from playwright.sync_api import expect

from core.audits.drawing import draw
from core.audits.plans import Plan
from core.runs.bodies import get_row
from core.runs.marks import marks
from core.scoring.counting import scores_of
from db.tables.mining import PostMortemRow
from tests.browser.acting import MARKUP, fill, press, press_twice

PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="

# Badges on more than one line, and cards that end in the middle of a line.
MISFITS = """() => {
  const lines = (box) => box.clientHeight / parseFloat(getComputedStyle(box).lineHeight);
  const all = (selector) => [...document.querySelectorAll(selector)];
  return [
    ...all(".tj .vl-badge").filter((box) => lines(box) > 1.5),
    ...all(".tj-card > div").filter((box) => Math.abs(lines(box) - Math.round(lines(box))) > 0.1),
  ].map((box) => box.textContent);
}"""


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
        {
            "id": "bad",
            "task": f"有效订单 {MARKUP}",
            "outcome": 0,
            "output": "Sorry. " * 300,
            "steps": [{"steps": calls}, choice],
        },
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


def test_what_is_typed_outlasts_a_change_of_step_or_view_and_is_saved_once(visit, access):
    page = visit("trajectories", run="bad", view="case")
    fill(page, "The right answer", "四百")
    page.get_by_role("link", name="Steps").click()
    page.get_by_role("treeitem").nth(1).click()
    press(page, "Add a score")
    page.get_by_role("radio", name="fail").click()
    page.get_by_text("Step 2, look").click()
    fill(page, "Why", " 看错了 ")
    page.keyboard.press("Escape")
    page.get_by_role("treeitem").nth(2).click()
    page.get_by_role("link", name="Side by side").click()
    page.get_by_role("link", name="step 3 of A").click()
    expect(page.locator(".tj-detail h2")).to_have_text(MARKUP)
    expect(page.get_by_text("Your score is not saved yet.")).to_be_visible()
    press(page, "Add a score")
    press_twice(page, "Save score")
    expect(page.get_by_role("treeitem").nth(1)).to_contain_text("Scored")
    press_twice(page, "It went wrong here", gap_ms=400)
    page.get_by_role("link", name="Make a case").click()
    expect(page.get_by_role("textbox", name="The right answer")).to_have_value("四百")
    with access.read() as ctx:
        given = [
            (one.step, one.value, one.reason) for one in scores_of(ctx, ["bad"]) if one.source == "human"
        ]
        assert (given, [*marks(ctx, "bad").values()]) == ([("2", 0, "看错了")], ["3"])


def test_two_people_correct_one_post_mortem_and_neither_text_is_lost(visit, colleague, access):
    with access.write() as ctx:
        said = dict.fromkeys(["model", "reasoning", "cause", "mistake", "should_have"], "It guessed.")
        key = get_row(ctx, "bad").key
        ctx.session.add(PostMortemRow(run_key=key, project_key=ctx.project_key, fault="agent", **said))
    mine, theirs = visit("trajectories", run="bad"), colleague("trajectories", run="bad")
    for page, cause in ((mine, "My cause"), (theirs, "Their cause")):
        press(page, "Correct it")
        fill(page, "What went wrong", cause)
    press(theirs, "Save the correction")
    press(mine, "Save the correction")
    expect(mine.get_by_text("reviewer-2 changed this while you had it open")).to_be_visible()
    expect(mine.get_by_test_id("stPopoverBody")).to_contain_text("Their cause")
    mine.keyboard.press("Escape")
    mine.get_by_role("link", name="Record").click()
    expect(mine.get_by_text("It guessed.")).to_have_count(0)
    mine.get_by_role("link", name="Steps").click()
    press(mine, "Correct it")
    press(mine, "Replace theirs with mine")
    expect(mine.locator(".tj .vl-answer")).to_contain_text("My cause")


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
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(MISFITS) == []
    expect(visit("trajectories", run="gone").get_by_text("This project has no run gone.")).to_be_visible()


def test_a_run_in_an_open_audit_hides_its_outcome_until_it_is_revealed(visit, access):
    with access.write() as ctx:
        draw(ctx, Plan(size=2, seed=1))
    page = visit("trajectories", run="bad", other="good")
    expect(page.locator(".tj-heads .vl-badge")).to_have_text(["In your audit", "In your audit"])
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator(".tj-heads .vl-badge")).to_have_text(["Failed", "In your audit"])
