import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import Request

from api import requests
from benchmarks.server import Server
from core.base.errors import InvalidError
from core.runs.bodies import get_run
from core.runs.limits import MAX_BODY_BYTES


def test_good_records_are_kept_and_bad_ones_named(client):
    reply = client.post("/runs", json=[{"id": "r", "task": "t"}, {"output": "no task"}])
    assert (reply.status_code, reply.json()["runs"]) == (200, 1)
    assert [rejected["where"] for rejected in reply.json()["rejected"]] == ["record 2"]
    score = {"run_id": "r", "dimension": "success", "source": "human", "rater": "a", "value": 1}
    assert [client.post("/scores", json=score).json()["duplicates"] for _ in range(2)] == [0, 1]
    assert client.post("/scores", json=score | {"source": "oracle"}).status_code == 422


@pytest.mark.parametrize("header", ["%E8%AE%A2%E5%8D%95", "订单".encode()])
def test_the_header_names_the_project(client, workspace, header):
    client.post("/runs", json={"task": "t"}, headers={"X-Vetloop-Project": header})
    assert workspace.projects() == ["订单"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (gzip.compress(json.dumps({"task": "t"}).encode()), 200),
        (b"not gzip", 400),
        (gzip.compress(b"{"), 400),
        (gzip.compress(b" " * (MAX_BODY_BYTES + 1), 1), 413),
    ],
    ids=["good", "not gzip", "not JSON", "too large unpacked"],
)
def test_gzipped_bodies(client, body, status):
    assert client.post("/runs", content=body, headers={"Content-Encoding": "gzip"}).status_code == status


@pytest.mark.parametrize("foreign", [{"Origin": "http://other.example"}, {"Host": "other.example"}])
def test_another_sites_page_cannot_drive_the_api(server, project, foreign):
    with server.client(project) as api:
        assert api.post("/runs", json={"task": "t"}, headers=foreign).status_code == 403
        assert api.post("/runs", json={"task": "t"}, headers={"Origin": server.url}).json()["runs"] == 1


def test_an_acknowledged_run_survives_a_kill(workspace, vetloop):
    server = Server(workspace.home)
    try:
        with server.client() as api:
            api.post("/runs", json={"id": "r", "task": "t"}).raise_for_status()
    finally:
        server.kill()
    assert json.loads(vetloop("export", "runs").stdout)["id"] == "r"


def test_messages_beside_steps_give_the_task(client, access):
    run = {"id": "r", "messages": [{"role": "user", "content": "Asked"}], "steps": [{"name": "look"}]}
    assert client.post("/runs", json=run).status_code == 200
    with access.read() as ctx:
        stored = get_run(ctx, "r")
    assert (stored.task, stored.steps[0].name) == ("Asked", "look")


def test_a_sender_that_hangs_up_is_refused_without_a_crash():
    async def hang_up():
        return {"type": "http.disconnect"}

    with ThreadPoolExecutor(1) as own_loop, pytest.raises(InvalidError, match="hung up"):
        own_loop.submit(
            asyncio.run, requests.body(Request({"type": "http", "headers": []}, hang_up))
        ).result()
