"""predictctl as a test calls it: alone (`ctl`), or with a daemon whose models give their inputs back (`served`)."""

import json
import os
import subprocess

import numpy as np
import pytest
from ctl.ctl_models import HOSTILE, echo

ECHOES = {
    "table": [("x", ["N", "M"], "float64")],
    "image": [("x", ["N", 2, 3], "float32")],
    "sequence": [("x", ["N", "T", 3], "float32")],
    "state": [("x", [2, 1, 3], "float32")],
    "ids": [("x", ["N"], "int64")],
    "pair": [("z/a", ["N"], "uint8"), ("b", ["N"], "bool")],
    "hostile": [(HOSTILE, ["N"], "float32")],
}


class Ctl:
    def __init__(self, build, address, scratch):
        self.program, self.address, self.scratch = build / "bin/predictctl", address, scratch

    def run(self, words, status, **options):
        # A sanitizer's own status would pass for a refusal.
        sanitizers = {name: os.environ.get(name, "") + ":exitcode=99" for name in ["ASAN_OPTIONS", "UBSAN_OPTIONS"]}
        env = {**os.environ, **sanitizers, "PREDICTD_ADDRESS": self.address}
        command = [self.program, *map(str, words)]
        done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", timeout=60, **options)
        assert done.returncode == status, done.stderr
        return done

    def __call__(self, *words, **options):
        return self.run(words, 0, **options).stdout

    def fail(self, *words, status=1, **options):
        done = self.run(words, status, **options)
        assert done.stdout == ""
        return done.stderr

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def echo(self, model, source, **options):
        self("predict", model, source, "--output", self.scratch / "out.npz", **options)
        with np.load(self.scratch / "out.npz") as saved:
            return saved["x_out"]


@pytest.fixture
def ctl(build, tmp_path):
    return Ctl(build, f"unix:{tmp_path}/nobody", tmp_path)


@pytest.fixture(scope="module")
def served(build, start_shared_daemon, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    daemon = start_shared_daemon(*(echo(folder / f"{name}.onnx", *ports) for name, ports in ECHOES.items()))
    return Ctl(build, daemon.unix, folder)
