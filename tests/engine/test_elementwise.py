"""Elementwise operators, on shapes that broadcast in every way."""

import math

import numpy as np
import pytest
from engine.graphs import Graph, check, floats
from engine.runner import BAD_INPUT, ISAS, Refused

UNARY = [
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Celu", "Cos", "Cosh", "Elu", "Erf", "Exp",
    "Floor", "Gelu", "HardSigmoid", "HardSwish", "IsInf", "IsNaN", "LeakyRelu", "Log", "Mish", "Neg", "Reciprocal",
    "Relu", "Round", "Selu", "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan",
    "Tanh", "ThresholdedRelu",
]  # fmt: skip
SHAPE_PAIRS = [((), ()), ((5,), ()), ((), (19,)), ((3, 1), (17,)), ((2, 1, 4), (3, 1)), ((2, 3, 5), (2, 3, 5)),
               ((2, 3, 5), (3, 1)), ((1, 1), (1,)), ((0, 3), (3,)), ((64, 3), (3,)), ((70001,), (1,))]  # fmt: skip
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


@pytest.mark.parametrize("isa", ISAS[1:])
def test_unary_functions(engine, isa):
    g = Graph()
    x = g.input([3, 37])
    check(engine, g.model(*(getattr(g, op)(x) for op in UNARY)), floats(3, 37) * 2, isa=isa)


def test_erfc_as_tf2onnx_writes_it(engine):
    g, x = Graph(), np.float32([-3, -0.5, 0, 1, 6])
    model = g.model(g.Erfc(g.input([5])))
    np.testing.assert_allclose(engine.run(model, [x])[0], [math.erfc(each) for each in x], rtol=1e-6)


def test_attributes_of_activations(engine):
    g = Graph()
    x = g.input([41])
    outputs = [getattr(g, op)(x, alpha=0.7) for op in ["Celu", "Elu", "LeakyRelu", "ThresholdedRelu"]]
    outputs += [g.Selu(x, alpha=2.0, gamma=3.0), g.HardSigmoid(x, alpha=0.4, beta=0.1), g.Gelu(x, approximate="tanh")]
    outputs += [g.Shrink(x, bias=0.2, lambd=0.8), g.Clip(x, -0.5, 0.25), g.Clip(x, "", 0.5), g.Clip(x, 1.0, -1.0)]
    check(engine, g.model(*outputs), floats(41))


def test_no_function_hides_a_nan(engine):
    g = Graph()
    x = g.input([1])
    outputs = [getattr(g, op)(x) for op in UNARY if not op.startswith("Is")]
    outputs += [g.Clip(x, 0.0, 1.0), g.Max(x, 0.0), g.Min(1.0, x), g.Mul(x, 0.0)]
    assert np.isnan(engine.run(g.model(*outputs), [np.float32([np.nan])])).all()


@pytest.mark.parametrize("shapes", SHAPE_PAIRS, ids=str)
@pytest.mark.parametrize("is_constant", [False, True])
def test_binary_operators_broadcast(engine, shapes, is_constant):
    arrays = [floats(*shapes[0], seed=1), floats(*shapes[1], seed=2)]
    g = Graph()
    a, b = g.input(shapes[0]), g.weight(arrays.pop()) if is_constant else g.input(shapes[1])
    names = [
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Min",
        "Max",
        "Sum",
        "Mean",
        "Equal",
        "Less",
        "Greater",
        "LessOrEqual",
        "GreaterOrEqual",
    ]
    outputs = [getattr(g, op)(a, b) for op in names]
    outputs += [g.Sub(b, a), g.Pow(g.Abs(a), b), g.Mod(a, b, fmod=1), g.Where(g.Less(a, 0.0), b, a), g.Max(a, b, 0.5)]
    outputs += [g.Where(g.Less(a, b), 1.0, a), g.Where(g.Less(a, b), b, 0.0), g.Where(g.Less(a, b), 1, 2)]
    check(engine, g.model(*outputs), *arrays)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_as_numpy_does(engine, dtype):
    limits = np.iinfo(dtype)
    x, y = np.random.default_rng(0).integers(limits.min, limits.max, (2, 131), dtype, endpoint=True)
    y[y == 0] = 1
    g = Graph()
    a, b = g.input([131], dtype), g.input([131], dtype)
    cases = {"Add": x + y, "Sub": x - y, "Mul": x * y, "Mod": x % y, "Min": np.minimum(x, y), "Less": x < y}
    cases |= {"Div": (x - np.fmod(x, y)) // y, "BitwiseXor": x ^ y, "GreaterOrEqual": x >= y}
    outputs = [*(getattr(g, op)(a, b) for op in cases), g.Abs(a), g.BitwiseNot(a), g.Sign(a)]
    check(engine, g.model(*outputs), x, y, expected=[*cases.values(), np.abs(x), ~x, np.sign(x)])


def test_dividing_an_integer_by_zero_fails_the_request(engine):
    g = Graph()
    engine.load(g.model(g.Div([np.iinfo(np.int64).min], g.input([1], np.int64), name="ratio")))
    with pytest.raises(Refused, match='Div node "ratio": it divides an integer by zero') as refusal:
        engine.predict([np.int64([0])])
    assert refusal.value.code == BAD_INPUT
    assert engine.predict([np.int64([-1])]) == [np.iinfo(np.int64).min]


def test_special_powers_and_neutral_operands(engine):
    g = Graph()
    x = g.input([2, 9])
    outputs = [g.Pow(x, exponent) for exponent in (1.0, 2.0, 3.0, 0.5, -1.0, 4)]
    outputs += [g.Add(x, np.zeros((3, 1, 9), np.float32)), g.Sub(0.0, x), g.Div(1.0, x), g.Mul(x, x), g.PRelu(x, [0.3])]
    check(engine, g.model(*outputs), floats(2, 9))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.bool_, np.uint8, np.int8, np.int64])
def test_casts(engine, dtype):
    g = Graph()
    x = g.input([70], dtype)
    outputs = [g.Cast(x, to=to) for to in (1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13)]
    check(engine, g.model(*outputs), (np.arange(70) * 1.7).astype(dtype))


def test_a_cast_to_half_rounds(engine):
    g = Graph()
    model = g.model(g.Cast(g.Cast(g.input([9]), to=10), to=1))
    assert (engine.run(model, [floats(9)])[0] == floats(9).astype(np.float16)).all()


@pytest.mark.parametrize("isa", ISAS[1:])
@pytest.mark.parametrize("width", [1, 3, 16, 51, 513])
def test_short_lines_are_broadcast_many_at_once(engine, isa, width):
    """Along an axis and along the samples, with more lines than one visit takes."""
    g = Graph()
    x, row, column = g.input(["N", 700, width]), g.input(["N", 1, width]), g.input(["N", 700, 1])
    outputs = [g.Tanh(g.Sub(x, row)), g.Mul(column, x), g.Add(row, column), g.Relu(g.Div(row, floats(width)))]
    check(engine, g.model(*outputs), floats(2, 700, width), floats(2, 1, width), floats(2, 700, 1), isa=isa)
    g = Graph()
    check(engine, g.model(g.Tanh(g.Sub(floats(width), g.input(["N", width])))), floats(700, width), isa=isa)
