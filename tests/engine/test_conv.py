"""Conv and ConvTranspose, on seeded random geometry, against ONNX Runtime."""

import numpy as np
import pytest
from engine.graphs import Graph, assert_close, check, floats, reference
from engine.runner import ISAS, Refused


def random_case(random, op):
    """A model of one node, and its inputs."""
    rank, group = int(random.integers(1, 4)), int(random.choice([1, 1, 2, 3, 19]))
    channels, filters = (int(random.choice([1, 2] if group > 3 else [1, 2, 5, 11])) for _ in range(2))
    kernel, strides, dilations = (random.integers(1, top, rank) for top in (4, 4, 3))
    pads = random.integers(0, 3, (2, rank)) * random.integers(2)
    attributes = {"group": group, "strides": strides.tolist()}
    auto_pad = random.choice(["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    if auto_pad == "NOTSET":
        attributes |= {"pads": pads.ravel().tolist(), "dilations": dilations.tolist()}
    else:
        attributes["auto_pad"], pads = str(auto_pad), 0 * pads
        kernel = np.maximum(kernel, strides)  # else SAME needs negative padding, which ONNX leaves open
    if op == "Conv":
        least = np.maximum((kernel - 1) * dilations + 1 - pads.sum(0), 1)
        weights = floats(group * filters, channels, *kernel)
    else:
        least = 1 + pads.sum(0)
        weights = floats(group * channels, filters, *kernel)
        if auto_pad == "NOTSET":
            attributes["output_padding"] = random.integers(0, strides).tolist()
    x = floats(random.integers(1, 3), group * channels, *(least + random.integers(0, 15 // rank, rank)))
    g, parameters = Graph(), [weights, floats(group * filters)][: random.integers(1, 3)]
    if random.integers(4):
        return g.model(getattr(g, op)(g.input(x.shape), *parameters, **attributes)), [x]
    return g.model(getattr(g, op)(*(g.input(a.shape) for a in [x, *parameters]), **attributes)), [x, *parameters]


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("isa", ISAS[1:])
def test_random_geometry(engine, op, isa):
    random = np.random.default_rng(ISAS.index(isa))
    for _ in range(40):
        model, arrays = random_case(random, op)
        expected = reference(model, arrays)
        check(engine, model, *arrays, expected=expected, isa=isa, imported=False)
        assert_close(engine.run(model, arrays, math="blas", samples=2, imported=False), expected)


@pytest.mark.parametrize("isa", ISAS[1:])
@pytest.mark.parametrize(
    ("kernel", "size", "group", "channels"),
    [("Winograd", 3, 1, 19), ("depthwise", 3, 21, 21), ("packed", 1, 1, 12), ("packed", 5, 2, 12)],
)
def test_bias_residual_and_activation_are_fused(engine, isa, kernel, size, group, channels):
    g = Graph()
    x = g.Transpose(g.input(["N", 23, 14, channels]), perm=[0, 3, 1, 2])
    y = g.Conv(x, floats(channels, channels // group, size, size), floats(channels), pads=[size // 2] * 4, group=group)
    y = g.Transpose(g.Elu(g.Add(y, x)), perm=[0, 2, 3, 1])
    plan = check(engine, g.model(y), floats(2, 23, 14, channels), isa=isa, imported=False)
    assert [step.kernel for step in plan.steps if step.kernel == kernel] == [plan.steps[-1].kernel]
    assert plan.splits_rows


@pytest.mark.parametrize(("channels", "group"), [(3, 1), (16, 1), (16, 16)])
def test_a_pad_before_is_taken_over(engine, channels, group):
    g = Graph()
    x = g.Pad(g.input([1, channels, 9, 10]), [0, 0, 0, 3, 0, 0, 1, 2])
    y = g.Conv(x, floats(16, channels // group, 3, 3), pads=[1, 0, 0, 1], group=group)
    check(engine, g.model(y), floats(1, channels, 9, 10), imported=False)


def test_taps_that_see_only_padding_are_dropped(engine):
    g = Graph()
    plan = check(engine, g.model(g.Conv(g.input([1, 12, 1]), floats(10, 12, 5), pads=[2, 2])), floats(1, 12, 1))
    assert sum(step.flops for step in plan.steps) == 2 * 10 * 12


@pytest.mark.parametrize("output_shape", [[10, 8], [8, 6], [9, 4]])
def test_conv_transpose_gives_the_output_shape_asked_for(engine, output_shape):
    g = Graph()
    y = g.ConvTranspose(g.input([1, 2, 3, 3]), floats(2, 3, 3, 3), strides=[3, 2], output_shape=output_shape)
    check(engine, g.model(y), floats(1, 2, 3, 3), imported=False)


@pytest.mark.parametrize(
    ("weights", "attributes", "message"),
    [
        ((2, 3, 3), {}, "does not suit weights"),
        ((2, 4, 3), {"group": 0}, "group = 0"),
        ((2, 4, 9), {}, "does not fit"),
        ((2, 4, 0), {}, "empty"),
        ((2, 4, 3), {"kernel_shape": [2]}, "kernel_shape"),
        ((2, 4, 3), {"strides": [0]}, "strides"),
    ],
)
def test_bad_geometry_is_refused(engine, weights, attributes, message):
    g = Graph()
    model = g.model(g.Conv(g.input([1, 4, 5]), floats(*weights), **attributes))
    with pytest.raises(Refused, match=message):
        engine.run(model, [floats(1, 4, 5)], imported=False)


@pytest.mark.parametrize(("groups", "transposes"), [(1, 0), (3, 0), (12, 0), (8, 2)])
def test_group_norm_as_pytorch_exports_it_stays_channels_last(engine, groups, transposes):
    """Unless its groups cut through a channel."""
    g = Graph()
    x = g.Conv(g.Transpose(g.input(["N", 6, 7, 10]), perm=[0, 3, 1, 2]), floats(12, 10, 3, 2))
    y = g.InstanceNormalization(g.Reshape(x, [0, groups, -1]), floats(groups), floats(groups, seed=1))
    y = g.Relu(g.Add(g.Mul(g.Reshape(y, g.Shape(x)), floats(12, 1, 1)), floats(12, 1, 1, seed=2)))
    plan = check(engine, g.model(g.Transpose(y, perm=[0, 2, 3, 1])), floats(2, 6, 7, 10))
    assert sum(step.kernel == "transpose" for step in plan.steps) == transposes
    assert plan.splits_rows
