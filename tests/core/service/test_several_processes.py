"""Servers and workers that share PostgreSQL and no folder, as on several machines."""

import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from benchmarks.server import Server
from core import jobs
from core.base import history
from core.service.worker import Worker
from tests.endpoint import HANG
from tests.experiences import ORDERS, ORDERS_TASK
from tests.judged import judge_scores, runs, set_up, start, verdict

pytestmark = pytest.mark.only_on("postgresql")

# The real command, with periodic work that comes every second and leaves a trace.
WORKER = """
from core.base import history
from core.service import durable
from vetloop.main import main
durable._EVERY_FIVE_MINUTES = "* * * * * *"
durable.PERIODIC[:] = [lambda ctx, _: history.record(ctx, "tick", durable.DBOS.workflow_id, "ticked", "")]
main()
"""


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def ended(access, key):
    with access.read() as ctx:
        job = jobs.get_job(ctx, key)
    return None if job.status in jobs.ACTIVE else job


def ticks(access):
    with access.read() as ctx:
        return Counter(
            row.subject_id for row in history.entries(ctx, history.HistoryFilter("tick"), limit=999)
        )


@pytest.fixture
def start_worker(workspace, tmp_path, monkeypatch):
    with ExitStack() as running:

        def start_one(name):
            monkeypatch.setenv("VETLOOP_HOME", str(tmp_path / name))
            process = running.enter_context(subprocess.Popen([sys.executable, "-c", WORKER, "worker"]))
            running.callback(process.kill)
            return process

        yield start_one


def test_a_killed_workers_job_is_taken_over_and_periodic_work_is_done_once(
    workspace, access, endpoint, send, start_worker
):
    reached = threading.Event()
    set_up(access, endpoint, parallel_calls=1)
    endpoint.script += [verdict(), verdict(), lambda _: reached.set() or HANG]
    send(*runs(5))
    key, first = start(access), start_worker("first")
    assert reached.wait(120)
    second = start_worker("second")
    eventually(lambda: len(workspace.database.workers()) == 2)
    before = len(ticks(access))
    eventually(lambda: len(ticks(access)) > before + 5)
    # The second has left the job of a living worker alone.
    assert len(endpoint.requests) == 3
    assert set(ticks(access).values()) == {1}

    first.kill()
    job = eventually(lambda: ended(access, key))
    assert (job.status, job.done) == ("done", 5)
    assert list(Counter(request.text for request in endpoint.requests).values()) == [1, 1, 2, 1, 1]
    assert len(judge_scores(access, *(f"r{n}" for n in range(5)))) == 5 * 3
    second.terminate()
    assert second.wait(60) == 0


def test_a_worker_outlives_the_loss_of_its_connections(workspace, access, endpoint, send, postgres):
    set_up(access, endpoint)
    send(*runs(1))
    with closing(Worker(workspace, interval_s=0.1)):
        key = start(access)
        eventually(lambda: ended(access, key))
        workers, name = workspace.database.workers(), workspace.database.engine.url.database
        ours = f"datname = '{name}' AND application_name = 'vetloop'"
        postgres.run(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}")
        eventually(lambda: workspace.database.workers() - workers)
        send({"id": "later", "task": "t"})
        key = start(access)
        assert eventually(lambda: ended(access, key)).done == 1


def test_a_retirement_reaches_every_server_by_its_next_call(home, tmp_path):
    with ExitStack() as running:
        servers = [running.enter_context(closing(Server(tmp_path / name))) for name in "ab"]
        clients = [running.enter_context(server.client()) for server in servers]

        def served():
            replies = [client.post("/guidance", json={"task": ORDERS_TASK}).json() for client in clients]
            return [[one["id"] for one in reply["experiences"]] for reply in replies]

        for releasing, retiring in (clients, clients[::-1]):
            name = releasing.post("/experiences", json=ORDERS | {"issue": str(releasing.base_url)}).json()[
                "id"
            ]
            approval = {"reason": "It helps", "release": True}
            releasing.post(f"/experiences/{name}/approve", json=approval).raise_for_status()
            eventually(lambda name=name: served() == [[name], [name]])  # The embedder may still be loading.
            retiring.post(f"/experiences/{name}/retire", json={"reason": "It harms"}).raise_for_status()
            assert served() == [[], []]
