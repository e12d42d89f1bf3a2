"""Model files of any number of layers, in the shapes that could make a cost grow faster than that number."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from engine.graphs import Graph, floats
from onnx import helper

from .test_keras_files import archive, hdf5

WIDTH = 4
WEIGHTS = floats(WIDTH, WIDTH)


def onnx_model(g, output):
    graph = g.graph(output)
    graph.output[0].type.tensor_type.elem_type = 1
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("local", 1)])


def chain(step):
    def make(count):
        g = Graph()
        x = g.input(["N", WIDTH])
        for i in range(count):
            x = step(g, x, i)
        return onnx_model(g, x)

    return make


def fan(join):
    def make(count):
        g = Graph()
        x = g.input(["N", WIDTH])
        return onnx_model(g, join(g, [g.MatMul(x, WEIGHTS + i) for i in range(count)]))

    return make


def scaled_product(count):
    g = Graph()
    x = g.MatMul(g.input(["N", WIDTH]), WEIGHTS)
    for _ in range(count):
        x = g.Mul(x, 1.0001)
    return onnx_model(g, x)


def split(count):
    g = Graph()
    parts = g.Split(g.Tile(g.input(["N", WIDTH]), [1, count]), axis=1, num_outputs=count, outputs=count)
    return onnx_model(g, g.Sum(*parts))


def branch(g, x, i):
    inner = Graph()
    body = inner.graph(inner.Sin(x))
    return g.If(g.Greater(g.ReduceSum(x), 0.0), then_branch=body, else_branch=body)


def functions(count):
    model = chain(lambda g, x, i: getattr(g, f"f{i}")(x, domain="local"))(count)
    body = [helper.make_node("Sin", ["a"], ["b"])]
    model.functions.extend(helper.make_function("local", f"f{i}", ["a"], ["b"], body, []) for i in range(count))
    return model


def backwards(count):
    model = ONNX["dense layers"](count)
    model.graph.node.reverse()
    return model


ONNX = {
    "dense layers": chain(lambda g, x, i: g.Tanh(g.Gemm(x, WEIGHTS + i, WEIGHTS[0] + i))),
    "residual blocks": chain(lambda g, x, i: g.Add(x, g.MatMul(g.Relu(x), WEIGHTS + i))),
    "transposes": chain(lambda g, x, i: g.Sin(g.Transpose(g.Reshape(x, [WIDTH // 2, -1] if i % 2 else [-1, WIDTH])))),
    "branches": chain(branch),
    "concatenated": fan(lambda g, parts: g.Concat(*parts, axis=1)),
    "summed": fan(lambda g, parts: g.Sum(*parts)),
    "scaled product": scaled_product,
    "split": split,
    "functions": functions,
    "nodes out of order": backwards,
}


def layer(kind, name, *sources, **config):
    config |= {"name": name, "trainable": True}
    return {"class_name": kind, "name": name, "config": config, "inbound_nodes": [[[s, 0, 0] for s in sources]]}


def functional(layers):
    entry = {"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [None, WIDTH]}}
    ports = {"input_layers": [["x", 0, 0]], "output_layers": [[layers[-1]["name"], 0, 0]]}
    return {"class_name": "Functional", "config": {"layers": [entry, *layers], **ports}}


def dense_layers(count, is_chain=True):
    return [layer("Dense", f"d{i}", f"d{i - 1}" if i and is_chain else "x", use_bias=False) for i in range(count)]


def keras_archive(layers):
    count = sum(each["class_name"] == "Dense" for each in layers)
    weights = {f"layers/dense{f'_{i}' if i else ''}/vars/0": WEIGHTS + i for i in range(count)}
    return archive(functional(layers), weights, "2.15.0")


def keras_legacy(layers):
    def fill(file):
        file.attrs.update(model_config=json.dumps(functional(layers)), keras_version="2.15.0")
        for i, each in enumerate(layers):
            group = file.create_group(f"model_weights/{each['name']}")
            group.attrs["weight_names"], group["kernel"] = np.array([b"kernel"]), WEIGHTS + i

    return hdf5(fill)


def merged(kind):
    return lambda count: keras_archive(
        [*dense_layers(count, False), layer(kind, "y", *(f"d{i}" for i in range(count)))]
    )


KERAS = {
    "archive": lambda count: keras_archive(dense_layers(count)),
    "h5 file": lambda count: keras_legacy(dense_layers(count)),
    "Concatenate": merged("Concatenate"),
    "Multiply": merged("Multiply"),
}


def measure(program, folder):
    """Print the CPU time and the peak memory that the daemon and its import program take to load each."""
    for name, make in (ONNX | KERAS).items():
        costs = []
        for count in (1000, 10_000):
            model, path = make(count), folder / "model"
            path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
            timed = ["time", "--format=%U %S %M", program, "--check", path]
            user, system, kib = subprocess.run(timed, capture_output=True, check=True).stderr.split()[-3:]
            costs.append(f"{float(user) + float(system):6.2f} s {int(kib) >> 10:5} MiB")
        print(f"{name:20}", *costs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1], Path(scratch))
