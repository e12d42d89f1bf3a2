import contextlib
import types

import pytest
from deploy.manager import Manager
from support import models


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    file = tmp_path_factory.mktemp("models") / "tiny.onnx"
    return types.SimpleNamespace(file=file, reference=models.mlp(file))


@pytest.fixture
def manager(build):
    with contextlib.closing(Manager(build / "bin/predictd")) as manager:
        yield manager
