"""Makes the benchmarks' models as ONNX files, with seeded random weights and a free batch axis."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """Collects a graph. Its methods take and give the names of tensors."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, *shape: int | str) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int, fan_in: int) -> str:
        return self.constant(self.random.normal(0, fan_in**-0.5, shape))

    def several(self, op: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"t{len(self.nodes)}_{i}" for i in range(count)]
        self.nodes.append(helper.make_node(op, inputs, outputs, **attributes))
        return outputs

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.several(op, 1, *inputs, **attributes)[0]

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        weights = self.weights(outputs, inputs, fan_in=inputs)
        return self.add("Gemm", x, weights, self.weights(outputs, fan_in=100), transB=1)

    def conv(
        self, x: str, inputs: int, outputs: int, size: int, stride: int = 1, pad: int = 0, group: int = 1, rank: int = 2
    ) -> str:
        weights = self.weights(outputs, inputs // group, *[size] * rank, fan_in=inputs // group * size**rank)
        bias = self.weights(outputs, fan_in=100)
        return self.add("Conv", x, weights, bias, strides=[stride] * rank, pads=[pad] * 2 * rank, group=group)

    def classify(self, x: str, channels: int, classes: int) -> str:
        return self.dense(self.add("Flatten", self.add("GlobalAveragePool", x)), channels, classes)

    def finish(self, *outputs: str) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "benchmark", self.inputs, [], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        shapes = {value.name: value for value in onnx.shape_inference.infer_shapes(model).graph.value_info}
        model.graph.output.extend(shapes[name] for name in outputs)
        return model


def mlp(widths: Sequence[int], activation: str) -> onnx.ModelProto:
    net = Builder()
    x = net.input("x", "N", widths[0])
    for layer, (inputs, outputs) in enumerate(pairwise(widths)):
        x = net.dense(net.add(activation, x) if layer else x, inputs, outputs)
    return net.finish(x)


def nature() -> onnx.ModelProto:
    net = Builder()
    x = net.input("x", "N", 4, 84, 84)
    for inputs, outputs, size, stride in [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)]:
        x = net.add("Relu", net.conv(x, inputs, outputs, size, stride))
    return net.finish(net.dense(net.add("Relu", net.dense(net.add("Flatten", x), 3136, 512)), 512, 6))


def recurrent(op: str, units: int, steps: int = 1) -> onnx.ModelProto:
    """As many inputs as units. The state goes in and comes out."""
    net = Builder()
    gates, states = (4 * units, "hc") if op == "LSTM" else (3 * units, "h")
    inputs = [net.input("x", steps, "N", units)]
    inputs += [net.weights(1, gates, units, fan_in=units) for _ in "WR"]
    inputs += [net.weights(1, 2 * gates, fan_in=100), ""]
    inputs += [net.input(state, 1, "N", units) for state in states]
    as_in_pytorch = {"linear_before_reset": 1} if op == "GRU" else {}
    return net.finish(*net.several(op, 1 + len(states), *inputs, hidden_size=units, **as_in_pytorch))


def agent_cell(units: int) -> onnx.ModelProto:
    """One step of an LSTM and a layer of logits, with rows first throughout, as episodes need."""
    net = Builder()
    x, *state = (net.add("Unsqueeze", net.input(name, "N", units), net.constant([0], np.int64)) for name in "xhc")
    weights = [net.weights(1, 4 * units, units, fan_in=units) for _ in "WR"]
    _, *state = net.several(
        "LSTM", 3, x, *weights, net.weights(1, 8 * units, fan_in=100), "", *state, hidden_size=units
    )
    h, c = (net.add("Squeeze", tensor, net.constant([0], np.int64)) for tensor in state)
    return net.finish(net.dense(h, units, 5), h, c)


def residual_block(net: Builder, x: str, inputs: int, outputs: int, stride: int = 1) -> str:
    y = net.conv(net.add("Relu", net.conv(x, inputs, outputs, 3, stride, 1)), outputs, outputs, 3, 1, 1)
    return net.add("Relu", net.add("Add", y, x if stride == 1 else net.conv(x, inputs, outputs, 1, stride)))


def resnet18() -> onnx.ModelProto:
    net = Builder()
    x = net.add("Relu", net.conv(net.input("x", "N", 3, 224, 224), 3, 64, 7, 2, 3))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for inputs, outputs in pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512]):
        x = residual_block(net, x, inputs, outputs, outputs // inputs)
    return net.finish(net.classify(x, 512, 1000))


def mobilenet_v2() -> onnx.ModelProto:
    net = Builder()

    def relu6(x: str) -> str:
        return net.add("Clip", x, net.constant(0), net.constant(6))

    x = relu6(net.conv(net.input("x", "N", 3, 224, 224), 3, 32, 3, 2, 1))
    widths = [32, 16, *[24] * 2, *[32] * 3, *[64] * 4, *[96] * 3, *[160] * 3, 320]
    for block, (inputs, outputs) in enumerate(pairwise(widths)):
        wide = 6 * inputs if block else inputs
        y = relu6(net.conv(x, inputs, wide, 1)) if block else x
        y = net.conv(relu6(net.conv(y, wide, wide, 3, 2 if block in (1, 3, 6, 13) else 1, 1, wide)), wide, outputs, 1)
        x = net.add("Add", x, y) if inputs == outputs else y
    return net.finish(net.classify(relu6(net.conv(x, 320, 1280, 1)), 1280, 1000))


def board() -> onnx.ModelProto:
    """A residual tower for a 9x9 board game."""
    net = Builder()
    x = net.add("Relu", net.conv(net.input("x", "N", 5, 9, 9), 5, 48, 3, 1, 1))
    for _ in range(3):
        x = residual_block(net, x, 48, 48)
    return net.finish(net.dense(net.add("Flatten", net.conv(x, 48, 2, 1)), 162, 82))


def signal() -> onnx.ModelProto:
    """Convolutions along one axis, one of them depthwise."""
    net = Builder()
    x = net.input("x", "N", 6, 200)
    for inputs, outputs, size, stride, group in [(6, 20, 7, 2, 1), (20, 20, 5, 1, 20), (20, 44, 3, 2, 1)]:
        x = net.add("Relu", net.conv(x, inputs, outputs, size, stride, size // 2, group, rank=1))
    return net.finish(net.classify(x, 44, 5))


DENSE = {
    "linear": ([2, 4], "Relu"),
    "tanh5": ([5, 18, 13, 9, 5, 3, 1], "Tanh"),
    "ppo64": ([8, 64, 64, 4], "Tanh"),
    "d250": ([250, 128, 128, 1], "Relu"),
    "sac256": ([17, 256, 256, 6], "Relu"),
    "loco": ([48, 512, 256, 128, 12], "Elu"),
    "mnist": ([784, 1000, 100, 10], "Relu"),
}
ODD_DENSE = {
    "odd30": ([11, 30, 30, 2], "Relu"),
    "odd100": ([37, 100, 50, 25, 7], "Tanh"),
    "ddpg400": ([24, 400, 300, 4], "Relu"),
    "humanoid": ([376, 200, 200, 17], "Sigmoid"),
    "wide1024": ([235, 1024, 512, 19], "Elu"),
}
CELLS = {f"{op.lower()}{units}": (op, units) for op in ("LSTM", "GRU") for units in (32, 64, 128, 256, 512)}
SEQUENCES = {"lstm24x50": ("LSTM", 24, 50), "gru100x20": ("GRU", 100, 20)}
CONVOLUTIONAL = {make.__name__: make for make in (nature, board, signal, resnet18, mobilenet_v2)}

MAKERS: dict[str, Callable[[], onnx.ModelProto]] = {
    **{name: partial(mlp, *recipe) for name, recipe in (DENSE | ODD_DENSE).items()},
    **{name: partial(recurrent, *recipe) for name, recipe in CELLS.items()},
    **{name: partial(recurrent, *recipe) for name, recipe in SEQUENCES.items()},
    **{f"agent{units}": partial(agent_cell, units) for units in (40, 300)},
    **CONVOLUTIONAL,
}
SEVEN = list(DENSE)


def save(name: str, folder: Path) -> Path:
    path = folder / f"{name}.onnx"
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(MAKERS[name](), path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(MAKERS)}")
    arguments = parser.parse_args()
    for name in arguments.names or MAKERS:
        if name not in MAKERS:
            parser.error(f"there is no model {name!r}")
        print(save(name, arguments.folder))


if __name__ == "__main__":
    main()
