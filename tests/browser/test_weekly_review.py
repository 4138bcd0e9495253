import json
import re

from playwright.sync_api import expect

from benchmarks.browser import settle
from tests.browser.acting import open_from_menu, press

TASK = "How many valid orders did we have on day {}?"
ADVICE = "Read the definition of a valid order first."


def files(folder):
    """The old version gets four of sixteen right, and the new one all. The judge passes everything."""
    call = {
        "kind": "tool",
        "name": "run_sql",
        "input": {"sql": "SELECT count(*) FROM orders"},
        "output": [[6]],
    }
    runs = [
        {
            "id": f"{version}-{day}",
            "task_id": day,
            "task": TASK.format(day),
            "version": version,
            "steps": [call],
        }
        | {"output": "a right figure" if right else "a wrong figure", "outcome": right}
        for version in ("old", "new")
        for day in range(16)
        for right in [version == "new" or day < 4]
    ]
    (folder / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    rows = "".join(f"{run['id']};success;judge;lenient;pass\n" for run in runs)
    (folder / "scores.csv").write_text(
        f"Run ID;Dimension;Source;Rater;Value\n{rows}old-0;success;oracle;x;1\n"
    )
    return [folder / "runs.jsonl", folder / "scores.csv"]


def test_the_whole_review(server, project, visit, tmp_path):
    api = server.client(project)

    def served():
        return [
            one["advice"]
            for one in api.post("/guidance", json={"task": TASK.format(99)}).json()["experiences"]
        ]

    page = visit()
    page.get_by_role("link", name="Import a file").click()
    page.locator("input[type=file]").set_input_files(files(tmp_path))
    expect(page.get_by_text("scores.csv")).to_be_visible()
    settle(page)
    press(page, "Import")
    expect(page.get_by_role("status").get_by_text("Stored 0 runs and 32 scores. Rejected 1")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="scores.csv, ")).to_contain_text("source")

    page.get_by_role("link", name="Read the trajectories").click()
    page.locator("a.tj-run[href*='run=old-15']").click()
    page.get_by_role("treeitem").filter(has_text="run_sql").click()
    expect(page.locator(".tj-detail")).to_contain_text("SELECT count(*) FROM orders")

    open_from_menu(page, "Audit")
    press(page, "Draw the audit")
    form = page.locator('.au-form[aria-busy="false"] > header')
    for number in range(1, 31):
        expect(form).to_contain_text(f"Item {number} of 30")
        right = page.get_by_text("a right figure").count()
        page.keyboard.type(f"{min(right, 1)}\n")
    expect(form).to_contain_text("Your part is done")

    open_from_menu(page, "Calibration")
    expect(page.get_by_text(re.compile("lenient is distrusted on success"))).to_be_visible()

    page = visit("experiences", new=1, run="old-15", step=1)
    page.get_by_label("Advice", exact=True).fill(ADVICE)
    page.get_by_label("Applies when").fill("The question asks how many valid orders there were")
    press(page, "Save for review")
    assert served() == []
    page.get_by_label("Reason").fill("The old version guessed")
    press(page, "Approve and release")
    expect(page.get_by_text("Served", exact=True)).to_be_visible()
    assert served() == [ADVICE]
    page.get_by_label("Reason").fill("The prompt says it now")
    press(page, "Retire")
    expect(page.get_by_text("Retired", exact=True)).to_be_visible()
    assert served() == []

    expect(visit("versions", a="old", b="new").get_by_text("new is better than old")).to_be_visible()

    open_from_menu(page, "History")
    expect(page.get_by_role("row").nth(1)).to_contain_text("The prompt says it now")
