"""What predict() takes, what it returns, and what it says when it refuses."""

import re
from array import array
from collections import OrderedDict
from types import MappingProxyType

import numpy as np
import predictd
import pytest
from python.samples import W, X, Y, assert_same

A, B = np.float32([[5, 1]]), np.float32([[2, 3]])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", "bBhHiIlLqQefdg")
def test_every_numeric_type_and_byte_order_is_taken(linear, code, order):
    assert_same(linear.predict(X.astype(order + code)), Y)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


FORMS = {
    "column-major": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 3, axis=1)[:, ::3],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "unaligned": unaligned,
    "subclass": lambda x: x.view(np.recarray),
    "objects": lambda x: x.astype(object),
    "lists": lambda x: x.tolist(),
    "tuples": lambda x: tuple(map(tuple, x.astype(int).tolist())),
    "list of rows": list,
    "list of buffers": lambda x: [array("f", row) for row in x],
    "buffer": memoryview,
    "listed": lambda x: [x],
    "dict": lambda x: {"obs": x},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_layout_and_container_is_taken(linear, form):
    assert_same(linear.predict(FORMS[form](X)), Y)


def test_booleans_broadcasts_and_empty_batches_are_taken(linear):
    assert_same(linear.predict(X > 0), np.float32(X > 0) @ W)
    assert_same(linear.predict(np.broadcast_to(X[1], (5, 2))), np.tile(Y[1], (5, 1)))
    assert_same(linear.predict(X[:0]), Y[:0])


def test_a_request_larger_than_the_ring_is_answered(linear):
    x = np.random.default_rng(0).integers(0, 100, (1_000_000, 2)).astype(np.float32)
    assert_same(linear.predict(x), x @ W)


def test_the_keywords_of_keras_are_tolerated(linear):
    assert_same(linear.predict(X, verbose=0, batch_size=32), Y)
    assert_same(linear.predict(x=X, verbose="auto"), Y)


def test_an_input_named_like_a_keras_keyword_gets_its_value(server):
    assert_same(server.model("scaled").predict(x=X, verbose=2), 2 * X)


@pytest.mark.parametrize(
    ("positional", "named"),
    [
        ((A, B), {}),
        (([A, B],), {}),
        (((A, B),), {"verbose": 0}),
        (({"b": B, "a": A},), {}),
        ((OrderedDict(b=B, a=A),), {}),
        ((MappingProxyType({"b": B, "a": A}),), {}),
        ((), {"b": B, "a": A}),
        ((A.tolist(),), {"b": B}),
        (({"b": B},), {"a": A}),
        ((), {"x": [A, B]}),
    ],
)
def test_several_inputs_go_by_position_or_name(server, positional, named):
    outputs = server.model("pair").predict(*positional, **named)
    assert type(outputs) is tuple
    for found, expected in zip(outputs, (A - B, A > B), strict=True):
        assert_same(found, expected)


def test_one_sample_has_no_batch_axis(server, linear):
    assert_same(linear.predict_one(X[1]), Y[1])
    assert_same(linear.predict_one([2, 3]), Y[1])
    assert_same(linear.submit_one(X[1]).result(), Y[1])
    assert_same(server.model("pair").predict_one([5, 1], b=[2, 3])[0], (A - B)[0])
    assert_same(server.model("counts").predict_one(2**62 + 1), np.array(2**62 + 1))
    assert_same(server.model("scaled").predict_one(X[1], np.float32(3)), 3 * X[1])


def test_results_are_fresh_arrays(linear):
    first = linear.predict(X)
    linear.predict(X + 1)
    assert_same(first, Y)
    assert first.flags.owndata and first.flags.writeable and first.flags.c_contiguous


@pytest.mark.parametrize("value", [300, 0.5, -1, np.nan, np.longdouble(1) + np.longdouble(2) ** -60, 2**70])
def test_a_value_that_would_not_survive_is_refused(server, value):
    with pytest.raises(predictd.InputError, match=r"image.*uint8"):
        server.model("pixels").predict([[1, value]])


@pytest.mark.parametrize(
    "value",
    [
        X.astype(complex),
        X.astype(str),
        X.astype("datetime64[s]"),
        "12",
        None,
        [[1, None]],
        [[1, 2], [3]],
        np.full((1, 2), 1e300),
        np.full((1, 2), np.longdouble(10) ** 400),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_what_float32_cannot_hold_is_refused(linear, value):
    with pytest.raises(predictd.InputError, match=r"obs.*float32"):
        linear.predict(value)
    assert_same(linear.predict(X), Y)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.predict(A), 'input "b" is missing'),
        (lambda model: model.predict(), 'input "a" is missing'),
        (lambda model: model.predict(A, B, A), "3 inputs were given"),
        (lambda model: model.predict([A, B, A]), "3 inputs were given"),
        (lambda model: model.predict(A, B, a=A), 'input "a" was given twice'),
        (lambda model: model.predict(A, c=B), 'there is no input "c"'),
        (lambda model: model.submit({"a": A, 1: B}), "an input's name must be text"),
        (lambda model: model.predict({"a": A, "b\0": B}), "an input's name must be text"),
    ],
)
def test_wrong_arguments_get_the_list_of_inputs(server, call, cause):
    with pytest.raises(predictd.InputError) as raised:
        call(server.model("pair"))
    assert str(raised.value) == f'model "pair": {cause}; expected "a" (float32 [N, 2]), "b" (float32 [N, 2])'


def test_a_wrong_shape_gets_the_expected_one(linear):
    with pytest.raises(predictd.InputError, match=re.escape("[3, 4], expected [N, 2]")):
        linear.predict(Y)
    with pytest.raises(predictd.InputError, match=re.escape("[1, 1, 2], expected [N, 2]")):
        linear.predict([[[1, 2]]])
    with pytest.raises(predictd.InputError, match=re.escape("[1, 2], expected [2]: one sample")):
        linear.predict_one(X[:1])
    with pytest.raises(predictd.InputError, match="9 dimensions"):
        linear.predict(np.zeros([1] * 9))
