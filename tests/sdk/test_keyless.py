"""Records that waited for a key, against the real server."""

import hashlib
import json
from contextlib import closing

import pytest

from core.base.settings import Settings
from core.base.workspace import Workspace
from tests.team import new_key
from vetloop_sdk import Vetloop


@pytest.fixture
def key(server, project):
    with closing(Workspace(Settings(home=server.home))) as workspace:
        yield lambda **limits: new_key(workspace.access(project, "admin"), **limits)


def queue(server, state, project, kind, *records):
    """Leave records as the released SDK does when it has no key."""
    folder = state / hashlib.sha256(f"{server.url}\n{project}".encode()).hexdigest()[:16] / kind
    folder.mkdir(parents=True, exist_ok=True)
    for number, record in enumerate(records):
        (folder / f"{number:020}-0.0.json").write_text(json.dumps(record))


def send(server, state, project, **options):
    """The ids of the project's runs and of those with a score, once a client has sent all that it will."""
    with Vetloop(server.url, state_dir=state, **options) as vetloop, server.client(project) as api:
        assert vetloop.flush(60)
        assert vetloop.refused() == []
        lists = (("/runs", "id"), ("/scores", "run_id"))
        return [sorted(one[name] for one in api.get(route).json()["items"]) for route, name in lists]


def rating(run_id):
    return {"run_id": run_id, "dimension": "rating", "source": "customer", "value": 0}


@pytest.mark.parametrize("named", [True, False])
def test_a_key_sends_what_waited_for_its_project_and_no_others(server, project, key, tmp_path, caplog, named):
    for name in (project, "another", "default"):
        queue(server, tmp_path, name, "runs", {"id": name, "task": "Refund 7"})
        queue(server, tmp_path, name, "scores", rating(name))
    options = {"project": project} if named else {}
    with Vetloop(server.url, api_key="vl_12345678_unknown", state_dir=tmp_path, **options) as wrong:
        wrong.flush(60)
    secret = key()
    with Vetloop(server.url, api_key=secret, state_dir=tmp_path, **options) as vetloop:
        assert vetloop.flush(60)
    assert send(server, tmp_path, project, api_key=secret) == [[project], [project]]
    assert len(list(tmp_path.rglob("*.json"))) == 4
    assert "are for the project default" in caplog.text


def test_a_tenants_key_sends_only_what_names_its_tenant(server, project, key, tmp_path, caplog):
    tenants = {"a": "acme", "b": "bolt", "c": None}
    runs = [{"id": name, "task": "Refund 7", "tenant": tenant} for name, tenant in tenants.items()]
    queue(server, tmp_path, project, "runs", *runs)
    queue(server, tmp_path, project, "scores", *map(rating, tenants))
    assert send(server, tmp_path, project, api_key=key(tenant="acme")) == [["a"], ["a"]]
    assert "do not name this key's tenant, acme" in caplog.text
    assert send(server, tmp_path, project, api_key=key()) == [["a", "b", "c"]] * 2
