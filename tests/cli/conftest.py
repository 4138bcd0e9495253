import pytest
from typer.testing import CliRunner

from core.base.workspace import open_workspace
from vetloop.main import cli


@pytest.fixture
def command(workspace, monkeypatch):
    """Like `vetloop`, but in this process, which spares seconds of imports on each call."""
    monkeypatch.setenv("VETLOOP_HOME", str(workspace.home))
    yield lambda *arguments: CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False)
    open_workspace().close()
