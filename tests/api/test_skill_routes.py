import io
import json
import zipfile

from tests.skills import REFUND, refund_run

ADVICE = {"advice": "Refund within 30 days.", "trigger_condition": "A refund", "mandatory": True}
NOW = {"reason": "It holds", "release": True}


def test_a_skill_from_writing_to_recheck(client):
    client.post("/runs", json=refund_run(1))
    advice = client.post("/experiences", json=ADVICE | {"depends_on": ["refund policy"]}).json()["id"]
    skill = client.post("/skills", json=REFUND | {"built_on": [advice], "evidence": ["r-1"]}).json()["id"]
    client.post(f"/experiences/{advice}/approve", json=NOW)
    assert client.post(f"/skills/{skill}/approve", json=NOW).json()["version"] == "v2"
    [served] = client.post("/guidance", json={"task": "Refund me"}).json()["skills"]
    assert (served["id"], served["inputs"]) == (skill, ["order"])

    assert client.patch(f"/skills/{skill}", json={"depends_on": ["tariff"]}).json()["revision"] == 1
    assert client.patch(f"/skills/{skill}", json={"limits": "Not for gifts."}).json()["revision"] == 2
    assert [one["served_revision"] for one in client.get("/skills?status=approved").json()] == [1]
    archive = zipfile.ZipFile(io.BytesIO(client.get("/export/skills").content))
    assert b"gifts" not in archive.read("refund-an-order/SKILL.md")
    assert json.loads(client.get("/export/fine-tuning").text)["messages"][-1]["content"] == "Refunded"

    assert client.post("/facts", json={"name": "tariff", "version": 2}).json()["recheck"] == [skill]
    assert client.post("/guidance", json={"task": "Refund me"}).json()["skills"] == []
    assert client.post(f"/experiences/{advice}/retire", json={"reason": "Gone"}).json()["recheck"] == [skill]
    lineage = client.get(f"/lineage/{skill}").json()
    assert (lineage["runs"], lineage["built_on"][0]["status"], len(lineage["doubts"])) == (
        ["r-1"],
        "retired",
        2,
    )
    used = {fact["name"]: fact["used_by"] for fact in client.get("/facts").json()}
    assert used == {"refund policy": [], "tariff": [skill]}


def test_bad_requests_say_why_and_store_nothing(client):
    assert client.post("/skills", json=REFUND | {"built_on": ["exp-none"]}).status_code == 404
    assert client.post("/skills", json=REFUND | {"depends_on": [" "]}).json()["code"] == "invalid"
    assert client.get("/skills").json() == []
    assert client.post("/facts", json={"name": "a\x00b"}).json()["code"] == "invalid"
    assert client.get("/export/preferences?latest=0").json()["code"] == "invalid"
    advice = client.post("/experiences", json=ADVICE).json()["id"]
    assert client.patch(f"/skills/{advice}", json={"name": "x"}).status_code == 404


def test_the_routes_of_experiences_do_not_reach_a_skill(client):
    path = f"/experiences/{client.post('/skills', json=REFUND).json()['id']}"
    replies = client.get(path), client.patch(path, json=ADVICE), client.post(f"{path}/approve", json=NOW)
    assert [reply.status_code for reply in replies] == [404] * 3
    assert [one["status"] for one in client.get("/skills").json()] == ["candidate"]
