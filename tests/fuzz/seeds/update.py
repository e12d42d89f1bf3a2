"""Writes the update fuzzer's seeds: a few small models, each with new weights, a probe and agents that suit it."""

import sys
from pathlib import Path

import numpy as np
from engine.graphs import Graph, floats, reference
from onnx import helper, numpy_helper
from support.wire import pb

NORMALIZE = [{"mean": [1, 2, 3], "std": [2], "clip": 5}]
BOUNDS = {"low": [-1, -2, -3, -4], "high": [2], "rescale": True}
HEADS = [
    *({"kind": kind} for kind in ["ARGMAX", "EPSILON_GREEDY", "CATEGORICAL"]),
    {"kind": "MULTI_DISCRETE", "sizes": [1, 3]},
    {"kind": "GAUSSIAN", "log_std": [0.5, 0, 1, -1]},
]


def actor(rows):
    g = Graph()
    hidden = g.Tanh(g.Gemm(g.input([rows, 3]), floats(5, 3), floats(5), transB=1))
    means, log_std = g.Add(g.MatMul(hidden, floats(5, 4)), floats(4)), g.MatMul(hidden, floats(5, 1))
    head = {"kind": "SQUASHED_GAUSSIAN", "output": means, "log_std_output": log_std}
    return g.model(means, log_std), [floats(1, 3)], {"head": head, "action": BOUNDS}


def image():
    """Weights that passes merge, and a declared output."""
    g = Graph()
    x = g.Conv(g.Div(g.Cast(g.input(["N", 2, 4, 4], np.uint8), to=1), 255.0), floats(3, 2, 3, 3), floats(3))
    x = g.Relu(g.BatchNormalization(x, floats(3), floats(3), floats(3), np.abs(floats(3))))
    model = g.model(y := g.Gemm(g.Reshape(x, [-1, 12]), floats(12, 4)))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(y, 1, ["N", 4]))
    return model, [np.ones((2, 2, 4, 4), np.uint8)], {"action": BOUNDS}


def recurrent():
    g = Graph()
    x, state = g.input(["N", 3]), g.input(["N", 4])
    weights = floats(1, 12, 3), floats(1, 12, 4), floats(1, 24)
    _, hidden = g.GRU(g.Unsqueeze(x, [0]), *weights, "", g.Unsqueeze(state, [0]), hidden_size=4, outputs=2)
    after = g.Squeeze(hidden, [0])
    agent = {"state": [{"input": state, "output": after}], "head": HEADS[2], "normalize": NORMALIZE}
    return g.model(g.Neg(after), after), [floats(2, 3), floats(2, 4)], agent


def indexed():
    """Weights of other types, which give shapes and places, and a free width."""
    g = Graph()
    x, index = g.input(["N", "W"]), g.input(["N"], np.int64)
    part = g.Tile(g.Slice(g.Pad(x, [0, 1, 0, 0]), [0], [2], [1], [1]), [1, 2])
    row = g.Cast(g.Gather(floats(3, 4).astype(np.float16), index), to=1)
    chosen = g.Where(np.array([True, False, True, True]), part, g.Gather(row, np.int32([3, 2, 1, 0]), axis=1))
    doubled = g.Mul(g.Cast(x, to=11), np.float64(2))
    agent = {"normalize": [{"input": g.inputs[0].name, "std": [1, 2, 3]}], "action": {"low": [0]}}
    return g.model(chosen, doubled), [floats(2, 3), np.int64([0, 2])], agent


def value(array, name=""):
    tensor = {"dtype": helper.np_dtype_to_tensor_dtype(array.dtype), "shape": array.shape, "name": name}
    return {"tensor": tensor, "data": array.tobytes()}


def updates(model, inputs, own_agent):
    weights = [value(numpy_helper.to_array(weight), weight.name) for weight in model.graph.initializer]
    widened = [
        value(numpy_helper.to_array(weight).astype(np.float64), weight.name) for weight in model.graph.initializer
    ]
    probe = {"probe_inputs": map(value, inputs), "probe_outputs": map(value, reference(model, inputs))}
    yield {"weights": weights}
    yield {"weights": widened, "agent": own_agent}
    yield {"weights": weights[:1], **probe}
    yield {"agent": own_agent}
    for head in HEADS:
        yield {"agent": {"head": head}}


def main(folder):
    cases = [actor("N"), actor(1), image(), recurrent(), indexed()]
    seeds = [pb.Update(file=case[0].SerializeToString(), **update) for case in cases for update in updates(*case)]
    for i, seed in enumerate(seeds):
        seed.graph = i
        (folder / str(i)).write_bytes(seed.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
