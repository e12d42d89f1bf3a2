import pytest
from engine.runner import Engine

from .keras_support import Judge, load_keras
from .support import Importer


@pytest.fixture(scope="session")
def importer(build):
    return Importer(build)


@pytest.fixture(scope="session")
def engine(build):
    runner = Engine(build)
    yield runner
    runner.close()


@pytest.fixture(scope="session", params=["keras3", "keras2"])
def keras(request):
    return load_keras(request.param)


@pytest.fixture
def judge(importer, engine, tmp_path):
    return Judge(importer, engine, tmp_path)
