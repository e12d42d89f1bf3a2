"""Runs predictload, and the mock daemon that its accuracy check also uses."""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "loadtest/check"))

from mock_daemon import MockDaemon


class Predictload:
    def __init__(self, program):
        self.program = program

    def command(self, address, *flags, model="m"):
        return [self.program, model, "--address", address, "--warmup=0", "--duration=0.05", *map(str, flags)]

    def raw(self, *arguments, status=0):
        done = subprocess.run([self.program, *map(str, arguments)], capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stderr
        return done

    def run(self, address, *flags, status=0, model="m"):
        return self.raw(*self.command(address, *flags, model=model)[1:], status=status)

    def json(self, address, *flags, **options):
        return json.loads(self.run(address, "--json", *flags, **options).stdout)


@pytest.fixture
def load(build):
    return Predictload(build / "bin/predictload")


@pytest.fixture
def mock():
    """Starts mock daemons. Their folder is not tmp_path, which may be too long for a socket."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            return stack.enter_context(MockDaemon(folder / "socket", *arguments, **options))

        yield start
