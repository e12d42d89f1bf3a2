"""RNN, GRU and LSTM, with seeded random options, against ONNX Runtime."""

import numpy as np
import pytest
from engine.graphs import Graph, assert_close, check, floats, reference
from engine.runner import BAD_INPUT, ISAS, Refused

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
PARAMETERS = {"Sigmoid": 0, "Tanh": 0, "Relu": 0, "Softsign": 0, "LeakyRelu": 1, "Elu": 1, "HardSigmoid": 2,
              "ScaledTanh": 2, "Affine": 2}  # fmt: skip
X, LENGTHS, HIDDEN, MEMORY = 0, 4, 5, 6


def random_attributes(random, op, direction):
    attributes = {"direction": direction}
    if op != "RNN":
        attributes["linear_before_reset" if op == "GRU" else "input_forget"] = int(random.integers(2))
    if not random.integers(4):
        attributes["clip"] = 0.7
    if not random.integers(3):
        count = ACTIVATIONS[op] * (2 if direction == "bidirectional" else 1)
        # ONNX Runtime's RNN finds parameters by an activation's position, unlike its GRU and LSTM.
        names = random.choice([n for n in PARAMETERS if op != "RNN" or PARAMETERS[n] != 1], count)
        names = [str(name) for name in (names[[0] * count] if op == "RNN" else names)]
        attributes["activations"] = names
        for place, key in enumerate(["activation_alpha", "activation_beta"]):
            if values := [random.uniform(0.2, 0.8) for name in names if PARAMETERS[name] > place]:
                attributes[key] = values
    return attributes


def random_inputs(random, op, directions, units):
    """None stands for an absent one."""
    steps, batch, features, width = *random.integers(1, [6, 4, 9]), GATES[op] * units
    shapes = [(steps, batch, features), (directions, width, features), (directions, width, units)]
    shapes += [(directions, 2 * width), (), *[(directions, batch, units)] * 2, (directions, 3 * units)]
    arrays = [floats(*shape, seed=random) / 3 for shape in shapes[: 8 if op == "LSTM" else 6]]
    arrays[LENGTHS] = random.integers(0, steps + 1, batch).astype(np.int32)
    return [array if i < 3 or random.integers(3) else None for i, array in enumerate(arrays)]


def build(op, arrays, fed, **attributes):
    g = Graph()
    names = ["" if a is None else g.input(a.shape, a.dtype) if i in fed else a for i, a in enumerate(arrays)]
    outputs = getattr(g, op)(*names, outputs=3 if op == "LSTM" else 2, **attributes)
    return g.model(*outputs), [a for i, a in enumerate(arrays) if i in fed and a is not None]


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("isa", ISAS[1:])
def test_random_options(engine, op, isa):
    random = np.random.default_rng(ISAS.index(isa))
    for direction in ["forward", "reverse", "bidirectional"] * 7:
        units = int(random.choice([1, 5, 16, 35]))
        attributes = random_attributes(random, op, direction) | {"hidden_size": units}
        arrays = random_inputs(random, op, 2 if direction == "bidirectional" else 1, units)
        fed = [range(8), [X], [X, LENGTHS, HIDDEN, MEMORY]][random.integers(3)]
        model, inputs = build(op, arrays, fed, **attributes)
        expected = reference(model, inputs)
        check(engine, model, *inputs, expected=expected, isa=isa, imported=False)
        assert_close(engine.run(model, inputs, math="blas", samples=2, imported=False), expected)

        # ONNX Runtime lacks layout 1, which is the same with the batch first.
        swapped = [a.swapaxes(0, 1) if i in (X, HIDDEN, MEMORY) and a is not None else a for i, a in enumerate(arrays)]
        model, inputs = build(op, swapped, fed, layout=1, **attributes)
        assert_close(engine.run(model, inputs, isa=isa, imported=False), [np.moveaxis(y, -2, 0) for y in expected])


def test_many_sequences_batch_as_rows(engine):
    g = Graph()
    x = g.Transpose(g.input(["N", 4, 3]), perm=[1, 0, 2])
    _, last = g.GRU(x, floats(1, 18, 3), floats(1, 18, 6), hidden_size=6, outputs=2)
    assert check(engine, g.model(g.Squeeze(last, [0])), floats(53, 4, 3)).splits_rows


def test_a_free_time_axis_is_not_split(engine):
    g = Graph()
    y = g.RNN(g.input(["T", 1, 3]), floats(1, 2, 3), floats(1, 2, 2), hidden_size=2)
    assert not check(engine, g.model(y), floats(5, 1, 3)).splits_rows


@pytest.mark.parametrize("length", [-1, 5])
def test_a_length_out_of_range_is_bad_input(engine, length):
    arrays = [floats(4, 1, 3), floats(1, 2, 3), floats(1, 2, 2), None, np.array([length], np.int32)]
    with pytest.raises(Refused, match=f"length is {length}, expected 0 to 4") as refusal:
        engine.run(*build("RNN", arrays, [X, LENGTHS], hidden_size=2))
    assert refusal.value.code == BAD_INPUT


def test_an_unknown_activation_is_refused_by_name(engine):
    arrays = [floats(4, 1, 3), floats(1, 2, 3), floats(1, 2, 2)]
    with pytest.raises(Refused, match="Swish"):
        engine.run(*build("RNN", arrays, [X], hidden_size=2, activations=["Swish"]))
