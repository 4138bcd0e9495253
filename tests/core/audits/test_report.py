import csv
import io

import pytest

from core.audits.downloads import as_csv, as_html
from core.audits.labels import adjudicate
from core.audits.report import open_report, rate_in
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
    assert not any(
        secret in everything for secret in ("plainly wrong", "judged fine", items[0].run_id, "score: pass")
    )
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
    assert "seen before labelling on 1 run" in open_report(access, 1).detail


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
