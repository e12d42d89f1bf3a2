"""These tests import the package from BUILD/python, where CMake puts it under -DPREDICTD_PYTHON=ON."""

import os
import subprocess
import sys
import textwrap
from contextlib import ExitStack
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
