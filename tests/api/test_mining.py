import json
import threading
from contextlib import closing
from datetime import timedelta

import pytest

from core import jobs
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.jobs.runner import advance
from core.mining.job import MINING, PAIRING, check_library, mine_on_schedule
from core.mining.learning import learn
from core.mining.library.pairs import open_pairs
from core.mining.settings import Mining
from core.monitoring.agenda import agenda
from db.columns import now
from tests.mining import MISCOUNT, PAID_ONLY, WHEN, mining_model, order_run
from vetloop_sdk import Vetloop
from vetloop_sdk.learning import run_set


def work_off(access, kind):
    with access.read() as ctx:
        [job] = [one for one in jobs.list_jobs(ctx) if one.status == "queued"]
    while advance(access, kind, job.key, job.workflow_id, threading.Event()):
        pass


def test_a_pass_is_started_read_and_corrected_over_http(access, client, send, endpoint):
    assert client.post("/learn").json() == {"job": None}
    advice = {MISCOUNT: PAID_ONLY, "Guesses": "The answer is 412."}
    endpoint.connect(access).default = mining_model(advice)
    send(order_run(20, slip="Guesses", output="412"), order_run(21, slip="Guesses"))
    send(*(order_run(n, started_at=now() - timedelta(days=8 * (n == 0))) for n in range(9)))
    send(order_run(9, error="Connection refused"))
    assert client.post("/learn").json() == client.post("/learn").json()
    work_off(access, MINING)

    listed = client.get("/failures").json()
    group, _, broken = listed["groups"]
    assert (listed["job"]["status"], broken["fault"]) == ("done", "tool")
    assert (group["runs"], group["weeks"][-2:], group["trend"], group["share"]["value"]) == (
        9,
        [1, 8],
        "unclear",
        0.75,
    )
    detail = client.get(f"/failures/{group['id']}").json()
    assert (len(detail["members"]), [one["fate"] for one in detail["findings"]]) == (9, ["proposed"])
    with access.read() as ctx:
        headlines = {item.headline for item in agenda(ctx)}
    assert {"1 tool, source or check to fix", "2 causes of failure to confirm"} <= headlines

    cause = f"/failures/{group['id']}/cause"
    assert client.post(cause, json={"cause": "Its own words."}).json()["cause_status"] == "corrected"
    assert client.post(cause, json={"cause": "Other", "fault": "weather"}).status_code == 400
    assert client.get(f"/failures/{group['id']}", headers={"X-Vetloop-Project": "other"}).status_code == 404
    assert client.get(f"/failures/{10**30}").status_code == 404
    [dropped] = client.get("/dropped").json()
    assert [client.post(f"/dropped/{dropped['id']}/propose").status_code for _ in range(2)] == [200, 409]


def test_post_mortems_and_causes_are_reviewed_over_http(access, client, send, endpoint):
    assert client.get("/learn/estimate").json() is None
    endpoint.connect(access).default = mining_model()
    send(*map(order_run, range(4)))
    assert client.get("/learn/estimate").json()["unread"] == 4
    learn(access)
    said = client.get("/runs/r-0").json()["post_mortem"]
    assert [said[name] for name in ("step", "fault", "by")] == ["2", "agent", "model"]
    review = {"run_id": "r-0", "step": "1", "seen": said["stamp"]}
    assert [client.post("/post-mortems", json=review).status_code for _ in range(2)] == [200, 409]
    listed = client.get("/failures").json()
    assert (listed["agreement"]["step"]["n"], listed["agreement"]["step"]["value"]) == (1, 0)

    def post(group, verb, **body):
        return client.post(f"/failures/{group}/{verb}", json=body).raise_for_status().json()

    first = listed["groups"][0]["id"]
    assert post(first, "rename", title="Ours")["title"] == "Ours"
    second = post(first, "split", run_ids=["r-0"], title="Apart")["id"]
    assert post(first, "move", run_ids=["r-1"], into=second)["runs"] == 2
    assert post(second, "merge", into=first)["runs"] == 4
    assert post(first, "state", state="fixed")["state"] == "fixed"


def test_a_set_is_run_and_decided_over_http(server, project, endpoint, tmp_path):
    endpoint.default = mining_model(form="always")
    with server.client(project) as api, Vetloop(server.url, project, state_dir=tmp_path) as sdk:
        api.post("/runs", json=[order_run(n, expected="4") for n in range(30)]).raise_for_status()
        with closing(Workspace(Settings(home=server.home))) as workspace:
            endpoint.connect(workspace.access(project, "reviewer-1"))
        ended = run_set(
            sdk.trial_server,
            lambda case: "4" if sdk.guidance(case.text).text else "6",
            {"latency_rise": None},
        )
        assert (ended["verdict"], api.get("/remedy-sets").json()[0]["id"]) == ("passed", ended["id"])
        decision = {"release": True, "seen": ended["stamp"]}
        route = f"/remedy-sets/{ended['id']}/approve"
        assert [api.post(route, json=decision).status_code for _ in range(2)] == [200, 409]
        assert PAID_ONLY in api.post("/guidance", json={"task": "Anything"}).json()["text"]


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
    endpoint.connect(access).default = mining_model()
    assert "2 failed runs" in vetloop("learn", "--estimate").stdout
    report = json.loads(vetloop("learn", "--json").stdout)
    assert (len(report["proposed"]), report["groups"][0]["runs"], report["errors"]) == (1, 2, [])
    assert (learn(access).proposed, len(endpoint.requests)) == ([], 4)
