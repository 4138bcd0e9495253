"""The manual's Python runs as it stands, against the real server and a scripted model."""

import json
import shutil
from contextlib import closing
from urllib.parse import quote

import pytest
from openinference.instrumentation.openai import OpenAIInstrumentor

from core.base.settings import Settings
from core.base.workspace import Workspace, open_workspace
from core.runs.bodies import export_runs
from tests.manual import blocks, pages_with
from tests.tried import tickets
from vetloop_sdk import Vetloop


def shop_assistant(request):
    purpose = request["response_format"]["json_schema"]["name"]
    looked_up = "history" in json.loads(request["messages"][1]["content"])
    tool, arguments = ("answer", {"text": "It has shipped."}) if looked_up else ("order_status", {"id": 7})
    replies = {
        "plan": {"plans": [{"stages": ["look it up"], "score": 1}]},
        "decide": {"options": [{"calls": [{"tool": tool, "arguments": arguments}], "ends_stage": True}]},
        "choose": {"answer": "delivery"},
        "value": {"score": 0.5},
        "check": {"reason": "No promise.", "allowed": True},
    }
    return json.dumps(replies[purpose])


@pytest.fixture
def project(project):
    return f"{project}-订单"


@pytest.fixture
def api(server, project, stand_in, sqlite_template, tmp_path, monkeypatch):
    """A client of the project that the environment now names."""
    stand_in.chat = shop_assistant
    shutil.copy(sqlite_template, tmp_path)
    monkeypatch.setenv("VETLOOP_HOME", str(tmp_path))
    monkeypatch.setenv("VETLOOP_URL", server.url)
    monkeypatch.setenv("VETLOOP_PROJECT", project)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{server.url}/v1/traces")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", f"x-vetloop-project={quote(quote(project))}")
    with closing(open_workspace()), server.client(quote(project)) as client:
        yield client


def prepare_trial(api):
    cases = [case.model_dump(mode="json", exclude_defaults=True) for case in tickets()]
    api.post("/case-sets", json={"name": "routing", "cases": cases}).raise_for_status()
    advice = {"advice": "Send refunds to billing.", "trigger_condition": "Refunds", "mandatory": True}
    return api.post("/experiences", json=advice).json()["id"]


def stored_runs(server, project):
    workspace = Workspace(Settings(home=server.home))
    with closing(workspace), workspace.access(project, "reader").read() as ctx:
        return [json.loads(line) for line in export_runs(ctx)]


# What the examples leave to the reader.
GIVEN = {"run_id": "r-1", "ticket": "Refund order 7", "handle": bool, "answer": lambda text: "billing"}
LEAST_RUNS = {
    "docs/reference/sdk.md": 2,
    "docs/reference/runtime.md": 4,
    "docs/reference/opentelemetry.md": 1,
    "docs/reference/trials.md": 28,
}


# The recipes instrument their whole process, so tests/frameworks runs each in one of its own.
@pytest.mark.parametrize(
    "page", [page for page in pages_with("python") if page != "docs/reference/recipes.md"]
)
def test_the_examples_run(page, api, server, project):
    code = "\n".join(blocks(page, "python"))
    assert "://" not in code, "An example takes its addresses from the environment"
    if "exp-1a2b3c4d5e" in code:
        code = code.replace("exp-1a2b3c4d5e", prepare_trial(api))
    with Vetloop() as given:
        names = GIVEN | {"vetloop": given}
        try:
            exec(compile(code, page, "exec"), names)
        finally:
            if "provider" in names:
                names["provider"].shutdown()
                OpenAIInstrumentor().uninstrument()
        with names["vetloop"] as vetloop:
            assert vetloop.flush(60)
            assert vetloop.refused() == []
    runs = stored_runs(server, project)
    assert len(runs) >= LEAST_RUNS.get(page, code.count("vetloop.run("))
    assert [run["error"] for run in runs if "error" in run] == []
