import io
import json
import threading
import time
from datetime import timedelta

import pytest
from sqlmodel import select

from core import jobs
from core.admin.forgetting import forget
from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.intake import batches
from core.intake.imports.job import settle_held, start_import, stop_abandoned
from core.intake.imports.records import get_import, open_import, stop_import
from core.intake.ingest import import_file, receive
from core.runs.bodies import export_runs, get_row
from core.runs.formats import read_scores
from core.runs.redaction import Privacy
from core.scoring.counting import scores_of
from core.scoring.rescaling import edit_scale
from core.scoring.series import all_series, values_in
from db.columns import now
from db.tables.imports import UploadPartRow
from tests.importing import (
    chats,
    decided,
    imported,
    interrupt,
    labels,
    lines,
    report_of,
    score,
    server_stops,
    taken_back,
    work,
)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_RECORDS", 2)


def waiting_parts(access):
    with access.read() as ctx:
        return len(ctx.session.exec(select(UploadPartRow.place)).all())


def entries(access):
    with access.read() as ctx:
        rows = history.entries(ctx, history.HistoryFilter("import"))
    return [(row.actor, row.action) for row in reversed(rows)]


def counting(access):
    """The value that counts for the run r, and how many scores it has."""
    with access.read() as ctx:
        [series], key = all_series(ctx), get_row(ctx, "r").key
        return values_in(ctx, series, [key])[key], len(scores_of(ctx, ["r"]))


def test_a_job_goes_on_after_a_restart_with_a_whole_report(access, small_batches, monkeypatch):
    imported(access, {"id": "r", "task": "t"}, score(1))
    imported(access, score(0))
    [key] = start_import(access, [("f", lines(score(1), {"no": "task"}, *chats(5)))], version=" v1 ")
    interrupt(monkeypatch, 2, server_stops)
    halfway = work(access, key)
    assert (halfway.status, halfway.runs, waiting_parts(access)) == ("importing", 2, 1)
    report = work(access, key)
    assert (report.status, str(report)) == ("done", "Stored 5 runs and 1 score. Rejected 1 record.")
    assert (labels(access), waiting_parts(access), counting(access)) == ([None] + ["v1"] * 5, 0, (1, 3))
    assert entries(access)[-2:] == [("reviewer-1", "started"), ("reviewer-1", "imported")]
    with access.read() as ctx:
        assert jobs.list_jobs(ctx) == []


def test_stopping_keeps_what_was_stored_and_drops_the_file(access, small_batches, monkeypatch):
    def stop():
        with access.write() as ctx:
            stop_import(ctx, key)

    [key] = start_import(access, [("f", lines(*chats(5)))])
    interrupt(monkeypatch, 1, stop)
    report = work(access, key)
    assert (report.status, report.new_runs, len(labels(access)), waiting_parts(access)) == (
        "stopped",
        2,
        2,
        0,
    )
    assert str(imported(access, *chats(5))) == "Stored 3 runs and 0 scores. Skipped 2 duplicates."


def test_a_stopped_import_is_not_done_once_its_held_runs_are_settled(access, small_batches, monkeypatch):
    def stop():
        with access.write() as ctx:
            stop_import(ctx, key)

    imported(access, *chats(2))
    [key] = start_import(access, [("f", io.BytesIO(json.dumps(chats(5)).encode()))], version="v1")
    interrupt(monkeypatch, 1, stop)
    work(access, key)
    with access.write() as ctx:
        settle_held(ctx, key, "label")
    stop()
    assert report_of(access, key).status == "stopped"
    assert decided(access, settle_held, key, "label").status == "stopped"


def test_a_project_that_redacts_stores_no_upload(access, monkeypatch):
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    interrupt(monkeypatch, 0, (go_on := threading.Event()).wait)
    keys = start_import(access, [(name, lines({"task": f"Mail {name}@example.com"})) for name in "ab"])
    assert (waiting_parts(access), report_of(access, keys[0]).status) == (0, "importing")
    go_on.set()
    while report_of(access, keys[-1]).status == "importing":
        time.sleep(0.01)
    with access.read() as ctx:
        assert [json.loads(line)["task"] for line in export_runs(ctx)] == ["Mail [email]"] * 2


def test_a_command_that_is_interrupted_or_killed_leaves_a_stopped_import(access, small_batches):
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        imported(access, *chats(5), progress=press_ctrl_c)
    [queued] = start_import(access, [("f", lines(*chats(1)))])
    with access.write() as ctx:
        killed = open_import(ctx, "killed", 1).key
        stop_abandoned(ctx, now())
        assert get_import(ctx, killed).status == "importing"
        stop_abandoned(ctx, now() + timedelta(hours=1))
    assert [report_of(access, key).status for key in (1, queued, killed)] == [
        "stopped",
        "importing",
        "stopped",
    ]
    assert [action for _, action in entries(access)] == ["stopped", "started", "stopped"]


def test_forgetting_reaches_waiting_files_reports_and_other_labels(access):
    theirs = chats(1, user="customer-7")
    quoting = imported(access, *theirs, score("their secret"), version="v1")
    assert "their secret" in quoting.rejected[0].why
    [key] = start_import(access, [("waiting.jsonl", lines(*chats(3, user="customer-7")))])
    assert "Stopped importing waiting.jsonl" in str(forget(access, "customer-7"))
    assert (waiting_parts(access), work(access, key).status) == (0, "stopped")
    assert report_of(access, quoting.id).rejected[0].why == "[erased]"
    assert imported(access, *theirs, version="v2").duplicates == 1
    assert labels(access) == ["v1"]


def test_the_report_names_formats_outcomes_and_scores_without_a_run(access):
    report = imported(access, *chats(5), {"id": "a", "task": "t"}, score(1, "later", dimension="tone"))
    assert report.details == [
        "Format: chat messages, Vetloop runs, score table.",
        "Outcomes: 2 passed, 3 failed, 1 with no outcome.",
    ]
    assert (report.unmatched_scores, report.unmatched_run_ids) == (1, ["later"])
    assert imported(access, {"id": "later", "task": "t"}).details[1].startswith("Outcomes: none.")
    assert report_of(access, report.id).unmatched_scores == 0
    table = import_file(access, io.BytesIO(b"run_id,dimension,source,value\na,success,environment,fail"), "f")
    assert (table.formats, table.failed, table.unmatched_scores) == (["score table"], 1, 0)
    assert not imported(access, *chats(5)).changed_something


@pytest.mark.parametrize("second_label", ["v1", None])
def test_a_mended_file_doubles_nothing(access, second_label):
    assert imported(access, *chats(4), {"mesages": []}, version="v1").runs == 4
    report = imported(access, *chats(5), version=second_label)
    assert labels(access) == ["v1"] * 4 + [second_label]
    assert (report.duplicates, report.held) == ((4, 0) if second_label else (0, 4))
    assert imported(access, *chats(5), version="v1", identical="label").status == "done"
    assert labels(access) == ["v1"] * 5


def test_a_forgotten_label_is_offered_given_and_undone(access):
    imported(access, *chats(3))
    report = imported(access, *chats(3), *chats(1), version="v1")
    assert (report.runs, report.duplicates, report.can_label) == (0, 1, True)
    assert report.about_held == "3 runs are already stored with no version label"
    done = decided(access, settle_held, report.id, "label")
    assert (done.held, done.labelled, labels(access)) == (0, 3, ["v1"] * 3)
    with access.read() as ctx:
        assert len([*export_runs(ctx, "v1")]) == b"".join(export_runs(ctx)).count(b'"version":"v1"') == 3
    with pytest.raises(ConflictError, match="holds no runs back"):
        decided(access, settle_held, report.id, "separate")
    assert [imported(access, *chats(3), version=label).duplicates for label in ("v1", None)] == [3, 3]
    taken_back(access, report)
    assert labels(access) == [None] * 3


def test_runs_from_before_imports_were_recorded_are_recognised(access, send):
    send({"task": "t"})
    assert imported(access, {"task": "t"}, version="v1").held == 1


def test_two_versions_may_have_identical_runs(access):
    imported(access, *chats(2), version="v1")
    unasked = imported(access, *chats(2), version="v2")
    assert (unasked.runs, unasked.also_under) == (2, {"v1": 2})
    asked = imported(access, *chats(2), version="v3", identical="ask")
    done = decided(access, settle_held, asked.id, "separate")
    assert (asked.held, done.held, done.new_runs, done.passed, done.failed) == (2, 0, 2, 1, 1)
    assert imported(access, *chats(2), version="v3", identical="ask").duplicates == 2
    assert imported(access, *chats(2, version="v4"), identical="ask").runs == 2
    unlabelled = imported(access, *chats(2))
    with pytest.raises(InvalidError, match="no version label"):
        decided(access, settle_held, unlabelled.id, "label")
    assert imported(access, *chats(2), identical="separate").runs == 2
    assert labels(access) == [label for label in ("v1", "v2", "v3", "v4", None) for _ in range(2)]


def test_a_label_that_was_corrected_is_free_for_its_own_runs(access):
    imported(access, *chats(2), version="v1")
    imported(access, *chats(2), version="v2", identical="label")
    assert [imported(access, *chats(2), version="v1").runs for _ in range(2)] == [2, 0]
    assert labels(access) == ["v2", "v2", "v1", "v1"]


def by_request(access, *records):
    return receive(access, read_scores(json.dumps(records).encode()), 0)


@pytest.mark.parametrize("send_scores", [imported, by_request])
def test_a_score_corrected_back_counts_and_a_repeat_does_not(access, small_batches, send_scores):
    imported(access, {"id": "r", "task": "t"})
    for stored, value in enumerate([1, 0, 1, 0, 1], 1):
        reports = [send_scores(access, score(value)) for _ in range(2)]
        assert [(one.scores, one.duplicates) for one in reports] == [(1, 0), (0, 1)]
        assert counting(access) == (value, stored)


@pytest.mark.parametrize("send_scores", [imported, by_request])
@pytest.mark.parametrize("values", [(1, 0), (1, 0, 1), (1, 1, 0), (0, 1, 0, 1, 1)])
def test_a_files_last_word_counts_and_the_file_is_stored_once(access, small_batches, send_scores, values):
    imported(access, {"id": "r", "task": "t"})
    send_scores(access, *map(score, values))
    first = counting(access)
    again = send_scores(access, *map(score, values))
    assert (first[0], counting(access), again.scores, again.duplicates) == (values[-1], first, 0, len(values))


@pytest.mark.parametrize("identity", [{"id": "s1"}, {"at": "2026-01-01T00:00:00Z"}])
def test_a_score_with_an_id_or_a_time_is_never_taken_for_a_correction(access, identity):
    imported(access, {"id": "r", "task": "t"}, score(1, **identity), score(0))
    assert (imported(access, score(1, **identity)).duplicates, counting(access)) == (1, (0, 2))


def test_a_correction_counts_after_the_score_before_it_was_taken_back_and_sent_again(access):
    imported(access, {"id": "r", "task": "t"})
    reports = [imported(access, score(value)) for value in (1, 0, 1)]
    taken_back(access, reports[1])
    assert [imported(access, score(value)).scores for value in (0, 1)] == [1, 1]
    assert counting(access)[0] == 1


@pytest.mark.parametrize("send_scores", [imported, by_request])
def test_an_old_score_that_is_off_the_scale_by_now_stays_a_duplicate(access, send_scores):
    imported(access, {"id": "r", "task": "t"})
    old, new = (score(value, dimension="tone", source="human") for value in (7, 3))
    send_scores(access, old, new)
    with access.write() as ctx:
        edit_scale(ctx, "tone", low=1, high=5, whole=True, pass_mark=4)
    assert (send_scores(access, old).duplicates, counting(access)) == (1, (3, 2))


def test_a_score_is_stored_once_beside_one_from_a_clock_that_is_ahead(access):
    imported(access, {"id": "r", "task": "t"}, score(0, at=(now() + timedelta(minutes=1)).isoformat()))
    report = imported(access, {"id": "r", "task": "t"}, score(1))
    assert (report.scores, report.duplicates, counting(access)[1]) == (1, 1, 2)
