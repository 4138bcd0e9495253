from playwright.sync_api import expect

from core.policies import draft
from core.policies.targets import Goals, Targets, set_targets
from tests.browser.acting import MARKUP, fill, press, press_twice
from tests.rolling import begin


def test_compare_and_set_a_target(server, project, access, visit):
    step = {"kind": "tool", "name": MARKUP, "error": "timed out"}
    run = {"task": MARKUP, "task_type": MARKUP, "steps": [step]}
    runs = [
        run | {"task_id": n, "version": v, "outcome": v == "old"} for n in range(12) for v in ("old", MARKUP)
    ]
    server.client(project).post("/runs", json=runs).raise_for_status()

    page = visit("versions")
    expect(page.get_by_text(f"{MARKUP} is worse than old")).to_be_visible()
    expect(page.get_by_role("link", name="Side by side")).to_have_count(12)
    expect(page.get_by_label("Window (runs in each point)")).to_have_value("10")
    expect(page.get_by_text("the average of the last 10 runs")).to_be_visible()
    fill(page, "Window (runs in each point)", "50")
    expect(page.get_by_text("old has only 12 scored runs, so it is drawn as one point")).to_be_visible()
    press(page, "Swap")
    expect(page.get_by_text(f"old is better than {MARKUP}")).to_be_visible()
    assert "b=old" in page.url

    page.get_by_text("Performance", exact=True).click()
    expect(page.get_by_role("row").last).to_contain_text(MARKUP)
    page.get_by_text("Targets", exact=True).click()
    page.get_by_label("Success, at least (%)").fill("50")
    with access.write() as ctx:
        set_targets(ctx, None, {"success": 0.8, "steps": 9})
    press(page, "Save targets")
    expect(page.get_by_text("Someone has just changed the target for success to 80%")).to_be_visible()
    press(page, "Save targets")
    with access.read() as ctx:
        assert Targets.load(ctx).overall == Goals(success=0.5, steps=9)
    expect(page.get_by_text("target 50%: missed")).to_be_visible()
    expect(page.get_by_text("target 50%: met")).to_be_visible()

    expect(visit("versions", a="old", b="gone").get_by_text('There is no version "gone"')).to_be_visible()


def test_edit_release_and_roll_back_beside_another_reviewer(server, project, visit):
    other = server.client(project)
    page = visit("versions", view="Draft")
    fill(page, "Prompt", MARKUP)
    other.patch("/draft", json={"settings": {"top_k": 9}}).raise_for_status()
    press(page, "Save to the draft")
    expect(page.get_by_text("Someone changed this while you had it open")).to_be_visible()
    press(page, "Save to the draft")
    expect(page.get_by_text("2 changes to release")).to_be_visible()
    expect(page.locator("ins").first).to_have_text(MARKUP)

    page.get_by_label("Reason").fill(MARKUP)
    other.patch("/draft", json={"tools": ["search"]}).raise_for_status()
    press(page, "Release")
    expect(page.get_by_text("Someone changed the draft")).to_be_visible()
    press(page, "Release")
    expect(page.get_by_text("Nothing to release")).to_be_visible()
    live = other.get("/versions/v1").json()
    assert (live["prompt"], live["settings"]["top_k"], live["tools"]) == (MARKUP, 9, ["search"])

    page = visit("versions", version="v1")
    expect(page.get_by_role("status").first).to_contain_text(MARKUP)


def test_a_rollback_applies_once_to_what_was_shown(access, visit, colleague):
    for prompt in ("one", "two"):
        with access.write() as ctx:
            draft.edit(ctx, draft.PolicyEdit(prompt=prompt))
            draft.release(ctx, "The release")
    page = colleague("versions", version="v2")
    page.get_by_text("Roll back", exact=True).click()
    page.get_by_label("Reason").fill(MARKUP)
    begin(access)
    press(page, "Roll back now")
    expect(page.get_by_text("acted first: Released v3 to 50% of traffic")).to_be_visible()
    expect(page.get_by_text("It also stops the rollout of v3")).to_be_visible()
    page.get_by_role("combobox", name="Serve instead").click()
    expect(page.get_by_role("option")).to_have_text(["v1 (was live before)"])
    page.keyboard.press("Escape")

    press_twice(page, "Roll back now")
    said = page.get_by_role("main").get_by_role("status").first
    expect(said).to_contain_text("v2 was rolled backRolled back by reviewer-2")
    expect(said).to_contain_text(MARKUP)
    expect(page.get_by_text("Nothing was changed")).to_have_count(0)
    expect(visit("versions", view="Releases").get_by_text("v1 is live")).to_be_visible()
