import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from api.bodies import BoundedBodies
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
    reply = client.post("/scores", json=score | {"source": "oracle"})
    assert (reply.status_code, reply.json()["code"], len(reply.json()["rejected"])) == (
        422,
        "nothing_stored",
        1,
    )


@pytest.mark.parametrize("header", ["%E8%AE%A2%E5%8D%95", "订单".encode()])
def test_the_header_names_the_project(client, workspace, header):
    client.post("/runs", json={"task": "t"}, headers={"X-Vetloop-Project": header})
    assert workspace.projects() == ["订单"]


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (gzip.compress(json.dumps({"task": "t"}).encode()), 200, None),
        (b"not gzip", 400, "invalid_encoding"),
        (gzip.compress(b"{"), 400, "invalid_json"),
        (gzip.compress(b" " * (MAX_BODY_BYTES + 1), 1), 413, "too_large"),
    ],
    ids=["good", "not gzip", "not JSON", "too large unpacked"],
)
def test_gzipped_bodies(client, body, status, code):
    reply = client.post("/runs", content=body, headers={"Content-Encoding": "gzip"})
    assert (reply.status_code, reply.json().get("code")) == (status, code)


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_a_body_is_json_whatever_its_content_type(client, content_type):
    """`curl -d` calls it a form."""
    headers = {"Content-Type": content_type} if content_type else {}
    long_prompt = "提示" * 20_000  # Parsed in a thread.
    body = json.dumps({"prompt": long_prompt})
    assert client.patch("/draft", content=body, headers=headers).json()["prompt"] == long_prompt
    assert client.post("/runs", content='{"task": "t"}', headers=headers).json()["runs"] == 1
    packed, headers = gzip.compress(b'{"task": "t"}'), headers | {"Content-Encoding": "gzip"}
    assert client.post("/guidance", content=packed, headers=headers).json()["experiences"] == []


@pytest.mark.parametrize("foreign", [{"Origin": "http://other.example"}, {"Host": "other.example"}])
def test_another_sites_page_cannot_drive_the_api(server, project, foreign):
    with server.client(project) as api:
        refused = api.post("/runs", json={"task": "t"}, headers=foreign)
        assert (refused.status_code, refused.json()["code"]) == (403, "foreign_origin")
        assert api.post("/runs", json={"task": "t"}, headers={"Origin": server.url}).json()["runs"] == 1


def test_an_acknowledged_run_survives_a_kill(workspace, command):
    server = Server(workspace.home)
    try:
        with server.client() as api:
            api.post("/runs", json={"id": "r", "task": "t"}).raise_for_status()
    finally:
        server.kill()
    assert json.loads(command("export", "runs").stdout)["id"] == "r"


def test_messages_beside_steps_give_the_task(client, access):
    run = {"id": "r", "messages": [{"role": "user", "content": "Asked"}], "steps": [{"name": "look"}]}
    assert client.post("/runs", json=run).status_code == 200
    with access.read() as ctx:
        stored = get_run(ctx, "r")
    assert (stored.task, stored.steps[0].name) == ("Asked", "look")


def test_a_sender_that_hangs_up_is_refused_without_a_crash():
    async def hang_up():
        return {"type": "http.disconnect"}

    async def read_body(_scope, receive, _send):
        await receive()

    reading = BoundedBodies(read_body)({"type": "http", "headers": []}, hang_up, None)
    with ThreadPoolExecutor(1) as own_loop, pytest.raises(InvalidError, match="hung up"):
        own_loop.submit(asyncio.run, reading).result()
