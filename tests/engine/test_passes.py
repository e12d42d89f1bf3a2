"""Each pass keeps the answer, saves the steps that it should, and leaves alone what only looks like its pattern."""

import numpy as np
import pytest
from engine.graphs import Graph, assert_close, check, floats, reference

ROOT_2 = 2**0.5


def dense(g, x, inputs=6, outputs=6):
    return g.MatMul(x, floats(inputs, outputs, seed=len(g.nodes)) / 3)


def conv(g, x, inputs=4, outputs=4):
    return g.Conv(x, floats(outputs, inputs, 3, 3, seed=len(g.nodes)) / 6, floats(outputs), pads=[1, 1, 1, 1])


def batch_norm(g, x, channels):
    scale, shift, mean, deviation = floats(4, channels)
    return g.BatchNormalization(x, scale, shift, mean, deviation**2 + 0.1)


def erf_gate(g, x, divisor=ROOT_2):
    return g.Add(g.Erf(g.Div(x, divisor)), 1.0)


def tanh_gate(g, x):
    return g.Add(g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), 0.7978845608)), 1.0)


def root_mean_square(g, x, axis=-1):
    return g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [axis]), 1e-3))


def layer_norm(g, x, axis=-1):
    centred = g.Sub(x, g.ReduceMean(x, [axis]))
    return g.Add(g.Mul(g.Div(centred, root_mean_square(g, centred, axis)), floats(6, seed=1)), floats(6, seed=2))


# Each takes the product x @ W, of shape [N, 6, 6], and x. The number is the steps in all.
AFTER_DENSE = {
    "bias and activation": (1, lambda g, y, x: g.Tanh(g.Add(floats(6), y))),
    "scales and shifts": (1, lambda g, y, x: g.Div(g.Sub(g.Mul(g.Add(y, floats(6)), 3.0), floats(1, 6)), floats(6))),
    "residual": (1, lambda g, y, x: g.Relu(g.Add(x, g.Add(y, floats(6))))),
    "residual computed later": (2, lambda g, y, x: g.Add(y, g.Abs(x))),
    "activation after a view": (1, lambda g, y, x: g.Clip(g.Flatten(y), 0.0, 0.5)),
    "silu": (1, lambda g, y, x: g.Mul(g.Sigmoid(y), y)),
    "quick gelu": (1, lambda g, y, x: g.Mul(y, g.Sigmoid(g.Mul(y, 1.702)))),
    "mish": (1, lambda g, y, x: g.Mul(y, g.Tanh(g.Softplus(y)))),
    "gelu, halved last": (1, lambda g, y, x: g.Mul(g.Mul(y, erf_gate(g, y)), 0.5)),
    "gelu, halved first": (1, lambda g, y, x: g.Mul(g.Mul(y, 0.5), erf_gate(g, y))),
    "gelu by tanh": (1, lambda g, y, x: g.Mul(g.Mul(y, 0.5), tanh_gate(g, y))),
    "hard swish": (1, lambda g, y, x: g.Mul(y, g.HardSigmoid(y, alpha=1 / 6))),
    "hard swish by relu6": (1, lambda g, y, x: g.Div(g.Mul(y, g.Clip(g.Add(y, 3.0), 0.0, 6.0)), 6.0)),
    "layer norm": (2, lambda g, y, x: layer_norm(g, y)),
    "rms norm": (2, lambda g, y, x: g.Mul(floats(6), g.Mul(y, g.Div(1.0, root_mean_square(g, y))))),
    "softmax": (2, lambda g, y, x: g.Div(g.Exp(y), g.ReduceSum(g.Exp(y), [2]))),
    "log softmax": (2, lambda g, y, x: g.Sub(y, g.Log(g.ReduceSum(g.Exp(y), [2])))),
    "softmax over two axes": (3, lambda g, y, x: g.Div(g.Exp(y), g.ReduceSum(g.Exp(y), [1, 2]))),
    "twins": (2, lambda g, y, x: g.Sub(g.Exp(y), g.Exp(y))),
    "scaled input": (2, lambda g, y, x: dense(g, g.Unsqueeze(g.Div(g.Abs(y), 255.0), [1]))),
    "scaled input read twice": (3, lambda g, y, x: g.Add(dense(g, scaled := g.Mul(g.Abs(y), 3.0)), scaled)),
    "channels scaled, shifted and activated": (
        3,
        lambda g, y, x: g.Relu(g.Add(g.Mul(g.Tanh(y), floats(6)), floats(6))),
    ),
    "bias along another axis": (2, lambda g, y, x: g.Add(y, floats(6, 1))),
    "bias after an activation": (2, lambda g, y, x: g.Add(g.Relu(y), floats(6))),
    "bias after a view that regroups": (2, lambda g, y, x: g.Add(g.Reshape(y, [0, 12, 3]), floats(3))),
    "scale after a residual": (2, lambda g, y, x: g.Mul(g.Add(y, x), floats(6))),
    "constant divided": (2, lambda g, y, x: g.Div(1.0, g.Add(y, 9.0))),
    "division by zero": (2, lambda g, y, x: g.Div(y, np.float32([1, 0, 1, 1, 1, 1]))),
    "product read twice": (3, lambda g, y, x: g.Sub(g.Relu(y), y)),
    "product added to itself": (2, lambda g, y, x: g.Add(y, y)),
    "gate of something else": (3, lambda g, y, x: g.Mul(y, g.Sigmoid(x))),
    "not quite gelu": (4, lambda g, y, x: g.Mul(y, erf_gate(g, y, 1.41))),
    "not quite hard swish": (3, lambda g, y, x: g.Mul(y, g.HardSigmoid(y))),
    "norm along another axis": (9, lambda g, y, x: layer_norm(g, y, axis=1)),
}


@pytest.mark.parametrize("case", AFTER_DENSE)
def test_what_follows_a_product(engine, case):
    steps, build = AFTER_DENSE[case]
    g = Graph()
    x = g.input(["N", 6, 6])
    assert len(check(engine, g.model(build(g, dense(g, x), x)), floats(2, 6, 6)).steps) == steps


def test_a_product_that_is_an_output_keeps_its_value(engine):
    g = Graph()
    y = dense(g, g.input(["N", 6]))
    check(engine, g.model(g.Relu(g.Identity(y)), y), floats(2, 6))


def test_layers_that_share_weights_keep_their_own_scales(engine):
    g = Graph()
    x, weights = g.input(["N", 20]), g.weight(floats(20, 20))
    check(engine, g.model(g.Mul(g.MatMul(g.Mul(g.MatMul(x, weights), floats(20)), weights), 2.0)), floats(2, 20))


def test_a_step_says_what_was_fused_into_it(engine):
    g = Graph()
    y = g.Relu(g.Add(g.MatMul(g.input(["N", 6]), floats(6, 5), name="hidden"), floats(5)))
    (step,) = check(engine, g.model(y), floats(1, 6)).steps
    assert (step.name, step.op, step.shape, step.flops) == ("hidden", "MatMul+Add+Relu", (1, 5), 60)


def test_convolutions_stay_channels_last_from_first_to_last(engine):
    g = Graph()
    stem = g.Relu(batch_norm(g, conv(g, g.Transpose(g.input(["N", 6, 5, 4]), perm=[0, 3, 1, 2])), 4))
    block = g.Relu(g.Add(conv(g, g.PRelu(stem, floats(4, 1, 1))), stem))
    gated = g.Mul(block, g.Sigmoid(g.GlobalAveragePool(block)))
    joined = g.Concat(g.Slice(gated, [1], [3], [1]), stem, axis=1)
    pooled = g.MaxPool(conv(g, joined, inputs=6), kernel_shape=[2, 2])
    plan = check(engine, g.model(g.Gemm(g.Flatten(pooled), floats(3, 80), transB=1)), floats(2, 6, 5, 4))
    assert "transpose" not in [step.kernel for step in plan.steps]
    assert [step.op for step in plan.steps if "Conv" in step.op and step.flops] == [
        "Conv+BatchNormalization+Relu",
        "Conv+Add+Relu",
        "Conv",
    ]


@pytest.mark.parametrize("pads", [[0, 0, 1, 0, 0, 0, 2, 1], [0, 0, -1, 0, 0, 0, 0, 1]], ids=str)
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_padding_before_a_convolution(engine, pads, value):
    g = Graph()
    check(engine, g.model(conv(g, g.Pad(g.input(["N", 4, 5, 6]), pads, value))), floats(2, 4, 5, 6))


@pytest.mark.parametrize("seed", range(6))
def test_transposes_pass_through_any_mixture_of_operands(engine, seed):
    rng = np.random.default_rng(seed)
    g = Graph()
    values = [g.input([3, 3, 3]), g.input([3, 1]), g.weight(floats(3, 1, 3))]
    for _ in range(40):
        a, b = g.Add(values[0], 0.0) if len(values) == 3 else values[-1], values[rng.integers(len(values))]
        a = g.Transpose(a, perm=rng.permutation(3).tolist())
        values.append(g.Tanh([g.Add, g.Mul, g.Sub][rng.integers(3)](*([a, b] if rng.integers(2) else [b, a]))))
    check(engine, g.model(g.Concat(*values[-3:], axis=1), dense(g, g.Flatten(a), 9)), floats(3, 3, 3), floats(3, 1))


def test_the_arena_is_reused(engine):
    g = Graph()
    y = g.input([1024])
    for _ in range(50):
        y = g.Add(g.Sin(y), y)
    assert check(engine, g.model(y), floats(1024) / 100 + 3).sample_size == 3 * 4096


@pytest.mark.parametrize("width", [64, 400], ids=["on the heap", "in huge pages"])
def test_plans_share_their_packed_weights(engine, width):
    g = Graph()
    model = g.model(g.Mul(g.MatMul(g.input(["N", "T", width]), g.Transpose(floats(width, width))), floats(width)))
    size = check(engine, model, floats(1, 25, width)).network_size
    assert_close(engine.predict([floats(1, 29, width)]), reference(model, [floats(1, 29, width)]))
    assert engine.plan.network_size == size
