"""Fixtures for every end-to-end test. PREDICTD_BUILD names the build folder under test."""

import contextlib
import os
from pathlib import Path

import pytest
from support.daemon import Daemon

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports to its maker otherwise

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("PREDICTD_BUILD", ROOT / "build")).resolve()


def daemons(build):
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            return stack.enter_context(contextlib.closing(Daemon(build, arguments, **options)))

        yield start


@pytest.fixture
def start_daemon(build):
    """start_daemon(*ARGUMENTS) gives a running Daemon, which is stopped after the test."""
    yield from daemons(build)


@pytest.fixture(scope="module")
def start_shared_daemon(build):
    """The same, for a daemon that all of a file's tests use."""
    yield from daemons(build)
