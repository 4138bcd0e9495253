import json
import threading
from datetime import timedelta

import pytest

from core import jobs
from core.jobs.runner import advance
from core.mining.job import MINING, PAIRING, check_library, mine_on_schedule
from core.mining.learning import learn
from core.mining.library.pairs import open_pairs
from core.mining.settings import Mining
from core.monitoring.agenda import agenda
from db.columns import now
from tests.mining import PAID_ONLY, WHEN, order_run, reflecting


def work_off(access, kind):
    with access.read() as ctx:
        [job] = [one for one in jobs.list_jobs(ctx) if one.status == "queued"]
    while advance(access, kind, job.key, job.workflow_id, threading.Event()):
        pass


def test_a_pass_is_started_read_and_corrected_over_http(access, client, send, endpoint):
    assert client.post("/learn").json() == {"job": None}
    endpoint.connect(access).default = reflecting(assumption=PAID_ONLY, result="The answer is 4.")
    send(*(order_run(n, started_at=now() - timedelta(days=8 * (n == 0))) for n in range(9)))
    send(order_run(9, error="Connection refused"))
    assert client.post("/learn").json() == client.post("/learn").json()
    work_off(access, MINING)

    listed = client.get("/failures").json()
    group, broken = listed["groups"]
    assert (listed["job"]["status"], broken["fault"]) == ("done", "tool")
    assert (group["runs"], group["weeks"][-2:], group["trend"]) == (9, [1, 8], "unclear")
    send({"task": "The project is two weeks old", "started_at": now() - timedelta(days=14)})
    assert client.get("/failures").json()["groups"][0]["trend"] == "rising"
    detail = client.get(f"/failures/{group['id']}").json()
    assert (len(detail["members"]), [one["fate"] for one in detail["findings"]]) == (
        9,
        ["proposed", "dropped"],
    )
    with access.read() as ctx:
        headlines = {item.headline for item in agenda(ctx)}
    assert {"1 tool or source to fix", "1 cause of failure to confirm"} <= headlines

    cause = f"/failures/{group['id']}/cause"
    assert client.post(cause, json={"cause": "Its own words."}).json()["cause_status"] == "corrected"
    assert client.post(cause, json={"cause": "Other", "fault": "weather"}).status_code == 400
    assert client.get(f"/failures/{group['id']}", headers={"X-Vetloop-Project": "other"}).status_code == 404
    assert client.get(f"/failures/{10**30}").status_code == 404
    [dropped] = client.get("/dropped").json()
    assert [client.post(f"/dropped/{dropped['id']}/propose").status_code for _ in range(2)] == [200, 409]


def test_the_schedule_is_off_until_it_is_set(access, send):
    send(order_run(0))
    with access.write() as ctx:
        mine_on_schedule(ctx, now())
        assert jobs.list_jobs(ctx) == []
        Mining.change(ctx, every_hours=24)
        mine_on_schedule(ctx, now())
    work_off(access, MINING)
    with access.write() as ctx:
        for hours, count in ((23, 1), (25, 2)):
            mine_on_schedule(ctx, now() + timedelta(hours=hours))
            assert len(jobs.list_jobs(ctx)) == count


def test_what_people_write_is_compared_without_a_pass(access, client, send):
    send(order_run(0))
    for verb in ("Include", "Exclude"):
        client.post("/experiences", json={"advice": f"{verb} cancelled orders.", "trigger_condition": WHEN})
    with access.write() as ctx:
        check_library(ctx, now())
        check_library(ctx, now())
    work_off(access, PAIRING)
    [pair] = client.get("/pairs").json()
    assert client.post(f"/pairs/{pair['id']}/settle", json={"keep": "second", "reason": "Policy"}).is_success
    with access.read() as ctx:
        assert open_pairs(ctx) == []


@pytest.mark.only_on("sqlite")
def test_the_command_reports_a_pass_and_a_missing_model(access, send, endpoint, vetloop):
    send(order_run(0), order_run(1))
    waiting = vetloop("learn")
    assert (waiting.returncode, "No model is set up" in waiting.stderr) == (1, True)
    endpoint.connect(access).default = reflecting(assumption=PAID_ONLY)
    report = json.loads(vetloop("learn", "--json").stdout)
    assert (len(report["proposed"]), report["groups"][0]["runs"], report["errors"]) == (1, 2, [])
    assert (learn(access).proposed, len(endpoint.requests)) == ([], 1)
