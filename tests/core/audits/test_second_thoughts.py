"""What is blind, what completes an item, and when a ruling counts."""

import io

import pytest

from core.audits.estimate import true_rate
from core.audits.labels import adjudicate
from core.audits.report import open_report
from core.audits.store import progress_of
from core.base.errors import ConflictError
from core.intake.ingest import import_file
from tests.auditing import as_reviewer, draw, human_scores, label, runs


@pytest.fixture
def shared(access, send):
    """Two reviewers, and the one item that both are to label."""
    send(*runs(1))
    audit, [item] = draw(access, reviewers=["one", "two"], overlap=1)
    return as_reviewer(access, "one"), as_reviewer(access, "two"), audit, item


def rate(access):
    with access.read() as ctx:
        return true_rate(ctx).mean.humans_alone.value


def test_a_label_changed_after_reading_a_colleagues_is_not_blind_and_the_dispute_stays(access, shared):
    one, two, audit, item = shared
    label(one, item, 1)
    label(two, item, 0)
    open_report(two, audit.key)
    label(two, item, 1)
    assert [score.blind for score in human_scores(access, item.run_id)] == [True, True, False]
    [(_, finding)] = open_report(access, audit.key).summary.disputes
    assert (finding.unsettled, finding.said) == (True, "one: pass, two: fail (later pass, not blind)")
    with access.write() as ctx:
        adjudicate(ctx, item.key, "success", 0)
    assert (human_scores(access, item.run_id)[-1].blind, rate(access)) == (True, 0)


def test_reading_only_ones_own_label_leaves_a_correction_blind(access, shared):
    one, _, audit, item = shared
    label(one, item, 1)
    open_report(one, audit.key)
    label(one, item, 0)
    assert [score.blind for score in human_scores(access, item.run_id)] == [True, True]


def test_a_ruling_that_the_summary_asks_for_counts(access, shared):
    one, two, audit, item = shared
    label(one, item, 1)
    label(two, item, 1)
    open_report(two, audit.key)
    label(two, item, 0)
    assert (open_report(access, audit.key).summary.disputes[0][1].unsettled, rate(access)) == (True, 1)
    with access.write() as ctx:
        adjudicate(ctx, item.key, "success", 0)
    assert rate(access) == 0


@pytest.mark.parametrize(("dimension", "done"), [("tone", 0), ("Success", 1)])
def test_only_labels_that_the_audit_asks_for_complete_it(access, send, dimension, done):
    send(*runs(1))
    audit, _ = draw(access)
    sheet = io.BytesIO(f"run_id,dimension,source,rater,value\nr-000,{dimension},human,one,1".encode())
    report = import_file(access, sheet, "labels.csv", audit=audit.key)
    with access.read() as ctx:
        assert (report.scores, progress_of(ctx, audit).done, len(report.warnings)) == (1, done, 1 - done)


def test_a_corrected_note_becomes_the_reason_and_the_label_counts_as_it_did(access, send):
    send(*runs(1))
    audit, [item] = draw(access)
    label(access, item, 1, note="frist")
    open_report(access, audit.key)
    for note in (" first ", "first", ""):
        label(access, item, 1, note=note)
    stored = human_scores(access, item.run_id)
    assert [one.reason for one in stored] == ["frist", "first", None]
    assert {(one.value, one.blind, one.at) for one in stored} == {(1, True, stored[0].at)}
    assert open_report(access, audit.key).summary.findings[0][1].labels[0].reason is None


def test_a_new_note_does_not_make_a_swayed_label_blind(access, send):
    send(*runs(1))
    audit, [item] = draw(access)
    label(access, item, 1)
    open_report(access, audit.key)
    label(access, item, 0)
    label(access, item, 0, note="The judge is right")
    assert ([one.blind for one in human_scores(access, item.run_id)], rate(access)) == (
        [True, False, False],
        1,
    )


def test_an_answer_from_another_tab_is_not_replaced_unseen(access, shared):
    one, _, _, item = shared
    label(one, item, 1, replaces=0)
    with pytest.raises(ConflictError, match="another tab"):
        label(one, item, 0, replaces=0)
    assert [score.value for score in human_scores(access, item.run_id)] == [1]


def test_a_ruling_on_what_has_changed_since_is_refused(access, shared):
    one, two, audit, item = shared
    label(one, item, 1)
    label(two, item, 0)
    shown = open_report(access, audit.key).summary.disputes[0][1].stamp
    with one.write() as ctx:
        adjudicate(ctx, item.key, "success", 1, shown=shown)
    with two.write() as ctx, pytest.raises(ConflictError, match="one adjudicated this as pass"):
        adjudicate(ctx, item.key, "success", 0, shown=shown)
    assert rate(access) == 1
