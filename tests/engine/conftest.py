import pytest
from engine.runner import Engine


@pytest.fixture(scope="session")
def engine(build):
    runner = Engine(build)
    yield runner
    runner.close()
