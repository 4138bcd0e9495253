import csv
import io

import pytest

from core.audits.downloads import as_csv, as_html
from core.audits.labels import adjudicate
from core.audits.report import open_report, rate_in, reveal_drawn_again
from core.audits.store import close_audit, list_audits
from tests.auditing import as_reviewer, draw, human_scores, label, runs, score

MARKUP = '<img src="http://127.0.0.1:9/x"> 退款'


def rows(report):
    return list(csv.DictReader(io.StringIO(as_csv(report).decode("utf-8-sig"))))


def tables(report):
    return {table.title: table.rows for table in report.tables}


@pytest.fixture
def items(access, send):
    send(*runs(3, task=MARKUP), *(score(run["id"], 1, reason="judged fine") for run in runs(3)))
    return draw(access, reviewers=["reviewer-1", "reviewer-2"], overlap=1, strata=["judge_score"])[1]


@pytest.fixture
def second(access):
    return as_reviewer(access, "reviewer-2")


def test_nothing_is_told_of_items_that_the_viewer_has_yet_to_label(access, second, items):
    label(second, items[0], 0, note="plainly wrong")
    report = open_report(access, 1)
    everything = (as_html(access, report) + as_csv(report)).decode()
    assert not any(secret in everything for secret in ("plainly wrong", "judged fine", "score: pass", "fail"))
    [row] = rows(report)
    assert (row["rater"], row["status"], row["value"]) == ("reviewer-2", "held back", "")
    assert "in this audit" in row["held_back"]
    assert report.summary.drawn_again == []
    assert rate_in(access, report, "success") is None
    label(access, items[0], 1)
    assert all(one.blind for one in human_scores(access, items[0].run_id))


def test_the_judge_is_kept_from_a_lead_until_a_disagreement_is_settled(access, second, items):
    for item in items:
        label(access, item, 1)
        label(second, item, int(item is not items[0]))
    run_id = items[0].run_id
    report = open_report(access, 1)
    assert tables(report)["Where reviewers disagree"][0][:4] == [
        run_id,
        "success",
        "reviewer-1: pass, reviewer-2: fail",
        "not yet",
    ]
    assert {(row["judge_value"], row["stratum"]) for row in rows(report) if row["run_id"] == run_id} == {
        ("", "")
    }

    with access.write() as ctx:
        adjudicate(ctx, items[0].key, "success", 0)
    report = open_report(access, 1)
    assert human_scores(access, run_id)[-1].blind
    assert tables(report)["Where the judge disagrees"] == [[run_id, "success", "fail", "pass", "judged fine"]]
    assert rate_in(access, report, "success").passing.humans_alone.value == pytest.approx(2 / 3)


def test_a_correction_after_reading_the_summary_is_not_blind(access, second, items):
    label(access, items[0], 0)
    label(second, items[0], 0)
    open_report(access, 1)
    label(access, items[0], 1)
    assert [one.blind for one in human_scores(access, items[0].run_id)] == [True, True, False]
    assert "saw the scores of 1 run before labelling" in open_report(access, 1).detail


def test_the_files_hold_every_answer_as_text(access, second, items):
    for item, answer in zip(items, [0, None, "skip"], strict=True):
        label(access, item, answer, note=f"=1+1 {MARKUP}")
        label(second, item, 0)
    report = open_report(access, 1)
    page = as_html(access, report).decode()
    assert "<img" not in page
    assert all(words in page for words in ("&lt;img", "退款", "The true rate", "3 labels", "Skips", "seed 1"))
    own = [row for row in rows(report) if row["rater"] == "reviewer-1"]
    assert [(row["status"], row["value"]) for row in own] == [
        ("scored", "0.0"),
        ("not applicable", ""),
        ("skipped", ""),
    ]
    assert {row["note"] for row in own} == {f"'=1+1 {MARKUP}"}


def progress(access):
    with access.read() as ctx:
        return list_audits(ctx)[-1]


def test_one_reviewers_labels_are_progress_before_the_other_begins(access, items):
    label(access, items[0], 0)
    label(access, items[0], 1)
    label(access, items[1], "skip")
    report = open_report(access, 1)
    assert (report.headline, progress(access).done) == ("2 of 6 reviews done", 0)
    assert rate_in(access, report, "success").labels == 1


def test_an_audit_is_complete_only_once_its_disagreements_are_settled(access, second, items):
    for item in items:
        label(access, item, 1)
        label(second, item, int(item is items[0]))
    assert open_report(access, 1).headline == "6 of 6 reviews done, with 2 disagreements to adjudicate"
    states = []
    for item in items[1:]:
        states.append((progress(access).status, progress(access).unsettled))
        with access.write() as ctx:
            adjudicate(ctx, item.key, "success", 0)
    assert [*states, progress(access).status] == [("disputed", 2), ("disputed", 1), "complete"]


@pytest.fixture
def finished(access, second, items):
    """The CSV of an audit with notes and a ruling, before a second audit drew two of its runs again."""
    for item in items:
        label(access, item, 1, note="mine")
        label(second, item, 0, note="plainly wrong")
        with second.write() as ctx:
            adjudicate(ctx, item.key, "success", 0, reason="no refund")
    return rows(open_report(access, 1)), draw(access, size=2)[1]


def test_a_new_audit_takes_no_row_from_a_finished_one_and_stays_blind(access, finished):
    before, again = finished
    report = open_report(access, 1)
    after = rows(report)
    assert [(row["run_id"], row["rater"]) for row in after] == [
        (row["run_id"], row["rater"]) for row in before
    ]
    assert len(tables(report)["Runs"]) == 3
    for item in again:
        own = [row for row in after if row["run_id"] == item.run_id]
        assert [(row["status"], row["value"], row["note"]) for row in own] == [
            ("scored", "1.0", "mine"),
            *[("held back", "", "")] * 2,
        ]
        assert {(row["judge_value"], row["stratum"]) for row in own} == {("", "")}
        assert all("another open audit" in row["held_back"] for row in own)
    page = as_html(access, report).decode()
    assert "a blind label to 2 of these runs in audit 2" in page
    assert [page.count(secret) for secret in ("plainly wrong", "no refund", "judged fine")] == [1, 1, 1]

    for item in again:
        label(access, item, 1)
        assert human_scores(access, item.run_id)[-1].blind
    assert rows(open_report(access, 1)) == before


def test_closing_the_new_audit_brings_back_what_was_held_back(access, finished):
    with access.write() as ctx:
        close_audit(ctx, 2)
    assert rows(open_report(access, 1)) == finished[0]


def test_what_is_held_back_can_be_shown_at_the_cost_of_ones_own_blindness(access, second, finished):
    before, (item, _) = finished
    reveal_drawn_again(access, 1, open_report(access, 1).summary.drawn_again)
    assert rows(open_report(access, 1)) == before
    assert len(open_report(second, 1).summary.drawn_again) == 2
    label(access, item, 1)
    assert human_scores(access, item.run_id)[-1].blind is False
