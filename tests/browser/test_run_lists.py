"""The paged lists of Trajectories and History, and what leads out of them."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.browser import settle
from core.base import history
from core.runs.marks import mark_step
from tests.auditing import draw
from tests.browser.acting import press


def choose_day(page, day):
    page.get_by_test_id("stDateInput").get_by_role("spinbutton").first.click()
    page.keyboard.type(day.replace("-", "") * 2)
    page.get_by_role("heading", level=1).click()
    settle(page)


def test_filters_start_on_the_first_page_say_what_they_leave_out_and_export(visit, send, access):
    runs = [
        {"id": f"r{n}", "task": f"订单 {n}", "outcome": 0, "tenant": "甲" if n % 2 else "乙"}
        | {"started_at": f"2026-01-0{1 + (n >= 54)}T{n // 60:02}:{n % 60:02}:00Z"}
        for n in range(70)
    ]
    send(*runs, {"task": "Tried", "origin": "trial"})
    page = visit("trajectories")
    rows = page.locator("a.tj-run")
    expect(page.get_by_text("70 runs", exact=True)).to_be_visible()
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(20)
    choose_day(page, "2026-01-02")
    expect(rows).to_have_count(16)

    press(page, "More filters")
    page.get_by_role("combobox", name="Tenant").click()
    page.get_by_role("option", name="甲").click()
    expect(rows).to_have_count(8)
    page.reload()
    expect(rows).to_have_count(8)
    press(page, "Export")
    files = {}
    for kind in ("CSV", "JSONL"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {kind}").click()
        files[kind] = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert [json.loads(line)["id"] for line in files["JSONL"]] == [f"r{n}" for n in range(69, 54, -2)]
    assert (len(files["CSV"]), "订单 69" in files["CSV"][1]) == (9, True)
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Clear all filters").click()
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Show trial runs").click()
    expect(rows).to_contain_text(["Tried"])
    draw(access, size=5)
    visit("trajectories", outcome="passed")
    expect(page.get_by_text("5 runs waiting for your label in an audit are left out")).to_be_visible()


def test_history_goes_back_to_its_first_page_and_links_a_mark_to_its_step(visit, send, access):
    steps = [{"name": name, "output": "ok"} for name in ("first", "second")]
    send({"id": "r", "task": "t", "steps": steps})
    with access.write() as ctx:
        for _ in range(110):
            history.record(ctx, "job", "1", "started", "Started a job on step counts")
        mark_step(ctx, "r", "2")
        mark_step(ctx, "r", "1")
    page = visit("history")
    press(page, "Next page")
    expect(page).to_have_url(re.compile("page=2"))
    expect(page.get_by_role("link", name="Marked step")).to_have_count(0)
    page.get_by_role("textbox", name="Search").fill("  step ")
    page.keyboard.press("Enter")
    expect(page.get_by_test_id("stPaginationPageActive")).to_have_text(["1"])
    page.get_by_role("link", name="Marked step 2").click()
    expect(page.locator(".tj-detail h2")).to_have_text("second")
    expect(page).to_have_url(re.compile("step=2"))
