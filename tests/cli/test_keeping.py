import json
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.server import free_port
from core.admin.doctor import examine
from core.admin.keeping import Retention
from tests.endpoint import fails
from tests.identity import Provider
from tests.team import OIDC, person, sign_in_set_to


def troubles(findings):
    return {one.check: f"{one.detail} {one.mend}" for one in findings if one.status != "ok"}


@pytest.mark.only_on("sqlite")
def test_back_up_trim_and_restore(command, access, send):
    send({"task": "t", "started_at": "2020-01-01T00:00:00Z", "steps": [{"output": "A giraffe"}]})
    with access.write() as ctx:
        Retention.change(ctx, days=30)
    path = Path(json.loads(command("backup", "--json").stdout)["path"])
    assert (path.parent, path.stat().st_mode & 0o777) == (access.workspace.home / "backups", 0o600)
    assert command("trim", "--shrink").stdout == "Trimmed 1 run older than 30 days.\n"
    assert command("restore", path, "--replace").stdout.startswith("Restored 1 project and 1 run into")
    assert json.loads(command("trim", "--dry-run", "--json").stdout)["runs"] == 1


def test_the_doctor_passes_a_sound_installation_and_names_a_wrong_key(command, workspace, access, endpoint):
    endpoint.connect(access).script += [{"ready": True}, fails(401)]
    with workspace.database.register_worker():
        sound = command("doctor", "--json")
    findings = {one["check"]: one["status"] for one in json.loads(sound.stdout)}
    del findings["disk"], findings["sandbox"]  # They depend on the machine.
    assert (sound.exit_code, set(findings.values())) == (0, {"ok"})
    assert {"settings", "database", "index", "models of default", "embedder of default"} <= findings.keys()
    ill = command("doctor")
    assert ill.exit_code == 1
    assert "Set VETLOOP_MODEL_API_KEY" in ill.stdout
    assert "Start `vetloop serve` or `vetloop worker`" in ill.stdout


@pytest.mark.parametrize(
    ("variable", "value", "check", "said"),
    [
        ("DATABSE_URL", "x", "settings", "Rename it to VETLOOP_DATABASE_URL"),
        ("PROJECT", "x", "project", "If you expected data, check VETLOOP_HOME"),
        ("CHROMA_URL", "chroma:8000", "settings", "VETLOOP_CHROMA_URL: URL scheme"),
        ("CHROMA_URL", "http://127.0.0.1:{}", "index", "`chroma run` is up"),
        ("DATABASE_URL", "postgresql://127.0.0.1:{}/vetloop", "database", "Check that PostgreSQL runs"),
    ],
)
def test_the_doctor_says_how_to_mend_a_setting(tmp_path, monkeypatch, variable, value, check, said):
    monkeypatch.setenv("VETLOOP_HOME", str(tmp_path))
    monkeypatch.setenv(f"VETLOOP_{variable}", value.format(free_port()))
    assert said in troubles(examine())[check]


@pytest.mark.only_on("sqlite")
def test_the_doctor_says_why_nobody_can_get_in(access, monkeypatch):
    def with_issuer(url):
        with sign_in_set_to(OIDC | {"VETLOOP_OIDC_ISSUER": url}):
            return troubles(examine())

    monkeypatch.setenv("VETLOOP_HOME", str(access.workspace.home))
    person(access, "reviewer")
    with closing(Provider()) as provider:
        assert "--role admin --project default" in with_issuer(provider.url)["people of default"]
        person(access, "admin")
        assert not with_issuer(provider.url).keys() & {"sign-in", "people of default"}
        assert "describes no OpenID Connect provider" in with_issuer(f"{provider.url}/realm")["sign-in"]
    assert "cannot be reached" in with_issuer(provider.url)["sign-in"]


def test_the_doctor_sends_a_damaged_file_to_the_backups(tmp_path, monkeypatch):
    monkeypatch.setenv("VETLOOP_HOME", str(tmp_path))
    (tmp_path / "vetloop.db").write_text("not a database" * 100)
    assert "vetloop restore" in troubles(examine())["database"]
