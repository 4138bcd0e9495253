import json

from tests import judged
from tests.auditing import runs


def test_an_audit_is_drawn_listed_and_closed_as_by_the_command(client, send, command):
    assert client.post("/audits").json()["code"] == "invalid"
    send(*runs(10))
    assert client.post("/audits", json={"size": 0}).json()["fields"] == ["size"]
    drawn = client.post("/audits", json={"size": 4, "seed": 7, "reviewers": ["a"]}).json()
    again = json.loads(command("audit", "draw", "--size", 4, "--seed", 7, "--reviewer", "a", "--json").stdout)
    assert (drawn.keys(), drawn["run_ids"], drawn["reviewers"]) == (
        again.keys(),
        again["run_ids"],
        [["a"]] * 4,
    )
    assert client.get(f"/audits/{drawn['id']}").json() == drawn
    assert client.post(f"/audits/{drawn['id']}/close").json()["status"] == "closed"
    first = client.get("/audits?limit=1").json()
    second = client.get("/audits", params={"cursor": first["next"]}).json()
    assert [one["status"] for one in first["items"] + second["items"]] == ["open", "closed"]
    assert client.get(f"/audits/{drawn['id']}", headers={"X-Vetloop-Project": "other"}).status_code == 404


def test_a_rubric_is_saved_in_versions_and_reads_back(client):
    rubric = judged.RUBRIC.model_dump()
    assert [client.post("/rubrics", json=rubric).json()["version"] for _ in range(2)] == [1, 1]
    [listed] = client.get("/rubrics").json()["items"]
    assert {name: listed[name] for name in rubric} == rubric
    assert client.post("/rubrics", json=listed).json() == listed
    assert client.post("/rubrics", json=rubric | {"task_type": ["refund"]}).json()["fields"] == ["task_type"]
    edited = listed | {"task_types": ["refund"], "after": 1, "reason": "Only refunds"}
    assert client.post("/rubrics", json=edited).json()["version"] == 2
    assert client.post("/rubrics", json=rubric | {"after": 1}).json()["code"] == "stale"
    assert client.post("/rubrics", json=rubric | {"primary": "none"}).json()["code"] == "invalid_field"
    for query, versions in (("", [2]), ("superseded=true", [2, 1]), ("name=other", [])):
        assert [one["version"] for one in client.get(f"/rubrics?{query}").json()["items"]] == versions
    assert client.get("/history?subject=rubric").json()["items"][0]["reason"] == "Only refunds"


def test_the_judge_is_estimated_started_and_followed(client, access, send, endpoint):
    send(*judged.runs(3))
    judged.set_up(access, endpoint)
    estimated = client.post("/judge", json={"estimate": True})
    assert (estimated.status_code, estimated.json()["runs"], estimated.json()["job"]) == (200, 3, None)
    started = client.post("/judge", json={"last": 2})
    assert (started.status_code, started.json()["status"]) == (202, "queued")
    judged.finish(access, started.json()["job"])
    job = client.get(f"/jobs/{started.json()['job']}").json()
    assert (job["status"], job["done"], job["failures"]) == ("done", 2, [])
    assert len(client.get("/scores?source=judge&dimension=solved").json()["items"]) == 2
    nothing_left = client.post("/judge", json={"last": 2})
    assert (nothing_left.status_code, nothing_left.json()["already_scored"]) == (200, 2)
