"""The soak's daemon and driver are the load for these tests, so every answer is checked."""

import contextlib
import json
import operator
import subprocess
import sys
from pathlib import Path

import pytest
from support.daemon import eventually
from support.web import LISTEN
from support.wire import Client

sys.path.insert(0, str(Path(__file__).parents[2] / "loadtest"))

from soak import models, usage

TOKEN = "0123456789abcdef"


class Driver:
    def __init__(self, process):
        self.process = process

    def counts(self):
        """Waits for its next report."""
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def finish(self):
        """Checks that nothing went wrong, and gives its last counts."""
        reports, errors = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, errors
        return json.loads(reports.splitlines()[-1])


@pytest.fixture
def token():
    return TOKEN


@pytest.fixture
def start(start_daemon, tmp_path):
    """start(*FLAGS) gives a daemon with the soak's models, whose files are in tmp_path."""
    config = models.prepare(tmp_path, TOKEN)
    return lambda *flags, **options: start_daemon(LISTEN, f"--config={config}", *flags, **options)


@pytest.fixture(scope="module")
def daemon(start_shared_daemon, tmp_path_factory):
    """The same, for the tests of a file that leave it sound."""
    return start_shared_daemon(LISTEN, f"--config={models.prepare(tmp_path_factory.mktemp('soak'), TOKEN)}")


@pytest.fixture
def drive(build, tmp_path):
    """drive(*ARGUMENTS) gives a Driver that has had its first answers."""

    def start_driver(*arguments):
        command = [build / "bin/soak-driver", f"--token-file={tmp_path}/driver-token", "--rate=20k", *arguments]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        driver = Driver(started.enter_context(subprocess.Popen(command, text=True, **pipes)))
        started.callback(driver.process.kill)
        driver.counts()
        return driver

    (tmp_path / "driver-token").write_text(TOKEN)
    with contextlib.ExitStack() as started:
        yield start_driver


@pytest.fixture
def unnoticed(drive):
    """Within `with unnoticed(daemon)`, clients on every carrier get every answer right. After it, nothing is held."""

    @contextlib.contextmanager
    def watch(daemon, *flags, episodes_stay=False):
        def holdings():
            now = usage.measure(daemon.pid)
            return now.descriptors, now.rings, 0 if episodes_stay else client.status().episodes

        with Client(daemon.unix) as client:
            client.status()
            before = holdings()
            bystander = drive(*flags, daemon.shm, daemon.unix, daemon.tcp, daemon.http)
            yield bystander
            counts = bystander.finish()
            assert all(counts[carrier] > 0 for carrier in ("shm", "unix", "tcp", "http"))
            eventually(lambda: all(map(operator.le, holdings(), before)))

    return watch
