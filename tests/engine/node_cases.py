"""The node tests of the installed onnx package, as models that the engine can take."""

import collections
import functools
import re
import warnings

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

# The inputs that are shapes or axes, which are bound as constants.
SHAPE_INPUTS = {op.name: [1] for op in onnx.defs.get_all_schemas() if op.name.startswith(("Reduce", "Cum"))} | {
    **{
        op: [1]
        for op in [
            "CenterCropPad",
            "Expand",
            "OneHot",
            "Reshape",
            "Split",
            "Squeeze",
            "Tile",
            "TopK",
            "Unsqueeze",
            "Upsample",
        ]
    },
    "AffineGrid": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "Dropout": [1, 2],
    "Loop": [0, 1],
    "MaxUnpool": [2],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
}


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they overflow on purpose
        return {case.name: case for case in collect_testcases(None)}


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def original(case):
    """The case of which this one spells out the operator as a function, or the case itself."""
    return all_cases().get(re.sub(r"_expanded(_ver\d+)?$", "", case.name), case)


def as_array(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return value if isinstance(value, list) or value is None else np.asarray(value)


def bind_shapes(case):
    """Gives the model with its shape inputs as weights, and the arrays that are left to send."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    arrays = dict(zip((port.name for port in model.graph.input), map(as_array, case.data_sets[0][0]), strict=True))
    for node in original(case).model.graph.node:
        for name in (node.input[i] for i in SHAPE_INPUTS.get(node.op_type, []) if i < len(node.input)):
            if name in arrays:
                model.graph.initializer.append(numpy_helper.from_array(arrays.pop(name), name))
                model.graph.input.remove(next(port for port in model.graph.input if port.name == name))
    return model, list(arrays.values())


@functools.cache
def models_by_operator():
    """Gives bind_shapes() of each small case that is one node on plain arrays."""
    found = collections.defaultdict(list)
    for case in all_cases().values():
        if original(case) is case and all(isinstance(x, np.ndarray | np.generic) for x in case.data_sets[0][0]):
            model, arrays = bind_shapes(case)
            if all(array.dtype.kind in "fiub" and array.size < 5000 for array in arrays):
                found[model.graph.node[0].op_type].append((model, arrays))
    return dict(found)
