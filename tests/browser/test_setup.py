import subprocess
import sys

from playwright.sync_api import expect

from benchmarks.browser import settle
from core.scoring.rubrics import current_rubrics
from core.scoring.scales import primary_dimension
from pages.widgets.links import MENU
from tests.browser.acting import MARKUP, open_from_menu, press
from tests.calibrating import alternating, labelled, runs


def test_every_empty_page_opens_and_keeps_the_project_and_the_name(visit, project):
    page = visit()
    page.get_by_role("textbox", name="Your name").fill("评审 1")
    page.keyboard.press("Enter")
    settle(page)
    for name in [name for section in MENU.values() for name in section][::-1]:
        open_from_menu(page, name.title())
        expect(page.get_by_test_id("stException")).to_have_count(0)
        assert f"project={project}" in page.url
    expect(visit().get_by_role("textbox", name="Your name")).to_have_value("评审 1")


def test_a_new_project_starts_empty(server, project, visit):
    server.client(project).post("/runs", json={"task": "t", "outcome": 1}).raise_for_status()
    page = visit()
    page.get_by_role("combobox", name="Project").fill("订单 agent")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This project has no runs yet")).to_be_visible()
    assert "project=%E8%AE%A2%E5%8D%95" in page.url


def test_the_snippet_connects_an_agent(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("VETLOOP_STATE_DIR", str(tmp_path))
    page = visit("settings")
    expect(page.get_by_text("Waiting for the first run")).to_be_visible()
    snippet = page.locator("code", has_text="vetloop_sdk").text_content()
    subprocess.run([sys.executable, "-c", snippet], check=True)
    expect(page.get_by_text("Your agent is connected")).to_be_visible()


def test_redact_then_forget(server, project, visit):
    page = visit("settings", view="Privacy")
    page.get_by_text("Email addresses").click()
    grid = page.get_by_test_id("stDataFrame")
    for across, typed in ((0.3, "order"), (0.8, "ORD-[0-9]+")):
        grid.click(position={"x": grid.bounding_box()["width"] * across, "y": 52})
        settle(page)
        if not page.locator(".gdg-input").count():
            page.keyboard.press("Enter")
        page.locator(".gdg-input").fill(typed)
        # The click that ends the typing also leaves the view.
        for view in ("Gate", "Privacy"):
            page.get_by_role("radio", name=view).click()
            settle(page)
    press(page, "Save the rules")
    expect(page.get_by_text("Redacting: email, order")).to_be_visible()
    server.client(project).post("/runs", json={"id": "r", "task": "I am x@example.com", "user": "u"})
    assert "I am [email]" in server.run("export", "runs", "--project", project).stdout
    page.get_by_label("The customer").fill("u")
    page.keyboard.press("Enter")
    press(page, "Erase 1 run for good")
    expect(page.get_by_text("Erased 1 run.")).to_be_visible()


def test_a_rubric_from_a_starter_to_its_second_version(visit):
    page = visit("rubrics")
    page.get_by_role("link", name="Start from this").first.click()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    press(page, "Add a document")
    press(page, "Save as a new version")
    expect(page.get_by_text("“Document 1, Title” cannot be empty.")).to_be_visible()
    page.get_by_label("Title").fill(MARKUP)
    page.get_by_label("Text", exact=True).fill("Refunds within 30 days")
    press(page, "Save as a new version")
    expect(page.get_by_test_id("stExpander")).to_contain_text("$1 and $2")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Question").first.fill(MARKUP)
    press(page, "Save as a new version")
    expect(page.get_by_role("combobox", name="Version")).to_have_value("2")
    expect(page.get_by_test_id("stHtml").filter(has=page.get_by_text("primary", exact=True))).to_contain_text(
        MARKUP
    )
    expect(page.get_by_test_id("stMain").locator("img, .katex, a[href*=':9/']")).to_have_count(0)


def test_a_scale_and_a_second_rubric_are_saved_only_after_their_effects_are_shown(visit, access, send):
    send(*runs(alternating(21)), *labelled(alternating(20), dimension="overall"))
    send(*labelled({"r20": 5}, dimension="overall"))
    page = visit("rubrics", view="Scales")
    expect(page.get_by_text("1 score is off the scale")).to_be_visible()
    page.get_by_label("Highest").fill("5")
    press(page, "Save the scale")
    expect(page.get_by_text("1 stored score on overall would begin to count")).to_be_visible()
    with access.read() as ctx:
        assert primary_dimension(ctx).scale.high == 1
    press(page, "Save anyway")
    expect(page.get_by_text("off the scale")).to_have_count(0)

    page = visit("rubrics", view="New rubric", starter="SQL")
    expect(page.get_by_role("checkbox", name="Measure the project on success")).not_to_be_checked()
    press(page, "Save as a new version")
    page = visit("rubrics", view="New rubric", starter="Tool use")
    press(page, "Save as a new version")
    expect(page.get_by_text("takes over runs that the rubric SQL covers")).to_be_visible()
    press(page, "Save anyway")
    page.get_by_role("button", name="Retire").click()
    press(page, "Retire this rubric")
    expect(page.get_by_text("This rubric is retired")).to_be_visible()
    with access.read() as ctx:
        assert (primary_dimension(ctx).name, list(current_rubrics(ctx))) == ("overall", ["SQL"])
