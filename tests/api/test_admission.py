import json
import re

import pytest
from fastapi.testclient import TestClient
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from starlette.applications import Starlette
from starlette.routing import Mount

from api import api
from api.admission import OPEN
from api.guard import Guard
from api.routing import Router
from core.base.rights import NARROW_NEEDS
from core.runs.bodies import export_runs
from core.scoring.scores import export_scores
from core.team.sign_in import configured_sign_in
from tests.experiences import ORDERS_TASK, release
from tests.team import PROXY, bearer, new_key, person, sign_in_set_to

# What the schema says of each route: any one of these needs opens it.
DECLARED = {
    f"{method.upper()} {path}": {need for one in operation["security"] for need in one.get("key", ())}
    for path, operations in api.openapi()["paths"].items()
    if path != OPEN
    for method, operation in operations.items()
}
ROUTES = [route.split() for route in DECLARED]


@pytest.fixture
def signed(client):
    with sign_in_set_to(PROXY):
        yield client


def statuses(client, headers):
    return {
        f"{method} {path}": client.request(
            method, re.sub("{.*?}", "1", path), json={}, headers=headers
        ).status_code
        for method, path in ROUTES
    }


def stored(access, export):
    with access.read() as ctx:
        return [json.loads(line) for line in export(ctx)]


def trace(number, **attributes):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    span = {
        "traceId": f"{number:032x}",
        "spanId": f"{len(listed) + 1:016x}",
        "name": "s",
        "attributes": listed,
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def test_every_route_declares_its_need():
    assert all(DECLARED.values())
    with pytest.raises(TypeError):
        Router().post("/new")(lambda: None)
    changing = {route for route, needs in DECLARED.items() if "read" in needs and not route.startswith("GET")}
    assert changing == {"POST /guidance/explain"}


def test_narrow_scopes_open_only_these_routes():
    assert {need: {route for route, needs in DECLARED.items() if need in needs} for need in NARROW_NEEDS} == {
        "send": {"GET /caller", "POST /logs", "POST /runs", "POST /scores", "POST /traces"},
        "guidance": {"POST /guidance"},
        "trials": {
            *("GET /trials", "GET /trials/{trial}", "GET /trials/{trial}/assignments"),
            *("GET /trials/{trial}/tables", "POST /trials", "POST /trials/{trial}/runs"),
            *("GET /remedy-sets", "GET /remedy-sets/{number}", "POST /remedy-sets"),
            *("POST /remedy-sets/{number}/advance", "POST /remedy-sets/{number}/cancel"),
        },
        "facts": {"POST /facts"},
        "metrics": {"GET /metrics"},
    }


def test_a_caller_is_refused_before_their_body_is_read(signed, access):
    headers = bearer(new_key(access)) | {"Content-Encoding": "gzip"}
    assert signed.post("/experiences", content=b"not gzip", headers=headers).json()["code"] == "forbidden"


def test_without_credentials_only_health_answers(signed):
    for headers in ({}, bearer("vl_0_guess"), {"X-Vetloop-Actor": "admin@example.com"}):
        assert set(statuses(signed, headers).values()) == {401}
    assert [signed.get(path).status_code for path in ("/openapi.json", "/none", OPEN)] == [401, 401, 200]
    reply = signed.post("/traces", content=b"", headers={"content-type": "application/x-protobuf"})
    assert Status.FromString(reply.content).code == code_pb2.UNAUTHENTICATED


def test_a_key_opens_just_the_routes_of_its_scope(signed, access):
    for scope in sorted(NARROW_NEEDS):
        found = statuses(signed, bearer(new_key(access, scope)))
        opened = {route for route, status in found.items() if status != 403}
        needs = {scope, "guidance"} if scope == "trials" else {scope}
        assert opened == {route for route, any_of in DECLARED.items() if any_of & needs}


@pytest.mark.parametrize("tenant", [None, "acme"])
def test_an_agents_key_reads_nothing(signed, access, tenant):
    found = statuses(signed, headers := bearer(new_key(access, tenant=tenant)))
    del found["GET /caller"]  # It tells a key only whose it is.
    assert signed.get("/caller", headers=headers).json() == {"project": "default", "tenant": tenant}
    assert {status for route, status in found.items() if route.startswith("GET")} == {403}


def test_a_viewer_opens_just_the_routes_that_read(signed, access):
    found = statuses(signed, {"X-Forwarded-Email": person(access, "viewer").actor})
    opened = {route for route, status in found.items() if status != 403}
    assert opened == {route for route, any_of in DECLARED.items() if any_of & {"read", "metrics"}}


def test_a_key_keeps_to_its_project_and_signs_with_its_name(client, workspace):
    headers = bearer(new_key(workspace.access("shop", "admin-1"), "review"))
    assert client.get("/draft", headers=headers | {"X-Vetloop-Project": "default"}).status_code == 403
    written = {"advice": "a", "trigger_condition": "b"}
    client.post("/experiences", json=written, headers=headers | {"X-Vetloop-Actor": "admin-1"})
    assert [one["created_by"] for one in client.get("/experiences", headers=headers).json()] == ["key:key-1"]
    assert client.get("/experiences").json() == []


def test_an_agents_key_posts_no_human_score_by_any_way_in(signed, access):
    headers = bearer(new_key(access))
    score = {"run_id": "r", "dimension": "tone", "rater": "a", "value": 1}
    scores = [score | {"source": source} for source in ("human", "judge", "customer", "environment")]
    report = signed.post("/scores", json=scores, headers=headers).json()
    assert (report["scores"], len(report["rejected"])) == (3, 1)
    signed.post("/runs", json=scores[0], headers=headers)
    feedback = {"evaluations.0.evaluation.name": "tone", "evaluations.0.evaluation.score": "1"}
    feedback["evaluations.0.evaluation.annotator_kind"] = "HUMAN"
    reply = signed.post("/traces", json=trace(1, **feedback), headers=headers).json()
    assert "human score takes a reviewer" in reply["partialSuccess"]["errorMessage"]
    assert "human" not in {one["source"] for one in stored(access, export_scores)}
    assert (
        signed.post("/scores", json=scores[0], headers=bearer(new_key(access, "review"))).json()["scores"]
        == 1
    )


def test_a_tenants_key_writes_only_its_tenants_data(signed, access, send):
    theirs = [
        {"id": f"{1:032x}", "task": "t", "tenant": "other", "conversation_id": "c"},
        {"id": "shared", "task": "t"},
    ]
    send(*theirs)
    before, acme = stored(access, export_runs), bearer(new_key(access, tenant="acme"))
    late = {"task": "t", "steps": [{"name": "late"}]}
    score = {"dimension": "success", "source": "environment", "value": 0}
    for route, body in [
        ("/runs", {"task": "t", "tenant": "other"}),
        ("/runs", {"task": "t", "origin": "trial"}),
        ("/runs", {"task": "t", "conversation_id": "c"}),
        *[("/runs", late | {"id": run["id"]}) for run in theirs],
        *[("/scores", score | {"run_id": run_id}) for run_id in (theirs[0]["id"], "shared", "to come")],
    ]:
        assert signed.post(route, json=body, headers=acme).status_code == 422
    for spans in (
        trace(1),
        trace(2, **{"vetloop.origin": "trial"}),
        trace(2, **{"vetloop.tenant": "other"}),
        trace(2, **{"session.id": "c"}),
    ):
        assert (
            signed.post("/traces", json=spans, headers=acme).json()["partialSuccess"]["rejectedSpans"] == "1"
        )
    assert (stored(access, export_runs), stored(access, export_scores)) == (before, [])

    for _ in range(2):
        signed.post("/runs", json=[{"id": "own", "task": "t"}, {"task": "no id"}], headers=acme)
        signed.post("/scores", json=score | {"run_id": "own", "id": "s"}, headers=acme)
        assert signed.post("/traces", json=trace(2), headers=acme).json() == {}
    assert [run["tenant"] for run in stored(access, export_runs)[2:]] == ["acme"] * 3
    assert len(stored(access, export_scores)) == 1


def test_a_tenants_key_gets_only_its_tenants_guidance(signed, access):
    own, shared = release(access, tenant="acme"), release(access, advice="Shared")
    release(access, tenant="other")
    acme = bearer(new_key(access, tenant="acme"))
    given = signed.post("/guidance", json={"task": ORDERS_TASK}, headers=acme).json()["experiences"]
    assert {one["id"] for one in given} == {own, shared}
    for more in ({"tenant": "other"}, {"trial": 1, "arm": "candidate"}):
        assert signed.post("/guidance", json={"task": ORDERS_TASK} | more, headers=acme).status_code == 403


@pytest.mark.only_on("sqlite")
def test_a_proxys_header_counts_only_from_the_proxy(signed, access):
    named = ("X-Forwarded-Email", person(access, "viewer").actor)
    guarded = Guard(Starlette(routes=[Mount("/v1", api)]), configured_sign_in())

    def status(peer, *headers, host="vetloop.example"):
        visitor = TestClient(guarded, base_url=f"https://{host}", client=(peer, 1))
        return visitor.get("/v1/draft", headers=list(headers)).status_code

    assert [status(peer, named) for peer in ("127.0.0.2", "127.0.1.9", "127.0.0.1")] == [200, 200, 401]
    assert status("127.0.0.1", named, ("X-Forwarded-For", "127.0.0.2")) == 401
    assert status("127.0.0.2", named, named) == 401
    assert status("127.0.0.2", named, host="rebound.example") == 401
    assert status("127.0.0.2", named, ("Origin", "https://other.example")) == 403
    assert status("127.0.0.2", named, ("Origin", "https://vetloop.example")) == 200
    assert status("127.0.0.1", *bearer(new_key(access, "read")).items(), host="inner.example") == 200
