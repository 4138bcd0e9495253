import subprocess
import sys

from playwright.sync_api import expect

from benchmarks.browser import settle
from pages.widgets.links import MENU
from tests.browser.acting import MARKUP, open_from_menu, press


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
    press(page, "Save the rules")
    expect(page.get_by_text("Redacting: email")).to_be_visible()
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
    expect(page.get_by_text("Nothing was changed")).to_be_visible()
    page.get_by_label("Title").fill(MARKUP)
    page.get_by_label("Text", exact=True).fill("Refunds within 30 days")
    press(page, "Save as a new version")
    expect(page.get_by_test_id("stExpander")).to_contain_text("$1 and $2")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Question").first.fill(MARKUP)
    press(page, "Save as a new version")
    expect(page.get_by_role("combobox", name="Version")).to_have_value("2")
    expect(page.get_by_test_id("stHtml").filter(has_text="primary")).to_contain_text(MARKUP)
    expect(page.get_by_test_id("stMain").locator("img, .katex, a[href*=':9/']")).to_have_count(0)
