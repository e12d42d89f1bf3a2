"""If, Loop and Scan: inlined where constants control them, and run as programs where a request does."""

import numpy as np
import pytest
from engine.graphs import Graph, check, floats
from engine.runner import BAD_INPUT, Refused
from onnx import TensorProto


def branch(compute):
    g = Graph()
    return g.graph(compute(g))


def loop_body(compute, shape=None):
    """compute(g, trip, state) gives the condition, or None to keep it, the next state, and any slices to stack."""
    g = Graph()
    trip, condition, state = g.input([], np.int64), g.input([], np.bool_), g.input(shape)
    goes_on, *outputs = compute(g, trip, state)
    return g.graph(goes_on or g.Identity(condition), *outputs)


def test_a_condition_on_shapes_is_settled_while_compiling(engine):
    g = Graph()
    x = g.input(["N", 3])
    is_three = g.Equal(g.Shape(x, start=1), [3])
    y = g.If(is_three, then_branch=branch(lambda b: b.Neg(x)), else_branch=branch(lambda b: b.Abs(x)))
    plan = check(engine, g.model(y), floats(4, 3))
    assert plan.splits_rows
    assert [step.op for step in plan.steps] == ["Neg"]


def test_each_request_of_a_batch_takes_its_own_branch(engine):
    g = Graph()
    x, outer, inner = g.input([5]), g.input([], np.bool_), g.input([], np.bool_)
    doubled = g.Add(x, x)

    def nested(b):
        return b.If(
            inner, then_branch=branch(lambda c: c.Mul(doubled, x)), else_branch=branch(lambda c: c.Abs(floats(5)))
        )

    engine.load(
        g.model(g.Add(g.If(outer, then_branch=branch(nested), else_branch=branch(lambda b: b.Neg(x))), doubled))
    )
    v = floats(5, seed=1)
    answers = engine.predict_together(
        [[v, np.array(a), np.array(b)] for a, b in [(True, True), (False, True), (True, False)]]
    )
    np.testing.assert_allclose(np.concatenate(answers), [2 * v * v + 2 * v, v, abs(floats(5)) + 2 * v], rtol=1e-6)


def test_an_error_in_the_branch_not_taken_is_none(engine):
    g = Graph()
    n = g.input([], np.int64)
    model = g.model(
        g.If(g.Equal(n, 0), then_branch=branch(lambda b: b.Neg(n)), else_branch=branch(lambda b: b.Div(6, n)))
    )
    assert engine.run(model, [np.int64(0)]) == [0]


def test_a_branch_that_the_shapes_do_not_suit_fails_only_if_taken(engine):
    g = Graph()
    x = g.input(["N", "T"])
    branches = {
        "then_branch": branch(lambda b: b.Add(x, floats(2))),
        "else_branch": branch(lambda b: b.Add(x, floats(3))),
    }
    check(engine, g.model(g.If(g.input([], np.bool_), **branches)), floats(1, 2), np.array(True))
    with pytest.raises(Refused, match=r"else_branch.*do not broadcast") as refusal:
        engine.predict([floats(1, 2), np.array(False)])
    assert refusal.value.code == BAD_INPUT


def test_branches_of_different_shapes_are_refused(engine):
    g = Graph()
    x = g.input([2])
    y = g.If(
        g.input([], np.bool_),
        name="choice",
        then_branch=branch(lambda b: b.Tile(x, [2])),
        else_branch=branch(lambda b: b.Neg(x)),
    )
    with pytest.raises(Refused, match=r'If node "choice": its output 0 is float32 \[4\] or float32 \[2\]'):
        engine.run(g.model(y), [floats(2), np.array(True)])


@pytest.mark.parametrize(("trips", "is_unrolled"), [(4, True), (3000, False)])
def test_a_counted_loop_stacks_its_outputs(engine, trips, is_unrolled):
    g = Graph()
    x = g.input(["N", 3])

    def step(b, trip, state):
        following = b.Add(b.Mul(state, 0.5), b.Mul(x, b.Cast(trip, to=TensorProto.FLOAT)))
        return None, following, b.Neg(following)

    last, every = g.Loop(trips, True, x, body=loop_body(step), outputs=2)
    plan = check(engine, g.model(last, g.Transpose(every, perm=[1, 0, 2])), floats(2, 3))
    assert plan.splits_rows == is_unrolled


def test_an_unrolled_loop_may_grow_its_state(engine):
    g = Graph()
    y = g.Loop(3, "", g.input([2]), body=loop_body(lambda b, trip, state: (None, b.Concat(state, state, axis=0))))
    check(engine, g.model(y), floats(2), expected=[np.tile(floats(2), 8)])


def doubling_until_100(*, stacks=False):
    def step(b, trip, state):
        doubled = b.Add(state, state)
        return b.Less(doubled, 100.0), doubled, *([b.Neg(doubled)] if stacks else [])

    g = Graph()
    return g.model(*g.Loop("", True, g.input([]), body=loop_body(step, []), name="while", outputs=1 + stacks))


def test_each_request_ends_its_loop_when_its_data_says(engine):
    engine.load(doubling_until_100())
    assert engine.predict_together([[np.float32(x)] for x in (1, 70, 3)]) == [[128], [140], [192]]


def test_an_endless_loop_pauses_and_fails_at_the_limit(engine):
    engine.load(doubling_until_100(), loop_limit=5000)
    with pytest.raises(Refused, match="limit of 5000 trips") as refusal:
        engine.predict([np.float32(0)])
    assert refusal.value.code == BAD_INPUT


def test_a_stack_whose_length_depends_on_data_is_refused(engine):
    with pytest.raises(Refused, match='Loop node "while": the shape of its output 1 depends on'):
        engine.run(doubling_until_100(stacks=True), [np.float32(1)])


def test_a_request_may_give_the_number_of_trips(engine):
    g = Graph()
    engine.load(
        g.model(g.Loop(g.input([], np.int64), "", 1.0, body=loop_body(lambda b, _, s: (None, b.Mul(s, 3.0)), [])))
    )
    assert engine.predict_together([[np.int64(n)] for n in (0, 4, -1)]) == [[1], [81], [1]]


@pytest.mark.parametrize("axis", [0, 1])
def test_scan_in_both_directions(engine, axis):
    body = Graph()
    total = body.Add(body.input(None), body.input(None))
    g = Graph()
    x = g.input(["N", "T"])
    last, every = g.Scan(
        g.ConstantOfShape(g.Shape(x, start=1 - axis, end=2 - axis)),
        x,
        outputs=2,
        num_scan_inputs=1,
        body=body.graph(total, body.Neg(total)),
        scan_input_axes=[axis],
        scan_input_directions=[1],
        scan_output_axes=[axis],
        scan_output_directions=[1],
    )
    assert check(engine, g.model(last, every), floats(3, 5)).splits_rows == (axis == 1)
