import gc
import os
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from hypothesis import Phase, settings
from typer.testing import CliRunner

from api import api
from benchmarks.server import Server, run_command
from core.base.settings import Settings
from core.base.workspace import Workspace, open_workspace
from core.intake.ingest import import_file, ingest
from core.runs.model import Run, Score
from core.runs.records import Record
from tests import databases
from tests.endpoint import ScriptedEndpoint
from vetloop.main import cli

# Shrinking a failure that runs through the database takes minutes: --hypothesis-profile=shrinking.
settings.register_profile("shrinking", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile(
    "seeded", settings.get_profile("shrinking"), phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--fuzz", type=int, default=4, help="Requests to generate for each route; also their seed."
    )


def pytest_configure():
    # A test must never reach the servers that a developer's own shell names.
    for name in [name for name in os.environ if name.startswith("VETLOOP_")]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all that needs the server or the browser, so that each starts once."""
    for item in items:
        shares = {"server", "browser"} & set(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group("server" if shares else item.path.stem))


def pytest_collection_finish():
    # The imports leave a million objects, which the collector would walk again and again.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_generate_tests(metafunc):
    """With TEST_POSTGRES_URL set, each test that has a database of its own runs on both kinds."""
    if "home" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only_on")
        wanted = only.args if only else ["sqlite", "postgresql"] if databases.POSTGRES_URL else ["sqlite"]
        needs = pytest.mark.skipif(not databases.POSTGRES_URL, reason="TEST_POSTGRES_URL is not set")
        marks = {"sqlite": [], "postgresql": [pytest.mark.postgresql, needs]}
        metafunc.parametrize(
            "home", [pytest.param(name, marks=marks[name]) for name in wanted], indirect=True
        )


@pytest.fixture(scope="session")
def shared():
    """The public test data, which lives beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is not there")
    return folder


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    with closing(Workspace(Settings(home=tmp_path_factory.mktemp("template"), database_url=None))) as opened:
        return opened.home / "vetloop.db"


@pytest.fixture(scope="session")
def postgres():
    """Makes databases on the server that TEST_POSTGRES_URL names."""
    if not databases.POSTGRES_URL:
        pytest.skip("TEST_POSTGRES_URL is not set")
    with closing(databases.PostgresServer()) as server:
        yield server


@pytest.fixture
def empty_postgres(postgres):
    with postgres.empty_database() as url:
        yield url


@pytest.fixture
def home(request, tmp_path, monkeypatch):
    """A data folder with a migrated database, which every process that the test starts will find."""
    (folder := tmp_path / "home").mkdir()
    if request.param == "sqlite":
        shutil.copy(request.getfixturevalue("sqlite_template"), folder)
        yield folder
    else:
        with request.getfixturevalue("postgres").migrated_database() as url:
            monkeypatch.setenv("VETLOOP_DATABASE_URL", url)
            monkeypatch.setenv("VETLOOP_CHROMA_URL", databases.CHROMA_URL or "")
            yield folder


@pytest.fixture
def workspace(home):
    with closing(Workspace(Settings(home=home))) as opened:
        yield opened


@pytest.fixture
def access(workspace):
    return workspace.access("default", "reviewer-1")


@pytest.fixture
def send(access):
    """Store runs and scores, given as dicts, and fail on any rejection."""

    def store(*items):
        records = [Record("test", (Score if "run_id" in item else Run)(**item)) for item in items]
        with access.write() as ctx:
            report = ingest(ctx, records, "import")
        assert report.rejected == []
        return report

    return store


@pytest.fixture
def load(access):
    """Import files, and fail on any rejection."""

    def import_all(*paths, version=None):
        for path in paths:
            with path.open("rb") as stream:
                assert import_file(access, stream, path.name, version=version).rejected == []

    return import_all


@pytest.fixture
def endpoint():
    """A scripted model endpoint. `endpoint.connect(access)` makes it the project's."""
    with closing(ScriptedEndpoint()) as started:
        yield started


@pytest.fixture
def client(workspace):
    """The API without a server. Its paths leave out /v1."""
    api.state.workspace = workspace
    return TestClient(api, base_url="http://127.0.0.1")


@pytest.fixture
def vetloop(workspace):
    """Run the command on the test's workspace, in a process of its own."""
    return lambda *arguments: run_command(workspace.home, *arguments)


@pytest.fixture
def command(workspace, monkeypatch):
    """Run the command in this process, which spares seconds of imports on each call."""
    monkeypatch.setenv("VETLOOP_HOME", str(workspace.home))

    def run(*arguments, typed=None):
        return CliRunner().invoke(cli, [*map(str, arguments)], typed, catch_exceptions=False)

    yield run
    open_workspace().close()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server for all tests. Each test keeps to a project of its own."""
    with closing(Server(tmp_path_factory.mktemp("server"))) as started:
        yield started


@pytest.fixture
def project(request):
    return re.sub(r"\W+", "-", request.node.name)[-80:]
