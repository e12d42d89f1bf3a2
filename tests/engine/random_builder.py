"""Grows a graph at random, and knows the shape of each of its tensors.

A free batch has ROWS rows, a prime that divides no other size, so a layer can tell which axes hold the batch and mostly
leaves those alone.
"""

import math
import random

import numpy as np
from engine.graphs import Graph
from onnx import TensorProto, checker, defs, helper, shape_inference

ROWS = 7
SIZES = [1, 2, 3, 3, 4, 4, 5, 6, 8, 8, 9, 12, 16, 17, 20, 32, 33]
LARGEST = 120_000


class Unsuitable(Exception):
    """The layer does not apply to its input."""


def require(condition):
    if not condition:
        raise Unsuitable


class Builder(Graph):
    def __init__(self, seed, layers):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        super().__init__(self.pick(9, 11, 12, 13, 15, 17, 17, 18, 18, 19, 20, 21, 21, 23))
        self.is_fixed = self.chance(0.3)
        self.rows = 1 if self.is_fixed else ROWS
        self.mixing = self.pick(0, 0, 0, 0.15)
        self.layers = layers
        self.types, self.constants, self.values = {}, {}, []

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def between(self, low, high):
        return self.random.randint(low, high)

    def floats(self, *shape, scale=1.0):
        return (self.numbers.standard_normal(shape) * scale).astype(np.float32)

    def shape(self, x):
        return [dim.dim_value for dim in self.types[x].tensor_type.shape.dim]

    def holds_batch(self, x, axis):
        return axis == 0 if self.is_fixed else self.shape(x)[axis] % ROWS == 0

    def axes(self, x):
        """Those that a layer may work along."""
        mixes = self.chance(self.mixing)
        axes = [axis for axis in range(len(self.shape(x))) if mixes or not self.holds_batch(x, axis)]
        require(axes)
        return axes

    def axis(self, x):
        axis = self.pick(*self.axes(x))
        return axis - len(self.shape(x)) if self.opset >= 11 and self.chance() else axis

    def feed(self, shape):
        name = self.input([1 if self.is_fixed else "N", *shape])
        self.types[name] = helper.make_tensor_type_proto(TensorProto.FLOAT, [self.rows, *shape])
        self.values.append(name)

    def weight(self, value):
        name = super().weight(value)
        self.constants[name] = self.weights[-1]
        self.types[name] = helper.make_tensor_type_proto(self.weights[-1].data_type, self.weights[-1].dims)
        return name

    def __getattr__(self, op):
        emit = super().__getattr__(op)

        def add(*operands, shape=None, **attributes):
            require(defs.has(op, self.opset))
            names = emit(*operands, **attributes)
            if shape is None:
                self.infer(self.nodes[-1])
            else:
                self.types[names] = helper.make_tensor_type_proto(TensorProto.FLOAT, shape)
            return names

        return add

    def infer(self, node):
        opsets = [helper.make_opsetid("", self.opset)]
        types = {name: self.types[name] for name in node.input if name}
        data = {name: self.constants[name] for name in types if name in self.constants}
        try:
            schema = defs.get_schema(node.op_type, self.opset)
            self.types |= shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
        except (shape_inference.InferenceError, checker.ValidationError) as error:
            raise Unsuitable from error
        for name in node.output:
            require(name in self.types and self.types[name].tensor_type.HasField("shape"))
            require(0 < math.prod(self.shape(name)) <= LARGEST and min(self.shape(name), default=1) > 0)

    def listed(self, op, x, since, **lists):
        """Emits an operator whose first list is an attribute before opset `since`, and an input from then on."""
        if self.opset < since:
            return getattr(self, op)(x, **lists)
        return getattr(self, op)(x, lists.pop(next(iter(lists))), **lists)

    def reduce(self, op, x, axes, keepdims=1):
        return self.listed(op, x, 13 if op == "ReduceSum" else 18, axes=axes, keepdims=keepdims)

    def broadcastable(self, x):
        shape = self.shape(x)
        kept = {axis for axis in range(len(shape)) if not self.holds_batch(x, axis) and self.chance()}
        kept = self.pick(kept, kept, set(), {len(shape) - 1}, {1}) - {0}
        dims = [size if axis in kept else 1 for axis, size in enumerate(shape)]
        while dims and dims[0] == 1 and self.chance(0.7):
            dims.pop(0)
        return self.floats(*dims)

    def partner(self, x):
        """An earlier tensor of the same shape, as in a skip connection."""
        return self.pick(*[value for value in self.values if self.shape(value) == self.shape(x)], x)

    def reshape(self, x, shape):
        """Spells the batch's axis as a literal, as -1 or with shape arithmetic."""
        batch = [axis for axis, size in enumerate(shape) if size % ROWS == 0]
        if len(batch) != 1 or self.chance(self.mixing):
            return self.Reshape(x, shape)
        before, size, after = shape[: batch[0]], shape[batch[0]], shape[batch[0] + 1 :]
        if self.chance():
            return self.Reshape(x, [*before, -1, *after], shape=shape)
        rows = self.Gather(self.Shape(self.values[0]), [0])
        rows = self.Mul(rows, [size // ROWS]) if size != ROWS else rows
        return self.Reshape(x, self.Concat(*[part for part in [before, rows, after] if part], axis=0), shape=shape)

    def grow(self):
        x = self.values[-1] if self.chance(0.85) else self.pick(*self.values)
        nodes, weights = len(self.nodes), len(self.weights)
        try:
            y = self.pick(*self.layers)(self, x)
            require(1 <= len(self.shape(y)) <= 6 and math.prod(self.shape(y)) <= LARGEST and y not in self.values)
            self.values.append(y)
        except Unsuitable:
            del self.nodes[nodes:], self.weights[weights:]
