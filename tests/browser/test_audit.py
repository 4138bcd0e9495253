import csv
import io

from playwright.sync_api import expect

from benchmarks.browser import settle
from tests.auditing import add_rubric, as_reviewer, draw, human_scores, label, runs, score
from tests.browser.acting import MARKUP


def labels(access, item):
    return [(one.dimension, one.value) for one in human_scores(access, item.run_id)]


def wait_for(page, title):
    expect(page.locator('.au-form[aria-busy="false"] > header')).to_contain_text(title)


def test_no_key_is_lost_at_full_speed_or_to_a_reload(visit, access, send):
    send(
        *runs(12, task=MARKUP),
        *(score(run["id"], 1, dimension="correct", reason="judged fine") for run in runs(12)),
    )
    add_rubric(access, MARKUP, references=[{"title": MARKUP, "text": "Refund within 30 days"}])
    audit, items = draw(access)
    page = visit("audit", audit=audit.key)
    wait_for(page, "Item 1 of 12")
    expect(page.locator(".au-question header").first).to_contain_text(MARKUP)
    expect(page.locator(".au-form")).to_contain_text("tone at level 2")
    assert "judged fine" not in page.content()

    answers = [(place % 2, place % 3 + 1) for place in range(8)]
    page.keyboard.type(
        "".join(f"{correct}{tone}\n" for correct, tone in answers) + "s" + "1n/so 1 bad\n" + "0"
    )
    wait_for(page, "Item 11 of 12")
    assert [labels(access, item) for item in items[:11]] == [
        *([("correct", correct), ("tone", tone)] for correct, tone in answers),
        [],
        [("correct", 1)],
        [],
    ]
    assert human_scores(access, items[9].run_id)[0].reason == "so 1 bad"

    page.reload()
    wait_for(page, "Item 11 of 12")
    page.keyboard.type("d")
    expect(page.get_by_text("Refund within 30 days")).to_be_visible()
    page.keyboard.type("2\n" + "b12\n" + "\n13\n")
    expect(page.locator(".au-message")).to_contain_text("Give correct a score")
    assert labels(access, items[10]) == [("correct", 0), ("tone", 2), ("correct", 1)]
    assert labels(access, items[11]) == []

    page.keyboard.type("13\n")
    wait_for(page, "Your part is done")
    assert all(one.blind for item in items for one in human_scores(access, item.run_id))
    page.keyboard.press("Enter")
    expect(page.get_by_text("12 of 12 runs reviewed")).to_be_visible()
    expect(page.get_by_text("People would pass")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Labels as CSV").click()
    assert len(list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))) == 24


def test_draw_from_old_runs_reveal_and_type_a_continuous_score(visit, access, send):
    send(*runs(2, outcome=0.25, started_at="2009-05-01T10:00:00Z"))
    page = visit("audit")
    page.get_by_role("button", name="Draw the audit").click()
    wait_for(page, "Item 1 of 2")
    page.keyboard.type("0.75\n")
    wait_for(page, "Item 2 of 2")
    page.get_by_role("button", name="Reveal scores").click()
    expect(page.get_by_role("cell", name="0.25")).to_be_visible()
    page.keyboard.type("7\n")
    expect(page.locator(".au-message")).to_contain_text("0 to 1")
    page.keyboard.type(".5\n")
    wait_for(page, "Your part is done")
    stored = {(one.value, one.blind) for run in runs(2) for one in human_scores(access, run["id"])}
    assert stored == {(0.75, True), (0.5, False)}


def test_a_named_reviewer_labels_and_then_adjudicates(visit, access, send):
    send(*runs(1, task=MARKUP))
    audit, (item,) = draw(access, reviewers=["reviewer-1", "reviewer-2"], overlap=1)
    label(as_reviewer(access, "reviewer-1"), item, 1, note=MARKUP)
    page = visit("audit", audit=audit.key)
    page.get_by_role("button", name="I am reviewer-2").click()
    wait_for(page, "Item 1 of 1")
    page.keyboard.type("f\n")
    page.get_by_role("button", name="See the summary").click()
    expect(page.get_by_test_id("stForm")).to_contain_text(MARKUP)
    settle(page)
    page.get_by_test_id("stRadio").get_by_text("fail").click()
    page.get_by_role("button", name="Adjudicate").click()
    expect(page.get_by_role("cell", name="fail, by reviewer-2")).to_be_visible()
