"""Runs the Check programs of this folder, which start daemons of their own, on each carrier."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from support import models
from support.models import port

PARTS = sorted(path.name.removesuffix("_test.c") for path in Path(__file__).parent.glob("*_test.c"))


def save_scaler(path, factor, written):
    """A model with outputs x > 0, which is bytes, and then x * factor, which they put out of alignment."""
    nodes = [helper.make_node("Greater", ["x", "zero"], ["sign"]), helper.make_node("Mul", ["x", "factor"], ["y"])]
    outputs = [port("sign", ["N", 3], bool), port("y", ["N", 3])]
    models.save(path, nodes, [port("x", ["N", 3])], outputs, zero=np.float32(0), factor=np.float32(factor))
    os.utime(path, (written, written))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("carrier", ["shm", "unix", "tcp"])
@pytest.mark.parametrize("part", PARTS)
def test_c_client(build, part, carrier):
    with tempfile.TemporaryDirectory() as folder:
        for name, factor, written in ("double", 2, 2000), ("older", 1, 1000), ("newer", 3, 3000):
            save_scaler(f"{folder}/{name}.onnx", factor, written)
        nodes = [helper.make_node("Add", ["x", "total"], [name]) for name in ("sum", "next")]
        ports = [port(name, ["N", 3]) for name in ("x", "total", "sum", "next")]
        models.save(f"{folder}/adder.onnx", nodes, ports[:2], ports[2:])
        address = f"tcp:127.0.0.1:{free_port()}" if carrier == "tcp" else f"{carrier}:{folder}/socket"
        env = os.environ | {"PREDICTD": str(build / "bin/predictd"), "PREDICTD_ADDRESS": address}
        done = subprocess.run(
            [build / f"tests/test_client_{part}"], cwd=folder, env=env, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr
