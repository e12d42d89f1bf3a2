"""The soak's models and settings. reference.h says what the models compute."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

WIDTHS = {
    "small": (8, 16, 4),
    "filed": (8, 24, 3),
    "large": (64, 512, 16),
    "counter": (8, 16, 4),
    "policy": (8, 16, 5),
}

SETTINGS = """\
workers: 2
token_file: token
models:
  small: small.onnx
  filed: {file: filed.onnx, policy: fixed, window_us: 20}
  large: large.onnx
  counter: {file: counter.onnx, state: {input: sum, output: next}}
  policy: {file: policy.onnx, head: categorical}
"""


def weights(name: str, version: int, layer: int) -> NDArray[np.float32]:
    rows, columns = WIDTHS[name][layer : layer + 2]
    place = np.arange(rows * columns, dtype=np.uint32) + 1 + 100_000 * (2 * list(WIDTHS).index(name) + layer)
    bits = place * place * np.uint32(2 * version + 1) * np.uint32(2654435761)
    return ((bits >> 29).astype(np.float32) - 4).reshape(rows, columns)


def _port(name: str, width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", width])


def save(folder: Path, name: str, version: int) -> Path:
    """Replaces the model's file in one step."""
    width, _, output_width = WIDTHS[name]
    inputs, outputs = [_port("x", width)], [_port("y", output_width)]
    constants = [numpy_helper.from_array(weights(name, version, layer), f"w{layer}") for layer in range(2)]
    nodes = [
        helper.make_node("MatMul", ["next" if name == "counter" else "x", "w0"], ["hidden"]),
        helper.make_node("Relu", ["hidden"], ["active"]),
        helper.make_node("MatMul", ["active", "w1"], ["raw" if name == "policy" else "y"]),
    ]
    if name == "counter":
        nodes.insert(0, helper.make_node("Add", ["x", "sum"], ["next"]))
        inputs.append(_port("sum", width))
        outputs.append(_port("next", width))
    elif name == "policy":
        nodes.append(helper.make_node("Mul", ["raw", "scale"], ["y"]))
        constants.append(numpy_helper.from_array(np.array(1 / 256, np.float32), "scale"))

    graph = helper.make_graph(nodes, name, inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (folder / "draft").write_bytes(model.SerializeToString())
    return (folder / "draft").replace(folder / f"{name}.onnx")


def prepare(folder: Path, token: str) -> Path:
    """Writes the first version of every model, and gives the file of settings."""
    for name in WIDTHS:
        save(folder, name, 1)
    (folder / "token").touch(0o600)
    (folder / "token").write_text(token)
    (folder / "predictd.yaml").write_text(SETTINGS)
    return folder / "predictd.yaml"
