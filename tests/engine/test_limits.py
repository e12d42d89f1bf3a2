"""Bad graphs and bad requests get an error that names the cause, and long runs pause."""

import numpy as np
import pytest
from engine.graphs import Graph, floats
from engine.runner import BAD_INPUT, BAD_MODEL, Refused
from onnx import TensorProto, helper

# Each takes x, of shape [2, 3]. The importer is bypassed, so that the engine's own checks are what refuse them.
BAD_GRAPHS = {
    'Frobnicate node "n": this operator is not supported': lambda g, x: g.Frobnicate(x, name="n"),
    "this operator of the domain com.example": lambda g, x: g.Relu(x, domain="com.example"),
    "View node .* not supported": lambda g, x: g.View(x, shape=[99]),
    'nothing computes the tensor "ghost"': lambda g, x: g.Add(x, "ghost"),
    "its input 1 is missing": lambda g, x: g.Add(x, ""),
    "it has 2 inputs, expected at most 1": lambda g, x: g.Relu(x, x),
    "its input 1 is int64, expected float32": lambda g, x: g.Add(x, 1),
    r"the shapes \[2, 3\] and \[2\] do not broadcast": lambda g, x: g.Add(x, floats(2)),
    'attribute "axis" is a float, expected an integer': lambda g, x: g.Flatten(x, axis=1.0),
    'approximate is "fast", expected "none" or "tanh"': lambda g, x: g.Gelu(x, approximate="fast"),
    "axis 2 is out of range": lambda g, x: g.Concat(x, x, axis=2),
    "axis 0 is given twice": lambda g, x: g.Transpose(x, perm=[0, 0]),
    r"\[2, 3\] cannot become \[7\]": lambda g, x: g.Reshape(x, [7]),
    "is not valid as element 1": lambda g, x: g.Reshape(x, [2**62, 2**62, -1]),
    "9 axes, and the limit is 8": lambda g, x: g.Unsqueeze(x, list(range(7))),
    "parts do not add up": lambda g, x: g.Split(x, [3, -1], outputs=2)[0],
    "its step on axis 0 is 0": lambda g, x: g.Slice(x, [0], [1], [0], [0]),
    "Reshape node .* depends on a request's data": lambda g, x: g.Reshape(x, g.Cast(g.Flatten(x), to=7)),
    "training mode": lambda g, x: g.Dropout(x, 0.5, True),
    "element type STRING": lambda g, x: g.Cast(x, to=TensorProto.STRING),
    "Expand node .* would pass the memory limit of 1 MiB": lambda g, x: g.Expand(x, [2**40, 1, 1]),
    "Range node .* memory limit": lambda g, x: g.Range(-(2**63), 2**63 - 1, 1),
    "Tile node .* too many": lambda g, x: g.Tile(x, [2**62, 1]),
    "its tensors take 2 MiB, past the memory limit": lambda g, x: g.Exp(g.Expand(x, [30000, 1, 1])),
    "is declared as float32, but the graph gives int64": lambda g, x: g.Shape(x),
}


@pytest.mark.parametrize("message", BAD_GRAPHS)
def test_a_bad_graph_is_refused(engine, message):
    g = Graph()
    graph = g.graph(BAD_GRAPHS[message](g, g.input([2, 3])))
    graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    with pytest.raises(Refused, match=message) as refusal:
        engine.run(model, [floats(2, 3)], imported=False, memory_limit=2**20)
    assert refusal.value.code == BAD_MODEL


def test_a_weight_must_have_the_bytes_of_its_shape(engine):
    g = Graph()
    model = g.model(g.Add(g.input([3]), floats(3)))
    model.graph.initializer[0].dims[0] = 1000
    with pytest.raises(Refused, match=r"its 12 bytes do not match its shape \[1000\]"):
        engine.load(model, imported=False)


@pytest.mark.parametrize(
    ("declared", "found", "message"),
    [
        (["N", 17], [17], r'^input "obs" has shape \[17\], expected \[N, 17\]; add a batch axis$'),
        (["N", 17], [2, 16], r"shape \[2, 16\], expected \[N, 17\]$"),
        ([17], [1, 17], r"expected \[17\]; leave out the first axis$"),
        ([2, 17], [3, 17], r"expected \[2, 17\]$"),
        (["N", "T"], [2, 5], r'^with input "obs" of shape \[2, 5\]: Add node .* do not broadcast$'),
    ],
)
def test_a_wrong_shape_is_the_fault_of_the_request(engine, declared, found, message):
    g = Graph()
    engine.load(g.model(g.Add(g.input(declared, name="obs"), floats(17))))
    with pytest.raises(Refused, match=message) as refusal:
        engine.compile([found])
    assert refusal.value.code == BAD_INPUT


def test_loops_that_unroll_without_end_are_refused(engine):
    def nest(depth):
        g = Graph()
        _, condition, state = g.input([], np.int64), g.input([], np.bool_), g.input([1])
        return g.graph(g.Identity(condition), g.Loop(100, "", state, body=nest(depth - 1)) if depth else g.Sin(state))

    g = Graph()
    with pytest.raises(Refused, match="unroll into too many operators"):
        engine.run(g.model(g.Loop(100, "", g.input([1]), body=nest(4))), [floats(1)])


def test_nested_loops_share_the_limit_on_trips(engine):
    def counted(g, count, state, inner):
        body = Graph()
        _, condition, carried = body.input([], np.int64), body.input([], np.bool_), body.input([1])
        result = counted(body, count, carried, None) if inner else body.Add(carried, 1.0)
        return g.Loop(count, "", state, body=body.graph(body.Identity(condition), result))

    g = Graph()
    model = g.model(counted(g, g.input([], np.int64), g.input([1]), True))
    assert engine.run(model, [np.int64(9), np.float32([0])], loop_limit=90) == [81]
    with pytest.raises(Refused, match="limit of 90 trips; raise max_loop_trips"):
        engine.predict([np.int64(10), np.float32([0])])


def test_a_constant_that_would_take_minutes_is_refused(engine):
    g = Graph()
    slow = g.Conv(g.ConstantOfShape([1, 1, 2000, 2000]), g.ConstantOfShape([1, 1, 1000, 1000]))
    with pytest.raises(Refused, match=r"Conv node .* constants would take over 10 s"):
        engine.run(g.model(g.Add(g.input([1]), slow)), [floats(1)])


def test_a_very_long_and_wide_graph_compiles(engine):
    g = Graph()
    values = [g.input([1])]
    for _ in range(5000):
        values.append(g.Add(g.Abs(values[-1]), 1.0))
    (answer,) = engine.run(g.model(g.Concat(*values, axis=0)), [np.float32([0])])
    assert (answer == np.arange(5001)).all()


@pytest.mark.parametrize(
    "make",
    [lambda g, x: g.Exp(x), lambda g, x: g.Transpose(x), lambda g, x: g.Concat(x, x, axis=0)],
    ids=["elementwise", "transpose", "concat"],
)
def test_one_long_step_pauses_as_it_goes(engine, make):
    g = Graph()
    engine.run(g.model(make(g, g.input([1000, 1000]))), [np.zeros((1000, 1000), np.float32)])
    assert engine.pauses >= 8


def test_a_short_run_never_pauses(engine):
    g = Graph()
    engine.run(g.model(g.Exp(g.input(["N", 8]))), [floats(16, 8)])
    assert engine.pauses == 0
