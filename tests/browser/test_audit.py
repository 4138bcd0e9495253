import csv
import io

from playwright.sync_api import expect

from benchmarks.browser import settle
from core.audits.labels import adjudicate
from core.audits.store import close_audit, items_of, list_audits
from tests.auditing import add_rubric, as_reviewer, draw, human_scores, label, runs, score
from tests.browser.acting import MARKUP, fill, press, press_twice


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
    press_twice(page, "Draw the audit")
    wait_for(page, "Item 1 of 2")
    with access.read() as ctx:
        assert len(list_audits(ctx)) == 1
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


def test_a_named_reviewer_labels_and_then_adjudicates_beside_a_colleague(visit, access, send):
    send(*runs(1, task=MARKUP))
    page = visit("audit")
    fill(page, "Reviewers", " reviewer-1，reviewer-2 ")
    fill(page, "Overlap (%)", "100")
    press(page, "Draw the audit")
    with access.read() as ctx:
        [item] = items_of(ctx, list_audits(ctx)[0].audit)
    first = as_reviewer(access, "reviewer-1")
    label(first, item, 1, note=MARKUP)
    page.get_by_role("button", name="I am reviewer-2").click()
    wait_for(page, "Item 1 of 1")
    page.keyboard.type("f\n")
    page.get_by_role("button", name="See the summary").click()
    expect(page.locator(".st-key-audit_ruling")).to_contain_text(MARKUP)
    settle(page)
    page.get_by_test_id("stRadio").get_by_text("fail").click()
    fill(page, "Why", "No refund")
    with first.write() as ctx:
        adjudicate(ctx, item.key, "success", 1, reason="Looks fine")
    press(page, "Adjudicate")
    expect(page.get_by_text("reviewer-1 changed this while you had it open")).to_be_visible()
    press_twice(page, "Replace theirs with mine")
    expect(page.get_by_role("cell", name="fail, by reviewer-2")).to_be_visible()
    rulings = [one.reason for one in human_scores(access, item.run_id) if one.adjudication]
    assert rulings == ["Looks fine", "No refund"]


def test_two_people_get_different_items_and_one_that_was_left_comes_back(visit, colleague, access, send):
    send(*runs(3))
    audit, items = draw(access)
    mine, theirs = visit("audit", audit=audit.key), colleague("audit", audit=audit.key)
    for page, item in [(mine, items[0]), (theirs, items[1])]:
        expect(page.locator(".au-run")).to_contain_text(item.run_id)
    wait_for(theirs, "Item 1 of 2")
    theirs.keyboard.type("1\n1\n")
    wait_for(theirs, "No item is free")
    press(theirs, "Take one over")
    wait_for(theirs, "Item 1 of 3")
    mine.keyboard.type("0\n")
    wait_for(mine, "Your part is done")
    assert [labels(access, item) for item in items] == [[("success", value)] for value in (0, 1, 1)]
    with access.write() as ctx:
        close_audit(ctx, audit.key)
    theirs.keyboard.type("1\n")
    expect(theirs.get_by_text("Your last answer was not saved")).to_be_visible()


def test_on_a_phone_the_form_is_in_sight_and_shows_what_is_saved(visit, page, access, send):
    send(*runs(2, output="A long answer.\n" * 150))
    audit, items = draw(access)
    page.set_viewport_size({"width": 390, "height": 844})
    visit("audit", audit=audit.key)
    wait_for(page, "Item 1 of 2")
    expect(page.locator(".au-form")).to_be_in_viewport(ratio=1)
    assert page.locator(".tj-card > div").last.evaluate("box => box.scrollHeight === box.clientHeight")

    page.keyboard.type("1\nb0")
    state = page.locator(".au-state")
    expect(state).to_have_text("Your change is not saved yet. The saved answer is success 1.")
    page.reload()
    expect(state).to_contain_text("not saved yet")
    page.keyboard.press("ArrowRight")
    wait_for(page, "Item 2 of 2")
    assert labels(access, items[0]) == [("success", 1), ("success", 0)]
    page.keyboard.type("b1")
    page.keyboard.press("Escape")
    expect(state).to_contain_text("This is what is saved")
    expect(page.locator('.au-level[aria-pressed="true"]')).to_contain_text("Fail")
