"""Reductions, ranking and normalisation, where ONNX's node tests and the random graphs do not look."""

import numpy as np
import pytest
from engine.graphs import Graph, check, floats

INTEGER_TYPES = [np.int8, np.uint8, np.int32, np.int64, np.uint64]


def one_node(op, x, *operands, opset=21, **attributes):
    g = Graph(opset)
    y = getattr(g, op)(g.input(x.shape, x.dtype), *operands, **attributes)
    return g.model(*y) if isinstance(y, list) else g.model(y)


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_integers_keep_their_whole_range(engine, dtype):
    limits = np.iinfo(dtype)
    x = np.array([[limits.max - 1, limits.min, limits.max, 3], [1, limits.max, 0, limits.min + 1]], dtype)
    for op, function in [("ReduceMax", np.max), ("ReduceMin", np.min), ("ReduceSum", np.sum)]:
        check(engine, one_node(op, x, [1], keepdims=0), x, expected=[function(x, 1).astype(dtype)])
    check(engine, one_node("ArgMax", x, axis=1, keepdims=0), x, expected=[x.argmax(1)])
    check(engine, one_node("CumSum", x, 1), x, expected=[x.cumsum(1, dtype)])
    smallest = [np.sort(x)[:, :3], np.argsort(x, kind="stable")[:, :3]]
    check(engine, one_node("TopK", x, [3], largest=0, outputs=2), x, expected=smallest)


@pytest.mark.parametrize("shape", [(1, 3_000_000), (1, 300_000, 3), (2, 70, 5000)])
def test_long_sums_stay_accurate_and_pause(engine, shape):
    x = np.abs(floats(*shape)) + np.float32(0.1)
    for op, function in [("ReduceMean", np.mean), ("ReduceMax", np.max)]:
        expected = function(x.astype(np.float64), 1).astype(np.float32)
        check(engine, one_node(op, x, [1], keepdims=0), x, expected=[expected])
        assert engine.pauses > 0


def test_top_k_breaks_ties_by_position_and_ranks_nan_highest(engine):
    x = np.round(floats(5, 200) * 3)
    x[1, 17] = np.nan
    for k in [1, 7, 200]:
        order = np.argsort(-np.nan_to_num(x, nan=np.inf), kind="stable")[:, :k]
        check(engine, one_node("TopK", x, [k], outputs=2), x, expected=[np.take_along_axis(x, order, 1), order])


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        *[(op, [], {}) for op in ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "GlobalMaxPool"]],
        *[(op, [], {}) for op in ["ReduceMax", "ReduceMin", "ReduceLogSumExp", "MeanVarianceNormalization"]],
        ("MaxPool", [], {"kernel_shape": [2, 2]}),
        ("LRN", [], {"size": 3}),
        ("LayerNormalization", [floats(5)], {}),
        ("Resize", ["", [1.0, 1.0, 2.0, 2.0]], {"mode": "linear"}),
    ],
)
def test_a_nan_is_never_hidden(engine, op, operands, attributes):
    x = floats(1, 3, 4, 5)
    engine.load(one_node(op, x, *operands, **attributes))
    for position in range(0, x.size, 7):
        poisoned = x.copy()
        poisoned.flat[position] = np.nan
        assert np.isnan(engine.predict([poisoned])[0]).any()


def test_log_sum_exp_of_infinities(engine):
    x = np.array([[-np.inf, -np.inf], [np.inf, 1], [-np.inf, 2], [1e30, 1e30]], np.float32)
    check(engine, one_node("ReduceLogSumExp", x, [1], keepdims=0), x, expected=[np.logaddexp(x[:, 0], x[:, 1])])


def test_layer_normalisation_survives_a_large_mean(engine):
    x = floats(4, 64) + np.float32(1000)
    exact = x.astype(np.float64)
    expected = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(engine.run(one_node("LayerNormalization", x, [1.0]), [x])[0], expected, atol=3e-4)


def test_layer_normalisation_of_a_constant_row_is_zero(engine):
    x = np.repeat(floats(50, 1), 27, axis=1)
    assert not engine.run(one_node("LayerNormalization", x, [1.0], epsilon=1e-12), [x])[0].any()


def test_resizing_one_pixel_repeats_it_exactly(engine):
    x = floats(1, 50, 1, 1)
    model = one_node("Resize", x, "", [1.0, 1.0, 3.0, 7.0], mode="linear")
    assert np.array_equal(engine.run(model, [x])[0], np.broadcast_to(x, (1, 50, 3, 7)))


def test_old_softmax_flattens_the_trailing_axes(engine):
    x = floats(2, 3, 4)
    check(engine, one_node("Softmax", x, opset=11), x)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("InstanceNormalization", [floats(8), floats(8)], {}),
        ("GroupNormalization", [floats(8), floats(8)], {"num_groups": 2}),
        ("Softmax", [], {"axis": 1}),
        ("AveragePool", [], {"kernel_shape": [2, 2]}),
        ("Resize", ["", [1.0, 1.0, 2.0, 2.0]], {}),
        ("Resize", ["", [1.0, 1.0, 2.0, 2.0]], {"mode": "linear"}),
        ("Pad", [[0, 0, 1, 1, 0, 0, 1, 1]], {"mode": "reflect"}),
        ("Pad", [[0, 0, 1, 1, 0, 0, 1, 1], 2.0], {}),
        ("ReduceMean", [[3]], {}),
    ],
)
def test_channels_stay_last_between_convolutions(engine, op, operands, attributes):
    g = Graph()
    image = g.Conv(g.Transpose(g.input(["N", 9, 9, 3]), perm=[0, 3, 1, 2]), floats(8, 3, 1, 1))
    y = g.Conv(getattr(g, op)(image, *operands, **attributes), floats(4, 8, 1, 1))
    plan = check(engine, g.model(g.Transpose(y, perm=[0, 2, 3, 1])), floats(2, 9, 9, 3))
    assert plan.splits_rows and "transpose" not in [step.kernel for step in plan.steps]
