"""MatMul and Gemm, against NumPy in float64."""

import itertools

import numpy as np
import pytest
from engine.graphs import Graph, assert_close, check, floats
from engine.runner import ISAS, Refused

SHAPES = [((7,), (7,)), ((3, 7), (7,)), ((7,), (7, 5)), ((2, 3, 70), (70, 19)), ((5, 9), (2, 9, 1)), ((9,), (2, 9, 4)),
          ((2, 1, 3, 4), (5, 4, 17)), ((13, 40), (1, 1, 40, 3)), ((3, 0), (0, 4)), ((0, 3), (3, 4))]  # fmt: skip


def operands(graph, arrays, constant):
    """The names of the arrays, of which those numbered in `constant` are weights, and the arrays to send."""
    names = [a if i in constant else graph.input(a.shape, a.dtype) for i, a in enumerate(arrays)]
    return names, [a for i, a in enumerate(arrays) if i not in constant]


@pytest.mark.parametrize("isa", ISAS[1:])
@pytest.mark.parametrize("constant", [(), (0,), (1,)])
def test_matmul_broadcasts_as_numpy_does(engine, isa, constant):
    for shapes in SHAPES:
        g, arrays = Graph(), [floats(*shape) for shape in shapes]
        names, fed = operands(g, arrays, constant)
        expected = [np.asarray(arrays[0].astype(np.float64) @ arrays[1], np.float32)]
        model = g.model(g.MatMul(*names))
        check(engine, model, *fed, expected=expected, isa=isa, imported=False)
        assert_close(engine.run(model, fed, math="blas", samples=3, imported=False), expected)


@pytest.mark.parametrize("constant", [(), (1,), (1, 2), (0, 1)])
def test_gemm_transposes_scales_and_adds(engine, constant):
    for swap_a, swap_b, c_shape in itertools.product([0, 1], [0, 1], [(), (5,), (3, 1), (3, 5)]):
        g, a, b, c = Graph(), floats(3, 11), floats(11, 5), floats(*c_shape)
        names, fed = operands(g, [a.T if swap_a else a, b.T if swap_b else b, c], constant)
        y = g.Gemm(*names, transA=swap_a, transB=swap_b, alpha=0.5, beta=-2.0)
        expected = [(0.5 * a.astype(np.float64) @ b - 2 * c).astype(np.float32)]
        check(engine, g.model(y), *fed, expected=expected, imported=False)


def test_integers_are_multiplied_exactly(engine):
    g, a = Graph(), np.arange(12).reshape(2, 2, 3) + 2**40
    check(engine, g.model(g.MatMul(g.input(a.shape, np.int64), [[1], [-2], [3]])), a, expected=[a @ [[1], [-2], [3]]])


def test_transposes_before_a_product_cost_no_step(engine):
    g = Graph()
    queries, keys = (g.Transpose(g.input([2, 5, 3, 4]), perm=perm) for perm in ([0, 2, 1, 3], [0, 2, 3, 1]))
    plan = check(engine, g.model(g.MatMul(queries, keys)), floats(2, 5, 3, 4, seed=1), floats(2, 5, 3, 4, seed=2))
    assert len(plan.steps) == 1


def test_a_layer_is_one_step_and_splits_rows(engine):
    g = Graph()
    x = g.input(["N", 21])
    plan = check(engine, g.model(g.Tanh(g.Add(g.Gemm(x, floats(21, 21), floats(21)), x))), floats(9, 21))
    assert len(plan.steps) == 1
    assert plan.splits_rows


def test_a_sum_over_the_first_axis_does_not_split_rows(engine):
    g = Graph()
    x = g.input(["N", 4])
    assert not check(engine, g.model(g.Gemm(x, x, transA=1)), floats(3, 4)).splits_rows


def test_inner_sizes_must_agree(engine):
    g = Graph()
    with pytest.raises(Refused, match="inner sizes are 4 and 5"):
        engine.run(g.model(g.MatMul(g.input([2, 4]), floats(5, 3))), [floats(2, 4)], imported=False)
