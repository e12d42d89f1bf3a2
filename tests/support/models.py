"""Small ONNX models for tests, each with a NumPy reference."""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper


def port(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def save(path, nodes, inputs, outputs, **weights):
    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def mlp(path, widths=(4, 16, 2), seed=0):
    """Saves a tanh network from "obs" to "action", and returns a function that computes it in float64."""
    random = np.random.default_rng(seed)
    layers = [
        ((random.standard_normal((m, n)) / np.sqrt(m)).astype(np.float32), random.standard_normal(n).astype(np.float32))
        for m, n in itertools.pairwise(widths)
    ]
    nodes, weights, value = [], {}, "obs"
    for i, (w, b) in enumerate(layers):
        weights |= {f"w{i}": w, f"b{i}": b}
        is_last = i == len(layers) - 1
        nodes.append(helper.make_node("Gemm", [value, f"w{i}", f"b{i}"], [f"sum{i}"]))
        value = "action" if is_last else f"hidden{i}"
        nodes.append(helper.make_node("Identity" if is_last else "Tanh", [f"sum{i}"], [value]))
    save(path, nodes, [port("obs", ["N", widths[0]])], [port("action", ["N", widths[-1]])], **weights)

    def reference(x):
        x = np.asarray(x, np.float64)
        for w, b in layers[:-1]:
            x = np.tanh(x @ w + b)
        return x @ layers[-1][0] + layers[-1][1]

    return reference


def adder(path):
    """Adds "index", from 0 to 9, to "total". Pair that with "next_total" to keep a running "sum"."""
    node = helper.make_node
    save(
        path,
        [
            node("Gather", ["table", "index"], ["value"]),
            node("Add", ["total", "value"], ["next_total"]),
            node("Identity", ["next_total"], ["sum"]),
        ],
        [port("total", ["N"]), port("index", ["N"], np.int64)],
        [port("next_total", ["N"]), port("sum", ["N"])],
        table=np.arange(10, dtype=np.float32),
    )


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=2e-5 * max(np.abs(want).max(initial=0), 1))
