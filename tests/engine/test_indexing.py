"""Gathering, scattering, padding and Einsum, where ONNX's node tests and the random graphs do not look."""

import numpy as np
import pytest
from engine.graphs import Graph, check, floats
from engine.runner import BAD_INPUT, BAD_MODEL, Refused

INDEXED = {
    "Gather": lambda g, indices: g.Gather(floats(5, 3), indices),
    "GatherElements": lambda g, indices: g.GatherElements(floats(2, 5), indices, axis=1),
    "GatherND": lambda g, indices: g.GatherND(floats(5, 3), indices),
    "ScatterElements": lambda g, indices: g.ScatterElements(floats(2, 5), indices, floats(2, 1), axis=1),
    "ScatterND": lambda g, indices: g.ScatterND(floats(5, 3), indices, floats(2, 3)),
}


@pytest.mark.parametrize("op", INDEXED)
@pytest.mark.parametrize("index", [5, -6, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_fails_the_request_and_names_the_range(engine, op, index):
    g = Graph()
    model = g.model(INDEXED[op](g, g.input([2, 1], np.int64)))
    with pytest.raises(Refused, match=f"{op}.*index {index} is out of range, expected -5 to 4") as refusal:
        engine.run(model, [np.array([[0], [index]])])
    assert refusal.value.code == BAD_INPUT
    check(engine, model, np.array([[-5], [4]]))


def test_a_constant_index_out_of_range_refuses_the_model(engine):
    g = Graph()
    with pytest.raises(Refused, match="index 3 is out of range") as refusal:
        engine.run(g.model(g.Gather(g.input([1, 3]), 3, axis=1)), [floats(1, 3)])
    assert refusal.value.code == BAD_MODEL


def test_a_shape_that_depends_on_data_is_refused_by_name(engine):
    g = Graph()
    with pytest.raises(Refused, match=r"NonZero.*depends on a request's data"):
        engine.run(g.model(g.NonZero(g.input([1, 3]))), [floats(1, 3)])


def test_nonzero_and_compress_work_on_constants(engine):
    g = Graph()
    x = g.input(["N", 4])
    model = g.model(g.NonZero(np.tri(3, 4, dtype=np.float32)), g.Compress(x, [True, False, True], axis=1))
    assert check(engine, model, floats(1, 4)).splits_rows


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 8, 9, 16])
def test_slices_of_any_size_are_gathered(engine, dtype, width):
    g, x = Graph(), (floats(2, 6, width) * 2).astype(np.int64).astype(dtype)
    model = g.model(g.Gather(g.input(x.shape, dtype), g.input([2, 2], np.int32), axis=1))
    check(engine, model, x, np.array([[5, -1], [0, 2]], np.int32))


def test_a_long_gather_pauses(engine):
    g = Graph()
    check(engine, g.model(g.Gather(floats(9, 500), g.input([1, 3000], np.int64))), np.arange(3000)[None] % 9)
    assert engine.pauses > 3


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_padding_may_be_longer_than_its_axis(engine, mode):
    g, x = Graph(), floats(2, 3, 4)
    model = g.model(g.Pad(g.input(x.shape), [0, 7, 1, 1, 2, 9], mode=mode))
    check(engine, model, x, expected=[np.pad(x, [(0, 1), (7, 2), (1, 9)], mode=mode)])


def test_an_old_one_hot_ignores_negative_indices(engine):
    g = Graph(9)
    model = g.model(g.OneHot(g.input([3], np.int64), 2, [0.0, 1.0]))
    check(engine, model, np.array([-1, 1, 2]), expected=[np.array([[0, 0], [0, 1], [0, 0]], np.float32)])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("bi,oij,bj->bo", [(3, 4), (2, 4, 5), (3, 5)]),
        ("iji,jkk->ki", [(3, 2, 3), (2, 4, 4)]),
        ("iii", [(3, 3, 3)]),
        ("ij,ij->", [(3, 1), (3, 4)]),
        ("aB, c", [(2, 3), (4,)]),
        (",i->i", [(), (3,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_einsum_agrees_with_numpy(engine, equation, shapes, dtype):
    g = Graph()
    arrays = [np.asarray(floats(*shape, seed=i) * 4).astype(dtype) for i, shape in enumerate(shapes)]
    model = g.model(g.Einsum(*(g.input(shape, dtype) for shape in shapes), equation=equation))
    model.graph.output[0].type.tensor_type.elem_type = model.graph.input[0].type.tensor_type.elem_type
    check(engine, model, *arrays, expected=[np.asarray(np.einsum(equation, *arrays))])


@pytest.mark.parametrize(
    "equation", ["ij,jk->ii", "ij,jk->z", "ij->i", "ij,jk,kl", "ijk,jk", "ij,ij", "i.j,jk", "ij,jk-"]
)
def test_a_bad_equation_is_quoted(engine, equation):
    g = Graph()
    model = g.model(g.Einsum(g.input([2, 3]), g.input([3, 4]), equation=equation))
    with pytest.raises(Refused, match="Einsum") as refusal:
        engine.run(model, [floats(2, 3), floats(3, 4)])
    assert f'"{equation}"' in str(refusal.value)


@pytest.mark.parametrize("batch", [1, "N"])
def test_tuples_that_name_row_0_mean_every_row_only_in_a_fixed_batch(engine, batch):
    g, x = Graph(), floats(3, 4)
    given = g.input([batch, 4])
    model = g.model(g.ScatterND(given, [[[0, 1]]], g.GatherND(given, [[[0, 3]]])))
    expected, rows = x.copy(), slice(None) if batch == 1 else 0
    expected[rows, 1] = x[rows, 3]
    assert check(engine, model, x, expected=[expected]).splits_rows == (batch == 1)
