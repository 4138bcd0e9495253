import threading
from datetime import timedelta
from unittest.mock import patch

import pytest

from core import jobs
from core.audits.store import open_audits
from core.audits.weekly import WeeklyAudit
from core.base.errors import ConflictError, NotFoundError
from core.jobs import runner
from core.judging.share import position, set_share
from core.llm.budget import Budget, Spent
from core.service.durable import run_periodic
from db.columns import now
from tests.endpoint import fails, says
from tests.judged import finish, judge, judge_scores, runs, set_up, start, verdict


def test_a_wrong_key_stops_the_job_and_a_retry_finishes_it(access, endpoint, send):
    set_up(access, endpoint, parallel_calls=1)
    endpoint.script += [verdict(), says("?"), fails(401)]
    send(*runs(5))
    job = judge(access)
    assert (job.status, job.error_kind, job.done, job.failed) == ("stopped", "wrong key", 1, 1)
    with access.write() as ctx:
        assert [failed.key for failed in jobs.failed_jobs(ctx)] == [job.key]
        jobs.retry(ctx, job.key)
    job = finish(access, job.key)
    assert (job.status, job.done, job.failed, len(endpoint.requests)) == ("done", 5, 0, 7)
    with access.write() as ctx:
        assert jobs.failed_jobs(ctx) == []
        with pytest.raises(ConflictError):
            jobs.retry(ctx, job.key)


def test_a_spent_budget_stops_the_job_until_the_next_day(workspace, access, endpoint, send):
    set_up(access, endpoint)
    with access.write() as ctx:
        Budget.change(ctx, daily_calls=3)
    send(*runs(8))
    job = judge(access)
    assert (job.error_kind, job.done, job.failed, len(endpoint.requests)) == ("budget spent", 3, 0, 3)
    for at, status in ((job.changed_at, "stopped"), (now() + timedelta(days=1), "queued")):
        run_periodic(workspace, at)
        with access.read() as ctx:
            assert jobs.get_job(ctx, job.key).status == status


def test_an_endpoint_that_always_fails_does_not_eat_the_budget(access, endpoint, send):
    set_up(access, endpoint, parallel_calls=1)
    endpoint.default = fails(400)
    send(*runs(30))
    assert (judge(access).status, len(endpoint.requests)) == ("stopped", 20)


def test_cancelling_keeps_what_was_paid_for(workspace, access, endpoint, send):
    def cancel_meanwhile(_):
        with access.write() as ctx:
            jobs.cancel(ctx, key)
        return verdict()

    set_up(access, endpoint, parallel_calls=1)
    endpoint.script += [verdict(), cancel_meanwhile]
    send(*runs(5))
    key = start(access)
    with pytest.raises(NotFoundError), workspace.access("other", "reviewer-1").write() as ctx:
        jobs.cancel(ctx, key)
    job = finish(access, key)
    assert (job.status, job.done, len(endpoint.requests)) == ("cancelled", 2, 2)


def test_another_kind_of_job_gets_progress_and_errors(access, send):
    def work(_access, arguments, keys):
        if arguments["bad"] in keys:
            raise KeyError("text of a run")

    send(*runs(7))
    kind = jobs.JobKind("backfill", work, runs_at_once=3)
    with access.write() as ctx:
        key = jobs.submit(ctx, kind, "Backfill", range(1, 8), {"bad": 5}).key
    job = finish(access, key, kind)
    with access.read() as ctx:
        [failure] = jobs.failures(ctx, key)
    assert (job.done, job.failed, failure.run_id, failure.more_runs) == (4, 3, "r3", 2)
    assert "KeyError" in failure.message
    assert "text of a run" not in failure.message


def test_a_share_of_new_runs_is_scored_once_they_settle(workspace, access, endpoint, send):
    def scored_after(minutes):
        run_periodic(workspace, now() + timedelta(minutes=minutes))
        with access.read() as ctx:
            queued = [job.key for job in jobs.list_jobs(ctx) if job.status == "queued"]
        for key in queued:
            finish(access, key)
        return {score.run_id for score in judge_scores(access, *(run["id"] for run in made))}

    set_up(access, endpoint)
    made = runs(40, steps=[{"id": "1", "name": "first"}])
    early, old, trial, growing, *rest = [run for run in made if position(run["id"], "judge share") < 0.3]
    old["started_at"], trial["origin"] = "2020-01-01T00:00:00Z", "trial"
    send(early)
    with access.write() as ctx:
        set_share(ctx, 0.3)
    send(*made)
    assert scored_after(0) == set()
    send(growing | {"steps": [*growing["steps"], {"id": "2", "output": "a late step"}]})
    assert scored_after(5) == {run["id"] for run in rest} != set()
    assert scored_after(10) == {run["id"] for run in [growing, *rest]}
    assert "a late step" in endpoint.requests[-1].text


def test_the_weekly_audit_is_drawn_once(workspace, access, send):
    send(*runs(5))
    with access.write() as ctx:
        WeeklyAudit.change(ctx, enabled=True)
    for _ in range(2):
        run_periodic(workspace, now() + timedelta(weeks=1))
    with access.read() as ctx:
        assert len(open_audits(ctx)) == 1


def test_a_job_stops_only_once_its_counts_are_final(access, send):
    failed, seen = threading.Event(), []

    def work(_access, _arguments, keys):
        if keys == [1]:
            started.wait()
            raise ConflictError("Stop")
        started.set()
        failed.wait()
        with access.read() as ctx:
            seen.append(jobs.get_job(ctx, job.key).status)

    def finish_and_tell(*arguments):
        try:
            return real_finish(*arguments)
        finally:
            failed.set()

    started, kind, real_finish = threading.Event(), jobs.JobKind("test", work), runner._finish
    with access.write() as ctx:
        job = jobs.submit(ctx, kind, "Two at once", [1, 2])
    with patch.object(runner, "_finish", finish_and_tell):
        runner.advance(access, kind, job.key, job.workflow_id, threading.Event())
    with access.read() as ctx:
        job = jobs.get_job(ctx, job.key)
    assert (seen, job.status, job.done) == (["running"], "stopped", 1)


def test_a_job_is_no_longer_undone_once_another_has_scored_its_runs(access, endpoint, send):
    set_up(access, endpoint, parallel_calls=1)
    endpoint.script += [verdict(), says("?"), fails(401)]
    send(*runs(5))
    stopped = judge(access)
    assert judge(access).done == 4
    with access.read() as ctx:
        job = jobs.get_job(ctx, stopped.key)
        assert (job.status, job.done, job.failed, job.error, jobs.failed_jobs(ctx)) == ("done", 5, 0, "", [])


def test_a_budget_of_no_dollars_is_spent_by_any_cost():
    assert [Spent(100, usd, Budget(daily_usd=0)).share for usd in (0.01, 0)] == [1, 0.05]
