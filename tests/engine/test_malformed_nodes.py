"""A node with nonsense for attributes, shapes, types or indices runs or is refused; it never crashes the engine.

The sanitizers' build is the one that tells. PREDICTD_MUTATION_SEEDS=FIRST:END runs other seeds than the usual ones.
"""

import os
import random

import numpy as np
import onnx
import pytest
from engine.node_cases import models_by_operator
from engine.runner import Crashed, Refused
from onnx import AttributeProto, helper, numpy_helper

SEEDS = range(*map(int, os.environ.get("PREDICTD_MUTATION_SEEDS", "0:3000").split(":")))
INTEGERS = [0, 0, 1, 1, 2, 3, 5, 8, 9, 64, -1, -1, -2, -9, 2**16, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0, -1, 0.5, 3, 1e-30, 1e6, 3e38, np.inf, -np.inf, np.nan]
WORDS = ["", "SAME_UPPER", "VALID", "cubic", "linear", "reflect", "wrap", "mean", "tf_crop_and_resize", "...ii,j->i"]
TYPES = [np.float32, np.int64, np.int32, np.uint8, np.uint64, np.bool_]


def mutated_list(rng, values, choices):
    values = list(values)
    if not values or rng.random() < 0.25:
        return [rng.choice([*values, *values, *choices]) for _ in range(rng.choice([1, 2, 3, 4, 6, 9]))]
    values[rng.randrange(len(values))] = rng.choice(choices)
    return values


def mutate_attribute(rng, node):
    known = onnx.defs.get_schema(node.op_type, node.domain).attributes
    if not known:
        return
    name = rng.choice(sorted(known))
    old = next((attribute for attribute in node.attribute if attribute.name == name), AttributeProto())
    value = {
        AttributeProto.INT: rng.choice(INTEGERS),
        AttributeProto.FLOAT: float(rng.choice(FLOATS)),
        AttributeProto.STRING: rng.choice([*WORDS, bytes(mutated_list(rng, old.s, b"ij,.->"))]),
        AttributeProto.INTS: mutated_list(rng, old.ints, INTEGERS),
        AttributeProto.FLOATS: [float(x) for x in mutated_list(rng, old.floats, FLOATS)],
    }.get(int(known[name].type))
    if old.name:
        node.attribute.remove(old)
    if value is not None and rng.random() < 0.9:
        node.attribute.append(helper.make_attribute(name, value))


def mutated_array(rng, array):
    kind = rng.randrange(5)
    with np.errstate(all="ignore"):
        if kind == 0:
            return array.astype(rng.choice(TYPES))
        if kind <= 2 or not array.size:
            shape = mutated_list(rng, array.shape, [0, 1, 1, 2, 3])[:8] if rng.random() < 0.9 else []
            return np.resize(array, shape) if np.prod(shape) < 10_000 else array
        array = array.copy()
        value = np.array(rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS))
        array.flat[rng.randrange(array.size)] = value.astype(array.dtype)
        return array


def mutate(rng, model, arrays):
    graph, node, kind = model.graph, model.graph.node[0], rng.random()
    if kind < 0.4:
        mutate_attribute(rng, node)
    elif kind < 0.45 and node.input:
        node.input[rng.randrange(len(node.input))] = rng.choice(["", *node.input])
    elif kind < 0.5:
        model.opset_import[0].version = rng.randint(7, 24)
    elif kind < 0.7 and graph.initializer:
        weight = rng.choice(graph.initializer)
        weight.CopyFrom(numpy_helper.from_array(mutated_array(rng, numpy_helper.to_array(weight)), weight.name))
    elif arrays:
        index = rng.randrange(len(arrays))
        arrays[index] = mutated_array(rng, arrays[index])


def malformed(seed, operators):
    rng = random.Random(seed)
    sound, arrays = rng.choice(models_by_operator()[rng.choice(operators)])
    model, arrays = onnx.ModelProto.FromString(sound.SerializeToString()), list(arrays)
    for _ in range(rng.choice([1, 1, 2, 3])):
        mutate(rng, model, arrays)
    for port, array in zip(model.graph.input, arrays, strict=True):
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        port.CopyFrom(helper.make_tensor_value_info(port.name, dtype, array.shape))
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    return model, arrays


def test_malformed_nodes_never_crash(engine):
    operators = sorted({name for name, *_ in engine.operators()} & set(models_by_operator()))
    refused, crashes = 0, []
    for seed in SEEDS:
        model, arrays = malformed(seed, operators)
        try:
            engine.run(model, arrays, samples=2 if arrays else 1, memory_limit=2**24, loop_limit=100, imported=False)
        except Refused:
            refused += 1
        except Crashed:
            crashes.append(f"seed {seed}: {helper.printable_node(model.graph.node[0])} {[a.shape for a in arrays]}")
    if crashes:
        pytest.fail("\n".join(crashes), pytrace=False)
    assert len(SEEDS) / 5 < refused < len(SEEDS) * 4 / 5
