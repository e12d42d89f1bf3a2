import pytest
from agent.support import Policies
from support.wire import Client


@pytest.fixture(scope="module")
def daemon(start_shared_daemon):
    return start_shared_daemon("--workers=1")


@pytest.fixture
def policies(daemon):
    with Client(daemon.unix) as client:
        yield Policies(client)
