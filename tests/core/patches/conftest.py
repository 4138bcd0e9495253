import pytest

from core.patches.sandbox import NoSandboxError, Sandbox
from core.patches.settings import ImproveSettings
from tests.patching import scratch_repository


@pytest.fixture
def repo(tmp_path):
    return scratch_repository(tmp_path / "shop")


@pytest.fixture(scope="session")
def bubblewrap(tmp_path_factory):
    try:
        Sandbox(tmp_path_factory.mktemp("probe"), ImproveSettings())
    except NoSandboxError as error:
        pytest.skip(str(error))
