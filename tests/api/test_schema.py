"""openapi.json is complete enough to make a client from, and the API keeps to it."""

import json
import re
from typing import get_args

import pytest
import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from api import api
from core.base.errors import Code
from tests import judged
from tests.auditing import draw, score
from tests.experiences import write
from tests.manual import text_of
from tests.skills import REFUND
from tests.tried import advise, save, start

SCHEMA = api.openapi()
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, operations in SCHEMA["paths"].items()
    for method, operation in operations.items()
}
WITHOUT_BODY = {
    *("POST /adjustments/{adjustment_id}/accept", "POST /audits/{audit}/close", "POST /learn"),
    *("POST /case-sets/{name}/review", "POST /dropped/{finding}/propose"),
    *("POST /trials/{trial}/cancel", "POST /trials/{trial}/conclude", "POST /imports/{number}/stop"),
    *("POST /remedy-sets/{number}/advance", "POST /remedy-sets/{number}/cancel"),
}


def test_the_schema_is_valid_openapi():
    schemathesis.openapi.from_dict(SCHEMA).validate()
    references = set(re.findall(r'"#/components/(\w+)/([^"]+)"', json.dumps(SCHEMA)))
    assert [name for kind, name in references if name not in SCHEMA["components"][kind]] == []


def test_every_operation_that_takes_a_body_declares_it():
    writing = {route for route in OPERATIONS if not route.startswith("GET")}
    assert {route for route in writing if "requestBody" not in OPERATIONS[route]} == WITHOUT_BODY


def test_every_reply_in_json_is_named():
    def is_named(operation):
        replies = [reply["content"].get("application/json") for reply in operation["responses"].values()]
        return all("$ref" in json.dumps(reply) for reply in replies if reply)

    # OTLP's messages are defined by its own specification.
    assert [route for route, operation in OPERATIONS.items() if not is_named(operation)] == [
        "POST /traces",
        "POST /logs",
    ]


def test_names_suit_a_generated_client():
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == len(OPERATIONS)
    assert [route for route, operation in OPERATIONS.items() if not operation.get("description")] == []
    # Two models of one name would be told apart by their modules' paths.
    assert [name for name in SCHEMA["components"]["schemas"] if "__" in name] == []
    titles = [model["title"] for model in SCHEMA["components"]["schemas"].values()]
    assert len(set(titles)) == len(titles)


@pytest.mark.parametrize(
    ("edit", "field"), [("DraftEdit", "prompt"), ("TrialPlan", "changes"), ("ExperienceEdit", "mandatory")]
)
def test_an_edit_has_no_default_that_a_client_would_send(edit, field):
    assert '"default"' not in json.dumps(SCHEMA["components"]["schemas"][edit]["properties"][field])


def test_the_manual_lists_every_error_code():
    assert [code for code in get_args(Code) if f"`{code}`" not in text_of("docs/reference/api.md")] == []


@pytest.fixture
def known(client, access, send):
    """Fills the project, and gives a stored value for each parameter, so that requests get past a 404."""
    send(*judged.runs(3, version="v1", outcome=0), score("r0", 1))
    client.post("/rubrics", json=judged.RUBRIC.model_dump())
    released = advise(access, "Released").id
    client.post(f"/experiences/{released}/approve", json={"reason": "Helps", "release": True})
    stamp = client.patch("/draft", json={"prompt": "New"}).json()["stamp"]
    rolling = client.post("/rollouts", json={"reason": "Try", "stamp": stamp}).json()["version"]
    save(access)
    return {
        "run_id": "r0",
        "run": "r0",
        "a": "v1",
        "b": rolling,
        "label": rolling,
        "name": "tickets",
        "audit": draw(access, size=1)[0].key,
        "trial": start(access, advise(access)).id,
        "call_id": client.post("/guidance", json={"task": "t"}).json()["id"],
        "proposal_id": released,
        "experience_id": write(access).id,
        "skill_id": client.post("/skills", json=REFUND).json()["id"],
        "exclusion_id": client.post("/exclusions", json={"user": "u", "reason": "Test"}).json()["id"],
    }


def test_no_generated_request_breaks_the_server_or_its_schema(client, known, pytestconfig):
    modes = list(schemathesis.GenerationMode)
    checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
    quick = settings(max_examples=pytestconfig.getoption("fuzz"), suppress_health_check=list(HealthCheck))
    # The key and the project would only turn requests away. Admission has its own tests.
    open_to_all = json.loads(json.dumps(SCHEMA))
    for operations in open_to_all["paths"].values():
        for operation in operations.values():
            operation.pop("security", None)
            operation["parameters"] = [one for one in operation.get("parameters", ()) if "$ref" not in one]
    statuses = set()

    def send(case):
        request = case.as_transport_kwargs(base_url=str(client.base_url))
        request.pop("cookies", None)
        if isinstance(request.get("data"), bytes | str):
            request["content"] = request.pop("data")
        reply = client.request(**request)
        case.validate_response(reply, checks=checks)
        statuses.add(reply.status_code)

    for result in schemathesis.openapi.from_dict(open_to_all).get_all_operations():
        operation = result.ok()

        @seed(pytestconfig.getoption("fuzz"))
        @quick
        @given(
            operation.as_strategy(generation_mode=modes[0]) | operation.as_strategy(generation_mode=modes[1])
        )
        def fuzz(case):
            send(case)
            for parameters in filter(None, (case.path_parameters, case.query)):
                parameters.update({name: known[name] for name in parameters.keys() & known.keys()})
            send(case)

        fuzz()
    assert {200, 400, 404, 409, 422} <= statuses


def test_a_generated_runner_can_pass_on_the_arm_and_knows_the_shape_of_a_run():
    models = {name: model.get("properties") for name, model in SCHEMA["components"]["schemas"].items()}
    assert models["Assignment"]["arm"]["enum"] == models["Task"]["arm"]["anyOf"][0]["enum"]
    assert "guidance_ids" in models[models["Submission"]["run"]["$ref"].rpartition("/")[2]]
