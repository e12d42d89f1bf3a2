"""Small models whose answers NumPy can tell, and ways to watch a process."""

import os
import select
import signal
from contextlib import contextmanager

import numpy as np
import onnx
import onnx.parser

PATIENCE = 20  # seconds after which something counts as never happening

W = np.array([[1, 2, 3, 4], [5, 6, 7, 8]], np.float32)
X = np.array([[1, 0], [2, 3], [0, 100]], np.float32)
Y = X @ W

GRAPHS = {
    "linear": "(float[N,2] obs) => (float[N,4] y) <float[2,4] w = {1,2,3,4,5,6,7,8}> { y = MatMul(obs, w) }",
    "pair": "(float[N,2] a, float[N,2] b) => (float[N,2] gap, bool[N,2] more) { gap = Sub(a, b) more = Greater(a, b) }",
    "pixels": "(uint8[N,2] image) => (uint8[N,2] same) { same = Identity(image) }",
    "counts": "(int64[N] count) => (int64[N] same) { same = Identity(count) }",
    "total": "(float[N,2] obs, float[N,2] sum) => (float[N,2] y, float[N,2] next) <float gain = {1}>"
    "{ next = Add(sum, obs) y = Mul(next, gain) }",
    "scores": "(float[N,3] obs) => (float[N,3] logits, float[N,3] twice)"
    "{ logits = Identity(obs) twice = Add(obs, obs) }",
    "scaled": "(float[N,2] x, float verbose) => (float[N,2] y) { y = Mul(x, verbose) }",
}


def save(graph, path):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> model {graph}'), path)
    return path


def save_all(folder):
    return {name: save(graph, folder / f"{name}.onnx") for name, graph in GRAPHS.items()}


def assert_same(found, expected):
    assert type(found) is np.ndarray
    np.testing.assert_array_equal(found, expected, strict=True)


@contextmanager
def expecting_end_of(pid):
    process = os.pidfd_open(pid)
    try:
        yield
        has_ended = select.select([process], [], [], PATIENCE)[0]
        if not has_ended:
            signal.pidfd_send_signal(process, signal.SIGKILL)
        assert has_ended
    finally:
        os.close(process)


def check_in_child(model):
    for row in range(200):
        assert_same(model.predict(X + row), (X + row) @ W)
    return os.getpid()
