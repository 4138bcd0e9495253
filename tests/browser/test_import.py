from playwright.sync_api import expect

from benchmarks.browser import settle
from core.intake.imports.reports import page_of_imports
from tests.browser.acting import MARKUP, fill, open_from_menu, press, press_twice
from tests.importing import chats, imported, labels, lines


def choose(page, *records, name="chats.jsonl"):
    file = {"name": name, "mimeType": "application/json", "buffer": lines(*records).read()}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_test_id("stFileUploader")).to_contain_text(name)
    settle(page)


def says(page, words):
    expect(page.get_by_role("status").filter(has_text=words)).to_be_visible()


def test_an_upload_goes_on_without_its_page_and_a_mended_file_doubles_nothing(access, visit):
    page = visit("import")
    choose(page, *chats(4), {"mesages": []})
    fill(page, "Version label", " v1 ")
    press_twice(page, "Import")
    open_from_menu(page, "History")
    expect(page.get_by_role("link", name="Started importing chats.jsonl")).to_be_visible()

    visit("import")
    says(page, "Stored 4 runs and 0 scores. Rejected 1 record.")
    expect(page.get_by_text("Format: chat messages. Outcomes: 2 passed, 2 failed")).to_be_visible()
    expect(page.get_by_label("Version label", exact=True)).to_have_value("v1")
    choose(page, *chats(5))
    press(page, "Import")
    says(page, "Stored 1 run and 0 scores. Skipped 4 duplicates.")
    with access.read() as ctx:
        assert (labels(access), len(page_of_imports(ctx, None, 10).items)) == (["v1"] * 5, 2)


def test_a_forgotten_label_is_given_once_and_the_import_is_taken_back(access, visit, colleague):
    imported(access, *chats(3))
    second = imported(access, *chats(3), version="v1")
    page, other = visit("import"), colleague("import", number=second.id)
    says(page, "Nothing new was stored")
    press(page, "Label the stored runs v1")
    says(page, "Labelled 3 earlier runs")
    press(other, "Store them as separate runs")
    says(other, "Labelled 3 earlier runs")
    assert labels(access) == ["v1"] * 3

    other.get_by_role("link", name="f.jsonl").last.click()
    other.get_by_text("Take this import back").click()
    says(other, f"extended by import {second.id}")
    page.get_by_text("Take this import back").click()
    fill(page, "Reason", MARKUP)
    press(page, "Take back")
    says(page, MARKUP)
    assert labels(access) == [None] * 3
