import pytest

from tests.mining import mining_model


@pytest.fixture
def model(endpoint, access):
    endpoint.connect(access).default = mining_model()
    return endpoint
