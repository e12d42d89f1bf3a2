"""Operators that move elements about or make constants."""

import itertools

import numpy as np
import pytest
from engine.graphs import Graph, check, floats
from onnx import numpy_helper

BIG = np.iinfo(np.int64).max


def counting(shape, dtype):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int16, np.int64])
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (1, 19, 1, 33)], ids=str)
def test_every_transpose(engine, shape, dtype):
    g = Graph()
    x = g.input(shape, dtype)
    check(
        engine,
        g.model(*(g.Transpose(x, perm=perm) for perm in itertools.permutations(range(4)))),
        counting(shape, dtype),
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_slices_agree_with_numpy(engine, seed):
    rng = np.random.default_rng(seed)
    array = counting((4, 5, 6), [np.float32, np.int64][seed % 2])
    g = Graph()
    x = g.input(array.shape, array.dtype)
    if seed >= 2:
        x = g.Transpose(x, perm=[2, 0, 1])
    source = array.transpose(2, 0, 1) if seed >= 2 else array
    outputs, expected = [], []
    for _ in range(60):
        axes = rng.permutation(3)[: rng.integers(1, 4)]
        starts, ends = rng.integers(-4, 8, len(axes)), rng.choice([-BIG, -3, -1, 0, 2, 4, 9, BIG], len(axes))
        steps = rng.choice([-BIG, -2, -1, 1, 1, 3, BIG], len(axes))
        cuts = {axis: slice(*bounds) for axis, *bounds in zip(axes, starts, ends, steps, strict=True)}
        outputs.append(g.Slice(x, starts, ends, axes - 3, steps))
        expected.append(source[tuple(cuts.get(axis, slice(None)) for axis in range(3))])
    check(engine, g.model(*outputs), array, expected=expected)


def test_splitting_joining_and_repeating(engine):
    g = Graph()
    x = g.input([2, 7, 1])
    outputs = [*g.Split(x, axis=1, num_outputs=3, outputs=3), *g.Split(x, [0, 2, 5], axis=-2, outputs=3)]
    outputs += [g.Concat(x, floats(2, 7, 1), g.Neg(x), axis=axis) for axis in range(3)]
    outputs += [g.Concat(*outputs[3:6], axis=1), g.Expand(x, [3, 1, 1, 4]), g.Expand(x, [1]), g.Tile(x, [2, 1, 3])]
    check(engine, g.model(*outputs, g.Tile(x, [1, 0, 1])), floats(2, 7, 1))


def test_views_cost_no_step(engine):
    g = Graph()
    x = g.input([2, 1, 6])
    outputs = [g.Reshape(x, [0, -1, 2]), g.Flatten(x, axis=-1), g.Flatten(x, axis=3), g.Squeeze(x), g.Identity(x)]
    outputs += [
        g.Unsqueeze(x, [-1, 0]),
        g.Dropout(x),
        g.Transpose(x, perm=[1, 0, 2]),
        g.Slice(x, [0], [9]),
        g.Cast(x, to=1),
    ]
    assert check(engine, g.model(*outputs), floats(2, 1, 6)).steps == []


def test_attributes_of_old_opsets(engine):
    g = Graph(opset=9)
    x = g.input([4, 1, 6])
    outputs = [g.Squeeze(x, axes=[1]), g.Unsqueeze(x, axes=[1]), g.Slice(x, starts=[1], ends=[-1], axes=[2])]
    check(engine, g.model(*outputs, *g.Split(x, split=[1, 3], outputs=2), g.Clip(x, max=0.5)), floats(4, 1, 6))


def test_constants_fold(engine):
    g = Graph()
    x = g.input([3, 4])
    seven = numpy_helper.from_array(np.int32([7]))
    outputs = [g.Shape(x, start=-1), g.Size(x), g.ConstantOfShape(g.Shape(x), value=seven), g.EyeLike(x, k=1)]
    outputs += [g.Range(10, 3, -3), g.Range(0.0, 1.0, 0.3), g.Range(5, 5, 1), g.Constant(value_floats=[1.0, 2.0])]
    plan = check(engine, g.model(*outputs, g.Tanh(g.Constant(value_float=1.0))), floats(3, 4))
    assert plan.steps == []
    assert all(is_shared for _, _, is_shared in plan.outputs)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_floats_keep_their_declared_type(engine, dtype):
    g = Graph()
    weight = g.weight(floats(5).astype(dtype))
    check(engine, g.model(g.Add(g.input(["N", 5], dtype), weight), g.Identity(weight)), floats(2, 5).astype(dtype))
