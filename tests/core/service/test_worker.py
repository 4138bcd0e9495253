import json
import threading
from collections import Counter
from contextlib import closing

import pytest
from dbos import DBOS
from sqlalchemy import MetaData, NullPool, create_engine

from benchmarks.server import Server
from core import jobs
from core.service.durable import Durable
from core.service.worker import Worker, follow
from tests.endpoint import HANG, says
from tests.judged import judge_scores, runs, set_up, start, verdict


def dbos_rows(workspace):
    with create_engine(workspace.database.jobs_url, poolclass=NullPool).connect() as connection:
        (found := MetaData()).reflect(connection, schema="dbos" if workspace.settings.database_url else None)
        return {table.name: connection.execute(table.select()).all() for table in found.tables.values()}


@pytest.mark.only_on("sqlite")  # test_several_processes.py kills a worker on PostgreSQL.
def test_after_kill_9_a_job_goes_on_without_paying_again(workspace, access, endpoint, send, vetloop):
    reached = threading.Event()
    set_up(access, endpoint, parallel_calls=1)
    endpoint.script += [
        verdict(reason="PRIVATE"),
        says("PRIVATE"),
        verdict(),
        lambda _: reached.set() or HANG,
    ]
    send(*runs(6))
    key = start(access)
    with closing(Server(workspace.home)) as server:
        assert reached.wait(90)
        server.kill()

    # With no server, the command takes over the killed job, and then retries the one failure in its own.
    finished = vetloop("judge", "--json")
    assert (finished.returncode, json.loads(finished.stdout)["status"]) == (0, "done")
    assert finished.stderr.startswith("4 runs to score with support-v1-")
    with access.read() as ctx:
        job = jobs.get_job(ctx, key)
    assert (job.status, job.done, job.failed) == ("done", 6, 0)
    asked = Counter(request.text for request in endpoint.requests)
    assert list(asked.values()) == [1, 2, 1, 2, 1, 1]
    assert len(judge_scores(access, *(f"r{n}" for n in range(6)))) == 6 * 3
    kept = dbos_rows(workspace)
    [workflow] = [row for row in kept["workflow_status"] if row.workflow_uuid == job.workflow_id]
    assert (workflow.recovery_attempts, workflow.serialization) == (2, "portable_json")
    assert "PRIVATE" not in str(kept)
    assert "Task number" not in str(kept)


@pytest.mark.only_on("sqlite")
def test_the_command_leaves_the_work_to_a_process_that_holds_the_jobs(
    workspace, access, endpoint, send, vetloop
):
    set_up(access, endpoint)
    endpoint.script.append(says("?"))
    send(*runs(3))
    with closing(Worker(workspace, interval_s=0.1)):
        finished = vetloop("judge")
    assert finished.returncode == 1
    assert "2 of 3 scored, 1 failed" in finished.stdout
    assert len(endpoint.requests) == 3


def test_a_job_outlives_an_orderly_shutdown(workspace, access, endpoint, send):
    reached = threading.Event()
    set_up(access, endpoint, parallel_calls=1)
    endpoint.script.append(lambda _: reached.set() or threading.Event().wait(0.5) or verdict())
    send(*runs(4))
    key = start(access)
    with closing(Worker(workspace, interval_s=0.1)):
        assert reached.wait(60)
    assert len(endpoint.requests) == 1
    *_, job = follow(access, key)
    assert (job.status, job.done, len(endpoint.requests)) == ("done", 4, 4)


def test_periodic_work_is_on_the_schedule(workspace, access, send, monkeypatch):
    send(*runs(1))
    projects = []
    monkeypatch.setattr("core.service.durable.PERIODIC", [lambda ctx, _: projects.append(ctx.access.project)])
    with closing(Durable(workspace, "worker-1")) as durable:
        durable.launch()
        DBOS.trigger_schedule("periodic").get_result(polling_interval_sec=0.1)
    assert set(projects) == {"default"}
