"""What is typed is used, or the page says that it was not."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from benchmarks.browser import settle
from core.admin.keeping import Retention
from core.policies import draft, versions
from core.policies.draft import PolicyEdit
from core.policies.rollouts import steering
from core.policies.rollouts.plan import Plan
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.store import get_proposal
from core.runs import exclusions
from core.scoring.rubrics import current_rubrics
from tests.browser.acting import MARKUP, fill, open_from_menu, press
from tests.experiences import release, write


def choose_view(page, name):
    page.get_by_test_id("stMain").get_by_role("radio", name=name, exact=True).click()
    settle(page)


def type_date(page, label, digits):
    page.get_by_role("spinbutton", name=f"year, {label}").click()
    page.keyboard.type(digits)
    page.get_by_label("Reason").click()


def test_a_date_without_a_time_means_the_whole_day(access, visit):
    page = visit("versions", view="Exclusions")
    type_date(page, "From", "20260301")
    page.get_by_label("From time").fill("９：３０")
    page.get_by_label("Reason").fill("An outage")
    press(page, "Leave them out")
    expect(page.get_by_text("all future runs are left out")).to_be_visible()
    page.get_by_role("spinbutton", name="year, Until").click()
    page.keyboard.type("202603")
    press(page, "Leave them out")
    page.keyboard.type("02")
    press(page, "Leave them out")
    with access.read() as ctx:
        [marking] = (one.marking for one in exclusions.active(ctx))
    assert marking.since == datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    assert marking.until == datetime(2026, 3, 3, tzinfo=UTC)


def test_an_unsaved_prompt_is_kept_and_holds_up_a_release(access, visit):
    with access.write() as ctx:
        draft.edit(ctx, PolicyEdit(prompt="Be brief."))
    page = visit("versions", view="Draft")
    page.get_by_label("Prompt").fill(MARKUP)
    open_from_menu(page, "History")
    open_from_menu(page, "Versions")
    choose_view(page, "Draft")
    expect(page.get_by_label("Prompt")).to_have_value(MARKUP)
    page.get_by_label("Reason").fill("Shorter")
    press(page, "Release")
    expect(page.get_by_text("The editor below has changes that are not saved")).to_be_visible()
    press(page, "Discard my changes")
    expect(page.get_by_label("Prompt")).to_have_value("Be brief.")

    page.get_by_text("Stages and guardrails").click()
    page.get_by_label("Acceptable loss (%)", exact=True).fill("25")
    press(page, "Roll out")
    expect(page.get_by_text("“Acceptable loss (%)” must be at most 20.")).to_be_visible()
    with access.write() as ctx:
        assert versions.live(ctx) is None
        steering.start(ctx, "Shorter", Plan())
    expect(visit("versions", view="Draft").get_by_text("v1 is rolling out to 10% of traffic")).to_be_visible()


def test_unsaved_text_stays_with_its_project_and_a_reload_asks_first(access, project, visit):
    with access.workspace.access(f"{project}-other", "reviewer-2").write() as ctx:
        draft.edit(ctx, PolicyEdit(prompt="Theirs"))
    page = visit("versions", view="Draft")
    fill(page, "Prompt", "Mine")
    page.get_by_role("combobox", name="Project").fill(f"{project}-other")
    page.get_by_role("option", name=f"{project}-other", exact=True).click()
    page.wait_for_url(f"**project={project}-other*")
    choose_view(page, "Draft")
    expect(page.get_by_label("Prompt")).to_have_value("Theirs")
    fill(page, "Prompt", "Mine, in the other project")
    while f"{project}-other" in page.url:
        page.go_back()
        settle(page)
    expect(page.get_by_label("Prompt")).to_have_value("Mine")
    expect(page.get_by_text("changed this while you had it open")).to_have_count(0)
    page.once("dialog", lambda asked: asked.dismiss())
    with page.expect_event("dialog"):
        page.evaluate("setTimeout(() => location.reload())")
    expect(page.get_by_label("Prompt")).to_have_value("Mine")


def test_save_takes_a_choice_without_enter_and_refuses_a_bad_number(access, visit):
    page = visit("settings", view="Retention")
    page.get_by_text("Trim old runs", exact=True).click()
    for typed, why in (("", "This field is required"), ("999999", "outside the allowed range")):
        page.get_by_label("Days after a run began").fill(typed)
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text(why)
        with access.read() as ctx:
            assert Retention.load(ctx).days is None

    page = visit("experiences", new=1)
    fill(page, "Advice", "Apologise first.")
    fill(page, "Applies when", "The customer is angry.")
    page.get_by_role("combobox", name="Task type").fill("complaints")
    expect(page.get_by_role("option", name="Add: complaints")).to_be_visible()
    # An open list hides the rest of the page from a search by role.
    page.locator("button:visible", has_text="Save for review").click()
    expect(page.get_by_text("Task type: complaints")).to_be_visible()


def test_a_rubric_starts_blank_and_keeps_its_text_and_its_primary_dimension(access, visit):
    page = visit("rubrics")
    page.get_by_role("link", name="Start from a blank rubric").click()
    fill(page, "Name", "Given up")
    press(page, "Cancel")
    page.get_by_role("link", name="Start from a blank rubric").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("")
    fill(page, "Name", " 客服 ")
    press(page, "Add a dimension")
    press(page, "Make primary")
    for place, name in ((1, "solved"), (0, "tone")):
        page.get_by_label("Dimension", exact=True).nth(place).fill(name)
        page.get_by_label("Question").nth(place).fill(f"Is it {name}?")
        for level in (1, 2, 3)[: 2 + place]:
            page.get_by_label(f"Level {level} means").nth(place).fill(f"{name} {level}")
    choose_view(page, "Scales")
    choose_view(page, "New rubric")
    press(page, "Save as a new version")
    expect(page.get_by_text("“Dimension 1, Level 3 means” cannot be empty.")).to_be_visible()
    page.get_by_label("Level 3 means").first.fill("tone 3")
    press(page, "Save as a new version")
    with access.read() as ctx:
        rubric = current_rubrics(ctx)["客服"].rubric
    assert (rubric.primary, rubric.dimensions[1].levels[2].description) == ("solved", "solved 3")


def test_a_rejected_edit_is_read_and_restored(access, visit):
    release(access)
    first = write(access)
    with access.write() as ctx:
        edited = lifecycle.edit(ctx, first.target, Experience.parse(first.content | {"advice": MARKUP}))
        lifecycle.reject(ctx, edited.target)
    page = visit("experiences", experience=first.id)
    page.get_by_text("Revision 2, by").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    press(page, "Restore revision 2")
    expect(page.locator(".vl-advice")).to_have_text(MARKUP)
    with access.read() as ctx:
        statuses = [one.status for one in get_proposal(ctx, first.id).revisions]
    assert statuses == ["approved", "rejected", "candidate"]
