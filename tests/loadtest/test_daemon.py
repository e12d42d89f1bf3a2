"""predictload against the real daemon."""

import json
import resource
import subprocess
import time

import pytest
from support.daemon import frozen
from support.models import mlp

CARRIERS = ["shm", "unix", "tcp"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "m.onnx"
    mlp(path)
    return path


@pytest.fixture(scope="module")
def daemon(start_shared_daemon, model):
    return start_shared_daemon(model)


def totals(build, daemon):
    output = subprocess.check_output([build / "bin/predictctl", "status", "--json", "--address", daemon.unix])
    return json.loads(output)["models"][0]


def await_requests(build, daemon, count):
    while totals(build, daemon)["requests"] < count:
        time.sleep(0.005)


@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        (1, ["--connections=9", "--threads=2", "--in-flight=3"]),
        (2, ["--connections=4", "--rate=5k", "--wait=sleep"]),
        (20000, ["--in-flight=2", "--timeout=1min"]),
    ],
    ids=["closed", "open", "large"],
)
def test_counts_agree_with_the_daemons(load, build, daemon, carrier, rows, flags):
    before = totals(build, daemon)
    report = load.json(getattr(daemon, carrier), f"--rows={rows}", *flags)
    after = totals(build, daemon)
    assert after["requests"] - before["requests"] == 1 + report["requests"]
    assert after["rows"] - before["rows"] == rows * (1 + report["requests"])
    assert report["split_us"]["compute"]["max"] > 0
    if rows < 100:
        batches = after["batches"] - before["batches"] - 1
        assert report["mean_batch"] == pytest.approx(rows * report["requests"] / batches, abs=0.001)


def test_thousands_of_connections_raise_the_limit_on_files(load, daemon):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    command = load.command(daemon.unix, "--connections=2000", "--timeout=1min", "--json")
    report = json.loads(subprocess.check_output(command, preexec_fn=lower_limit))
    assert report["requests"] >= report["connections"] == 2000


def test_stopped_daemon_shows_in_the_latency(load, build, daemon):
    before = totals(build, daemon)["requests"]
    command = load.command(daemon.shm, "--rate=1000", "--in-flight=1", "--duration=1min", "--timeout=1min", "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        await_requests(build, daemon, before + 2)
        with frozen(daemon):
            time.sleep(0.2)
        run.terminate()
        report = json.load(run.stdout)
    assert report["errors"] == 0
    assert report["latency_us"]["max"] > 100_000


@pytest.mark.parametrize("carrier", ["shm", "unix"])
def test_death_of_the_daemon_is_counted(load, build, start_daemon, model, carrier):
    daemon = start_daemon(model)
    command = load.command(getattr(daemon, carrier), "--connections=4", "--duration=1min", "--timeout=1min", "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        await_requests(build, daemon, 100)
        daemon.kill()
        time.sleep(0.1)
        run.terminate()
        report = json.load(run.stdout)
    assert report["errors"] == report["errors_by_cause"]["unavailable"] >= 1


def test_unknown_model_lists_the_known_ones(load, daemon):
    assert '"m"' in load.run(daemon.shm, model="absent", status=1).stderr
