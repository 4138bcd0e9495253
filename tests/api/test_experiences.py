import pytest

from tests.experiences import ORDERS, ORDERS_TASK
from vetloop_sdk.guidance import Guidance


@pytest.fixture
def url(client):
    return f"/experiences/{client.post('/experiences', json=ORDERS).json()['id']}"


def advice(client, **headers):
    reply = client.post("/guidance", json={"task": ORDERS_TASK, "outcome": 1}, headers=headers).json()
    return [experience.advice for experience in Guidance.from_json(reply).experiences]


def test_from_candidate_to_retired_and_back(client, url):
    assert advice(client) == []
    approved = client.post(f"{url}/approve", json={"reason": "Helps", "release": True}).json()
    assert (approved["status"], approved["version"]) == ("approved", "v1")
    assert advice(client, **{"X-Vetloop-Project": "other"}) == []

    assert client.patch(url, json={"advice": "Newer"}).json()["revision"] == 2
    assert client.post(f"{url}/approve", json={"reason": "Better"}).json()["version"] is None
    assert advice(client) == [ORDERS["advice"]]
    found = client.get(url).json()
    assert (found["advice"], found["served_revision"], len(found["revisions"])) == ("Newer", 1, 2)

    for verb, status in [
        ("suspend", "suspended"),
        ("reinstate", "approved"),
        ("retire", "retired"),
        ("restore", "candidate"),
        ("reject", "rejected"),
    ]:
        assert client.post(f"{url}/{verb}", json={"reason": "Because"}).json()["status"] == status
        assert advice(client) == []


def test_a_rejected_edit_is_restored_while_the_approved_text_is_served(client, url):
    client.post(f"{url}/approve", json={"reason": "Helps", "release": True})
    assert client.post(f"{url}/restore").json()["code"] == "wrong_status"
    for text in ("Second", "Third"):
        client.patch(url, json={"advice": text})
        client.post(f"{url}/reject")
    for query, restored in (("", "Third"), ("?edit=2", "Second")):
        assert client.post(f"{url}/restore{query}").json()["status"] == "candidate"
        assert (client.get(url).json()["advice"], advice(client)) == (restored, [ORDERS["advice"]])
    statuses = [one["status"] for one in client.get(url).json()["revisions"]]
    assert statuses == ["approved", "rejected", "rejected", "rejected", "candidate"]
    assert client.post(f"{url}/restore?edit=1").status_code == 404


def test_a_stale_decision_is_a_conflict_that_names_who_decided(client, url):
    client.post(f"{url}/reject", headers={"X-Vetloop-Actor": "reviewer-2"})
    reply = client.post(f"{url}/approve", json={"reason": "Fine", "revision": 1, "status": "candidate"})
    assert (reply.status_code, reply.json()["code"]) == (409, "stale")
    assert "reviewer-2" in reply.json()["detail"]


def test_listing_evidence_the_log_and_the_explanation(client, send, url):
    send({"id": "r-1", "task": "t"})
    client.post("/experiences", json=ORDERS | {"tenant": "acme", "evidence": ["r-1"]})
    [listed] = client.get("/experiences", params={"tenant": "acme", "status": "candidate"}).json()
    assert listed["evidence"] == [{"run_id": "r-1", "step": None}]
    client.post(f"{url}/approve", json={"reason": "Helps", "release": True})
    call = client.post("/guidance", json={"task": ORDERS_TASK}).json()
    assert client.get(f"/guidance/{call['id']}").json()["given"] == [
        {"id": url.split("/")[-1], "revision": 1}
    ]
    [miss] = client.post("/guidance/explain", json={"task": ORDERS_TASK}).json()["near_misses"]
    assert miss["why_not"] == "It waits for approval. It is only for the tenant acme."


@pytest.mark.parametrize(
    ("path", "body", "status", "code", "fields"),
    [
        ("/experiences", '{"advice": "a"}', 400, "invalid_field", ["trigger_condition"]),
        (
            "/experiences",
            '{"advice": "a", "trigger_condition": "b", "status": 1}',
            400,
            "invalid_field",
            ["status"],
        ),
        ("/experiences", '{"advice": "\\ud800", "trigger_condition": "b"}', 400, "invalid_json", []),
        ("/experiences/none/retire", '{"reason": "r"}', 404, "not_found", []),
        ("{url}/approve", "", 400, "reason_required", []),
        ("{url}/retire", '{"reason": "r"}', 409, "wrong_status", []),
        ("{url}/forget", "", 404, "no_such_route", []),
        ("/versions", "", 405, "method_not_allowed", []),
        ("/guidance", "[]", 400, "invalid_field", []),
        ("/guidance", '{"tenant": "acme"}', 400, "invalid_field", ["task"]),
        ("/guidance?wait_s=soon", '{"task": "t"}', 422, "invalid_parameter", ["wait_s"]),
    ],
)
def test_bad_requests_name_the_cause(client, url, path, body, status, code, fields):
    reply = client.post(path.format(url=url), content=body)
    assert (reply.status_code, reply.json()["code"], reply.json()["fields"]) == (status, code, fields)
    assert all(field in reply.json()["detail"] for field in fields)


def test_null_stands_for_a_field_that_is_not_given(client, url):
    nulls = dict.fromkeys(["issue", "keywords", "features", "layer", "mandatory", "tenant"])
    assert url.endswith(client.post("/experiences", json=ORDERS | nulls).json()["id"])
    assert client.patch(url, json={"advice": None}).status_code == 400
    assert client.patch(url, json={"keywords": "refund"}).json()["fields"] == ["keywords"]


def test_a_decision_that_the_status_rules_out_is_refused(client, url):
    def decide(verb):
        return client.post(f"{url}/{verb}", json={"reason": "Because"}).json().get("code")

    assert [*map(decide, ["retire", "approve", "approve", "retire"])] == ["wrong_status", None] * 2
    assert client.post("/experiences", json=ORDERS).json()["status"] == "retired"
    assert decide("approve") == "wrong_status"
