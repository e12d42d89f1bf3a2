"""These tests import the package from BUILD/python, where CMake puts it under -DPREDICTD_PYTHON=ON."""

import os
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

PACKAGE = Path(os.environ.get("PREDICTD_BUILD", Path(__file__).parents[2] / "build")).resolve() / "python"
sys.path.insert(0, str(PACKAGE))

import predictd  # noqa: E402
from python import samples  # noqa: E402


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return samples.save_all(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def server(files):
    """One daemon with every sample model, for tests that leave it running."""
    with predictd.serve(files) as shared:
        yield shared


@pytest.fixture
def linear(server):
    return server.model("linear")


@pytest.fixture
def own_server(files):
    """A daemon that the test may freeze or kill."""
    with predictd.serve(files["linear"]) as own:
        yield own


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    return torch


@pytest.fixture
def keras():
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    keras.utils.set_random_seed(0)
    return keras


@pytest.fixture(scope="session")
def blank():
    """A daemon to publish to."""
    with predictd.serve() as shared:
        yield shared


@pytest.fixture
def publish(blank, request):
    """Publishes under a name of the test's own."""
    return partial(blank.publish, f"model{id(request.node)}")


@pytest.fixture
def start_python(files):
    """Starts a script in a session of its own, with `predictd`, `os`, `sys` and the model file `LINEAR` at hand."""

    def start(script, **environment):
        preamble = f"import os, sys, predictd\nLINEAR = {str(files['linear'])!r}\n"
        process = subprocess.Popen(
            [sys.executable, "-Werror", "-c", preamble + textwrap.dedent(script)],
            env={**os.environ, "PYTHONPATH": str(PACKAGE), **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.enter_context(process)
        started.callback(process.kill)
        return process

    with ExitStack() as started:
        yield start
