"""The proof that lets a request be split into rows. Whatever it decides, the answer must be ONNX Runtime's."""

import os

import numpy as np
import pytest
from engine.graphs import Graph, assert_close, check, floats, reference
from engine.runner import BAD_INPUT, Refused

BIG = np.iinfo(np.int64).max


def batch(g, x):
    return g.Shape(x, end=1)


def shape(g, *dims):
    return g.Concat(*(dim if isinstance(dim, str) else [dim] for dim in dims), axis=0)


def time_major(g, x):
    return g.Transpose(x, perm=[1, 0, 2])


def attention(g, x, heads, rows):
    """As PyTorch exports it: time first, and the batch folded with the heads."""
    q = time_major(g, g.Reshape(time_major(g, x), shape(g, 4, heads, 3)))
    mixed = g.MatMul(g.Softmax(g.MatMul(q, g.Transpose(q, perm=[0, 2, 1]))), q)
    projected = g.Gemm(g.Reshape(time_major(g, mixed), shape(g, g.Mul(rows, 4), 6)), floats(6, 6))
    return time_major(g, g.Reshape(projected, shape(g, 4, rows, 6)))


def lstm(g, x):
    return g.Squeeze(g.LSTM(x, floats(1, 8, 6), floats(1, 8, 2), hidden_size=2, outputs=2)[1], [0])


def expand_as_pytorch(g, x):
    sizes = shape(g, batch(g, x), -1, -1)
    sizes = g.Where(g.Equal(sizes, [-1, -1, -1]), [1, 1, 1], sizes)
    return g.Concat(g.Expand(floats(1, 1, 6), sizes), x, axis=1)


def batch_as_float(g, x):
    return g.Cast(batch(g, x), to=1)


def if_one_row(g, x):
    one, many = Graph(), Graph()
    return g.If(g.Equal(batch(g, x), [1]), then_branch=one.graph(one.Neg(x)), else_branch=many.graph(many.Abs(x)))


# Each takes x, of shape [N, 4, 6].
INDEPENDENT = {
    "reshape to a computed shape": lambda g, x: g.Reshape(x, shape(g, g.Unsqueeze(g.Gather(g.Shape(x), 0), [0]), -1)),
    "reshape that infers the batch": lambda g, x: g.Reshape(x, [-1, 24]),
    "reshape that copies the batch": lambda g, x: g.Reshape(x, [0, 2, -1]),
    "time folded into the batch": lambda g, x: g.Reshape(g.MatMul(g.Reshape(x, [-1, 6]), floats(6, 2)), [-1, 4, 2]),
    "several outputs for each row": lambda g, x: g.Flatten(x, axis=2),
    "shape through floats": lambda g, x: g.Reshape(x, shape(g, g.Cast(batch_as_float(g, x), to=7), 24)),
    "size divided": lambda g, x: g.Reshape(x, shape(g, g.Div(g.Unsqueeze(g.Size(x), [0]), 12), 12)),
    "product of sizes": lambda g, x: g.Reshape(x, shape(g, g.ReduceProd(g.Shape(x, end=2)), 6)),
    "attention": lambda g, x: attention(g, x, g.Mul(batch(g, x), 2), batch(g, x)),
    "recurrence": lambda g, x: lstm(g, time_major(g, x)),
    "class token": expand_as_pytorch,
    "repeated for each row": lambda g, x: g.Add(x, g.Tile(floats(1, 4, 1), shape(g, batch(g, x), 1, 6))),
    "a constant for each row": lambda g, x: g.ConstantOfShape(batch(g, x)),
    "slice to the end": lambda g, x: g.Slice(x, [0, 1], [BIG, 3]),
    "slice to the batch size": lambda g, x: g.Slice(x, [0], batch(g, x)),
    "other sizes in arithmetic": lambda g, x: g.Div(x, g.Cast(g.Gather(g.Shape(x), 2), to=1)),
    "unused mixing": lambda g, x: [g.ReduceSum(x), g.Neg(x)][1],
}
MIXED = {
    "mean over rows": lambda g, x: g.Sub(x, g.ReduceMean(x, [0])),
    "softmax over rows": lambda g, x: g.Softmax(x, axis=0),
    "rows against rows": lambda g, x: g.Gemm(g.Flatten(x), g.Flatten(x), transB=1),
    "outer sum": lambda g, x: g.Add(g.Unsqueeze(x, [0]), g.Unsqueeze(x, [1])),
    "rows as time": lambda g, x: lstm(g, x),
    "batch size as a number": lambda g, x: g.Div(x, batch_as_float(g, x)),
    "batch size as an output": lambda g, x: g.Shape(x),
    "batch size plus one": lambda g, x: g.ConstantOfShape(g.Add(batch(g, x), 1)),
    "batch size squared": lambda g, x: g.ConstantOfShape(g.Mul(batch(g, x), batch(g, x))),
    "batch size halved": lambda g, x: g.ConstantOfShape(g.Div(g.Mul(batch(g, x), 3), 2)),
    "batch size as a condition": if_one_row,
    "row numbers": lambda g, x: g.Range(0, g.Squeeze(batch(g, x)), 1),
    "the first rows": lambda g, x: g.Slice(x, [0], [2]),
    "the last row": lambda g, x: g.Slice(x, [-1], [BIG]),
    "rows reversed": lambda g, x: g.Slice(x, [-1], [-BIG], [0], [-1]),
    "one row picked": lambda g, x: g.Gather(x, [0]),
    "rows joined": lambda g, x: g.Concat(x, g.Neg(x), axis=0),
    "rows repeated": lambda g, x: g.Tile(x, [2, 1, 1]),
    "all in one row": lambda g, x: g.Reshape(x, [1, -1]),
    "rows on another axis": time_major,
    "rows interleaved": lambda g, x: g.Reshape(time_major(g, x), [-1, 6]),
    "reshape in place of a transpose": lambda g, x: time_major(g, g.Reshape(x, [4, -1, 6])),
    "different foldings": lambda g, x: g.Add(g.Reshape(x, [-1, 6]), g.Reshape(time_major(g, x), [-1, 6])),
    "squeeze of whatever is 1": lambda g, x: g.Squeeze(x),
    "indices for one row": lambda g, x: g.GatherElements(x, np.zeros((1, 4, 1), np.int64), axis=2),
}


@pytest.mark.parametrize("case", INDEPENDENT | MIXED)
def test_a_free_batch_is_split_only_with_proof(engine, case):
    g = Graph()
    model = g.model((INDEPENDENT | MIXED)[case](g, g.input(["N", 4, 6])))
    plan = check(engine, model, floats(3, 4, 6))
    assert (plan.splits_rows, plan.samples) == ((True, 3) if case in INDEPENDENT else (False, 1)), plan.why_whole


FIXED = {
    "flattened whole": lambda g, x: g.Gemm(g.Flatten(x, axis=0), floats(24, 2)),
    "flattened": lambda g, x: g.Gemm(g.Reshape(x, [1, -1]), floats(24, 2)),
    "attention": lambda g, x: attention(g, x, 2, g.weight([1])),
    "recurrence": lambda g, x: lstm(g, time_major(g, x)),
    "class token": lambda g, x: g.Concat(floats(1, 1, 6), x, axis=1),
}


@pytest.mark.parametrize("case", FIXED)
def test_a_batch_of_one_takes_more_rows_with_proof(engine, case):
    g = Graph()
    model, x = g.model(FIXED[case](g, g.input([1, 4, 6]))), floats(3, 4, 6)
    check(engine, model, x, expected=[np.concatenate([reference(model, [row[None]])[0] for row in x])])


def test_a_first_axis_of_one_may_be_time(engine):
    g = Graph()
    state = g.LSTM(g.input([1, 1, 6], name="obs"), floats(1, 8, 6), floats(1, 8, 2), hidden_size=2, name="memory")
    model, x = g.model(state), floats(3, 1, 6)
    message = r'input "obs" has shape \[3, 1, 6\], expected \[1, 1, 6\]; .* LSTM node "memory" may mix rows'
    with pytest.raises(Refused, match=message) as refusal:
        engine.run(model, [x])
    assert refusal.value.code == BAD_INPUT
    rows = np.concatenate([reference(model, [row[None]])[0] for row in x])
    assert_close(engine.run(model, [x], assume_rows=True), [rows])


def test_an_output_that_no_input_affects_is_given_once(engine):
    g = Graph()
    x = g.input(["N", 2])
    plan = check(engine, g.model(g.Neg(x), g.Identity([3.0]), g.Shape(x, start=1)), floats(5, 2))
    assert [is_shared for _, _, is_shared in plan.outputs] == [False, True, True]
    assert plan.splits_rows


def test_inputs_with_different_rows_run_whole(engine):
    g = Graph()
    model = g.model(g.Add(g.input(["N", 2]), g.input(["M", 2])))
    assert not check(engine, model, floats(5, 2), floats(1, 2)).splits_rows


def test_rows_do_not_get_draws_of_their_own_where_the_model_shares_one(engine):
    g = Graph()
    (answer,) = engine.run(g.model(g.Add(g.input(["N", 2]), g.RandomNormal(shape=[2]))), [np.zeros((3, 2), np.float32)])
    assert (answer == answer[0]).all()


def test_a_request_of_no_rows_is_no_samples(engine):
    g = Graph()
    assert engine.run(g.model(g.MatMul(g.input(["N", 2]), floats(2, 3))), [floats(0, 2)])[0].shape == (0, 3)


def random_move(g, rng, x, dims):
    """Apply one operator that may or may not keep rows apart. `dims` gives the shape of x for a number of rows."""
    one, two = dims(1), dims(2)
    rank, axis = len(one), int(rng.integers(len(one)))

    def like_numpy(function):
        return lambda rows: function(np.empty(dims(rows))).shape

    def size(at):
        return g.Shape(x, start=at, end=at + 1) if rng.integers(2) or one[at] != two[at] else one[at]

    def reshape(sizes, function):
        if rng.integers(2):
            sizes[rng.integers(len(sizes))] = -1
        return g.Reshape(x, shape(g, *sizes)), like_numpy(function)

    sizes, order = [size(at) for at in range(rank)], rng.permutation(rank).tolist()
    match rng.integers(9):
        case 0 | 1:
            return g.Transpose(x, perm=order), like_numpy(lambda a: a.transpose(order))
        case 2 if axis + 1 < rank:
            sizes[axis : axis + 2] = [g.Mul(shape(g, sizes[axis]), shape(g, sizes[axis + 1]))]
            return reshape(sizes, lambda a: a.reshape(*a.shape[:axis], -1, *a.shape[axis + 2 :]))
        case 3 if one[axis] % 2 == 0 and rank < 6:
            step = rng.choice([1, -1])
            sizes[axis : axis + 1] = [2, g.Div(shape(g, sizes[axis]), 2)][::step]
            return reshape(sizes, lambda a: a.reshape(*a.shape[:axis], *[2, -1][::step], *a.shape[axis + 1 :]))
        case 4:
            return reshape([sizes[at] for at in order], lambda a: a.transpose(order))
        case 5:
            return g.Sub(x, g.ReduceMax(x, [axis])), dims
        case 6:
            return g.Concat(x, g.Abs(x), axis=axis), like_numpy(lambda a: np.concatenate([a, a], axis))
        case 7:
            return g.Flatten(x, axis=axis), like_numpy(lambda a: a.reshape(int(np.prod(a.shape[:axis])), -1))
        case _:
            return g.Add(x, g.Reshape(g.Transpose(x, perm=order), g.Shape(x))), dims


def test_random_reshuffles_are_right_whether_split_or_not(engine):
    rng, splits = np.random.default_rng(int(os.environ.get("PREDICTD_SEED", 0))), []
    for _ in range(150):
        g = Graph()
        x, dims = g.input(["N", 4, 1, 2]), lambda rows: (rows, 4, 1, 2)
        for _ in range(rng.integers(1, 6)):
            x, dims = random_move(g, rng, x, dims)
        splits.append(check(engine, g.model(x), floats(3, 4, 1, 2), imported=False).splits_rows)
    assert 0.15 < np.mean(splits) < 0.85
