import json
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.audits import store
from core.audits.blindness import note_shown, reveal
from core.audits.estimate import true_rate
from core.audits.labels import Submission, adjudicate, submit
from core.audits.queue import next_waiting, queue_of, sheet_of
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.runs.bodies import get_row
from core.runs.redaction import Privacy
from core.scoring.scores import export_scores
from core.scoring.series import all_series, values_in
from tests.auditing import add_rubric, as_reviewer, draw, hidden, human_scores, label, runs, score

BOTH = ["reviewer-1", "reviewer-2"]


def observed(access, run_id):
    with access.read() as ctx:
        key = get_row(ctx, run_id).key
        people = [series for series in all_series(ctx, "success") if series.source == "human"]
        return values_in(ctx, people[0], [key]).get(key) if people else None


@pytest.fixture
def items(access, send):
    send(*runs(3))
    return draw(access)[1]


def test_a_submission_sent_twice_is_stored_once_even_after_its_correction(access, items):
    label(access, items[0], 1, id="first")
    label(access, items[0], 0, id="second")
    label(access, items[0], 1, id="first")
    stored = human_scores(access, items[0].run_id)
    assert [(one.value, one.channel, one.blind) for one in stored] == [(1, "audit", True), (0, "audit", True)]
    assert observed(access, items[0].run_id) == 0


def test_skips_and_not_applicable_are_progress_and_never_scores(access, items):
    label(access, items[0], "skip")
    label(access, items[1], None)
    assert human_scores(access, items[0].run_id) == human_scores(access, items[1].run_id) == []
    with access.read() as ctx:
        assert [(one.done, one.items) for one in store.open_audits(ctx)] == [(2, 3)]
    label(access, items[2], 1)
    with access.read() as ctx:
        assert store.open_audits(ctx) == []


@pytest.mark.parametrize("seen", [False, True])
@pytest.mark.parametrize("correction", ["skip", None])
def test_a_label_that_is_taken_back_stops_counting_everywhere(access, items, correction, seen):
    label(access, items[0], 0)
    label(access, items[1], 1)
    note_shown(access, [items[0].run_id] * seen)
    label(access, items[0], correction)
    assert observed(access, items[0].run_id) is None
    assert len(human_scores(access, items[0].run_id)) == 2
    with access.read() as ctx:
        assert true_rate(ctx).labels == 1
        assert [json.loads(line)["run_id"] for line in export_scores(ctx)] == [items[1].run_id]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(BOTH), st.sampled_from([0, 1, None, "skip"])), max_size=6))
def test_what_counts_is_the_median_of_each_reviewers_last_word(access, send, numbers, answers):
    day = datetime(2000 + next(numbers), 1, 1, tzinfo=UTC)
    send({"id": str(day.year), "task": "t", "started_at": day})
    _, (item,) = draw(access, since=day)
    for name, answer in answers:
        label(as_reviewer(access, name), item, answer)
    standing = [answer for answer in dict(answers).values() if answer in (0, 1)]
    assert observed(access, item.run_id) == (sum(standing) / len(standing) if standing else None)


@pytest.fixture
def numbers():
    return count()


@pytest.mark.parametrize(
    ("values", "why"),
    [
        ({}, "Score success too"),
        ({"success": 2}, "off the scale"),
        ({"success": float("nan")}, "off the scale"),
        ({"tone": 1}, "does not ask"),
    ],
)
def test_a_bad_submission_stores_nothing(access, items, values, why):
    with pytest.raises(InvalidError, match=why):
        label(access, items[0], values)
    assert len(hidden(access, items)) == 3


def test_another_project_cannot_label_an_item(items, workspace):
    with pytest.raises(NotFoundError):
        label(workspace.access("other", "reviewer-1"), items[0], 1)


def test_a_continuous_scale_takes_any_value_on_it(access, send):
    send(*runs(1, outcome=0.4))
    label(access, draw(access)[1][0], 0.85)
    assert observed(access, "r-000") == 0.85


def test_a_note_is_redacted(access, items):
    with access.write() as ctx:
        Privacy.change(ctx, rules=[{"name": "order", "pattern": r"ORD-\d+"}])
        submit(ctx, items[0].key, Submission({"success": 1}, note="See ORD-123"))
        answer = queue_of(ctx, store.get_audit(ctx, 1))[0].answer
    (stored,) = human_scores(access, items[0].run_id)
    assert stored.reason == answer.note
    assert "ORD-123" not in answer.note


def test_scores_stay_hidden_from_each_reviewer_until_they_answer(access, send, workspace):
    send(*runs(1))
    _, items = draw(access, reviewers=BOTH, overlap=1)
    second, lead = as_reviewer(access, "reviewer-2"), as_reviewer(access, "lead")
    assert hidden(workspace.access("other", "lead"), items) == set()
    label(access, items[0], 1)
    assert [bool(hidden(who, items)) for who in (access, second, lead)] == [False, True, True]
    with second.read() as ctx:
        audit = store.get_audit(ctx, 1)
        assert sheet_of(ctx, audit, queue_of(ctx, audit)[0]).values == {}
    label(second, items[0], 1)
    assert hidden(lead, items) == set()


def test_revealing_marks_only_that_reviewers_label(access, items):
    with access.write() as ctx:
        reveal(ctx, items[0].run_id)
        reveal(ctx, items[0].run_id)
    assert hidden(access, items) == {items[1].run_id, items[2].run_id}
    label(access, items[0], 1)
    label(as_reviewer(access, "reviewer-2"), items[0], 1)
    assert [one.blind for one in human_scores(access, items[0].run_id)] == [False, True]


def test_only_what_changes_after_the_scores_were_seen_is_not_blind(access, send):
    send(*runs(1))
    add_rubric(access)
    _, (item,) = draw(access)
    note_shown(access, [item.run_id])  # Still hidden, so nothing was seen.
    label(access, item, {"correct": 1, "tone": 3})
    note_shown(access, [item.run_id])
    label(access, item, {"correct": 1, "tone": 1})
    stored = [(one.dimension, one.value, one.blind) for one in human_scores(access, item.run_id)]
    assert stored == [("correct", 1, True), ("tone", 3, True), ("tone", 1, False)]


def test_a_queue_holds_ones_own_items_and_those_one_stands_in_for(access, send):
    send(*runs(6))
    audit, items = draw(access, reviewers=BOTH)
    label(access, items[2], 1)
    with access.read() as ctx:
        queue = queue_of(ctx, audit)
        assert [(one.item.position, one.state) for one in queue] == [
            (0, "waiting"),
            (2, "labelled"),
            (4, "waiting"),
        ]
        assert [next_waiting(queue, after).item.position for after in (-1, 0, 4)] == [0, 4, 0]
    with as_reviewer(access, "lead").read() as ctx:
        assert queue_of(ctx, audit) == []
        assert [one.item.position for one in queue_of(ctx, audit, standing_in_for="reviewer-2")] == [1, 3, 5]


def test_an_adjudication_counts_in_place_of_the_labels(access, send):
    send(*runs(1), score("r-000", 1))
    _, (item,) = draw(access, reviewers=BOTH, overlap=1)
    lead = as_reviewer(access, "lead")
    label(access, item, 1)
    with lead.write() as ctx, pytest.raises(ConflictError, match="still waits"):
        adjudicate(ctx, item.key, "success", 0)
    label(as_reviewer(access, "reviewer-2"), item, 0)
    with lead.write() as ctx:
        adjudicate(ctx, item.key, "success", 0, reason="The refund was never made")
    assert observed(access, item.run_id) == 0
    assert [one.adjudication for one in human_scores(access, item.run_id)] == [False, False, True]


def test_a_closed_audit_hides_nothing_and_takes_no_labels(access, items):
    with access.write() as ctx:
        store.close_audit(ctx, 1)
        assert store.open_audits(ctx) == []
    assert hidden(access, items) == set()
    with pytest.raises(ConflictError, match="closed"):
        label(access, items[0], 1)
