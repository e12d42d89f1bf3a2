"""A few seconds of the soak, and proof that its checks can fail."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from soak import models, usage
from support.wire import Client, value


def test_short_soak_passes(build):
    short = ["--seconds=2", "--requests=50e3", "--change-every=0.3", "--growth-mb=1000"]  # it is still warming up
    result = subprocess.run(
        [sys.executable, "-m", "soak", f"--programs={build / 'bin'}", *short],
        cwd=Path(models.__file__).parents[1],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "passed" in result.stdout


@pytest.mark.parametrize(
    ("name", "carrier"),
    [("small", "http"), ("filed", "unix"), ("large", "shm"), ("counter", "tcp"), ("policy", "shm")],
)
def test_one_wrong_weight_is_caught(daemon, drive, name, carrier):
    def publish(version, error):
        first, second = (models.weights(name, version, layer) for layer in range(2))
        second[3, 1] += error
        with Client(daemon.unix) as client:
            client.publish(name, weights=[value(first, "w0"), value(second, "w1")])

    driver = drive(getattr(daemon, carrier))
    publish(2, error=1)
    status = driver.process.wait(60)
    publish(3, error=0)
    assert status == 1
    assert f'wrong answer from "{name}", version 2' in driver.process.stderr.read()


@pytest.mark.release
def test_growth_is_caught():
    with open(os.devnull) as source:
        steady = [usage.measure(os.getpid()) for _ in range(8)]
        growing, hoard, descriptors = [], [], []
        for _ in range(8):
            hoard.append(np.ones(40 * 2**20, np.uint8))
            descriptors += [os.dup(source.fileno()) for _ in range(2)]
            growing.append(usage.measure(os.getpid()))
    for descriptor in descriptors:
        os.close(descriptor)
    assert usage.growth(steady, 2048) == []
    assert [text.split()[0] for text in usage.growth(growing, 2048)] == ["memory_kib", "descriptors"]
