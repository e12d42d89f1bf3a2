"""Arithmetic on a model's tensors: keras.ops in Keras 3, TensorFlow's functions in Keras 2."""

import numpy as np
import pytest

from .keras_support import Tokens, is_keras3, load_keras

pytestmark = pytest.mark.framework

WEIGHTS = np.arange(12, dtype="float32").reshape(4, 3) / 7
MATRICES = [(3, 4), (3, 4), Tokens((3, 4))]


def operators(x, y, n):
    return [
        *[x + y, x - 1, 2 - x, x * 0.5, x * WEIGHTS.T, x / y, 1 / x, -x, abs(x) ** 1.5, x**2, x // 0.3, x % -0.7],
        *[(n - 2) // 2, (n - 2) % 3, n * 2, x > y, x <= 0, (x > 0) & ~(y < 0), n >= 2, x @ WEIGHTS],
    ]


def subscripts(x, y, n):
    return [x[:, 1], x[:, -1, 1:], x[..., ::2], x[:, None, :2], x[:, ::-1, 3:0:-2], x[..., -1, None], x[:, 1:-1, :]]


def keras_elementwise(ops, x, y, n):
    anywhere = "abs sign square exp expm1 erf sin cos tan sinh cosh arctan arcsinh floor ceil round trunc reciprocal"
    positive = "sqrt rsqrt log log2 log10 log1p arccosh"
    pairs = "maximum minimum divide_no_nan hypot logaddexp arctan2 greater_equal logical_or logical_xor equal not_equal"
    odd = ops.log(x) / ops.cast(n, "float32")
    return [
        [getattr(ops, name)(x) for name in anywhere.split()],
        [getattr(ops, name)(x * x + 1) for name in positive.split()],
        [getattr(ops, name)(ops.tanh(x)) for name in ["arcsin", "arccos", "arctanh"]],
        [getattr(ops, name)(x, ops.floor(y)) for name in pairs.split()],
        [ops.isnan(odd), ops.isinf(odd), ops.isfinite(odd), ops.nan_to_num(odd, 1.0, 2.0, 3.0)],
        [
            ops.where(x > 0, x, 0.5),
            ops.clip(x, -0.5, 1),
            ops.cast(x * 3, "int32"),
            ops.round(x, 1),
            ops.log1p(x * 1e-9) * 1e9,
        ],
        [
            ops.stop_gradient(x),
            ops.zeros_like(x),
            ops.ones_like(n, "float32"),
            ops.full_like(x, 2),
            ops.exp2(x),
            ops.trunc(n),
        ],
    ]


def keras_activations(ops, x, y, n):
    names = "relu relu6 sigmoid softplus silu leaky_relu hard_sigmoid elu selu gelu softmax log_softmax hard_swish"
    others = [ops.softmax(x, 1), ops.softmax(x, None), ops.log_softmax(x, None), ops.threshold(x, 0.2, -1.0)]
    return [getattr(ops, name)(x) for name in names.split()], others


def keras_reductions(ops, x, y, n):
    names = "sum prod max min mean average var std logsumexp any all argmax argmin cumsum norm"
    return [
        [getattr(ops, name)(x, axis=1) for name in names.split()],
        [ops.mean(n, (1, 2), keepdims=True), ops.mean(x, 0, keepdims=True) - x, ops.argmax(x, -1, keepdims=True)],
        [ops.norm(x, 1, -1), ops.normalize(x), ops.normalize(x, 1, 1), ops.moments(x, [1]), ops.top_k(x, 2)],
        [ops.sort(x), ops.argsort(x, 1), ops.diff(x), ops.diff(x, 2, 1)],
    ]


def keras_products(ops, x, y, n):
    return [
        ops.matmul(x, ops.swapaxes(y, 1, 2)),
        ops.dot(x, WEIGHTS),
        ops.tensordot(x, WEIGHTS, [[1, 2], [1, 0]]),
        ops.einsum("bij,bkj->bik", x, y),
        ops.einsum("...j,jk->...k", x, WEIGHTS),
    ]


def keras_attention(ops, x, y, n):
    query, grouped = ops.reshape(ops.concatenate([x, y], -1), (-1, 3, 4, 2)), ops.reshape(y, (-1, 3, 2, 2))
    options = {"bias": x[:, None, :, :3], "mask": n[:, None, :, :3] > 0, "scale": 0.3}
    return [
        ops.dot_product_attention(query, grouped, grouped * 2, is_causal=True),
        ops.dot_product_attention(query, -query, query + 1, **options),
    ]


def keras_arranging(ops, x, y, n):
    return [
        [ops.reshape(x, (-1, 2, 6)), ops.transpose(x, (0, 2, 1)), ops.moveaxis(x, 1, -1), ops.flip(x, 1)],
        [ops.squeeze(ops.expand_dims(x, 1), 1), ops.concatenate([x, y], -1), ops.stack([x, y], 2), ops.hstack([x, y])],
        [ops.unstack(x, axis=1), ops.split(x, 2, -1), ops.split(x, [1, 2], 2), ops.tile(x, (1, 2, 1))],
        [ops.repeat(x, 2, 1), ops.roll(x, 1, 2), ops.roll(x, -4, 1), ops.tril(x), ops.triu(x, 1), ops.one_hot(n, 4)],
        [ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=2.0), ops.pad(x, ((0, 0), (1, 0), (2, 1)), "reflect")],
        [ops.take(x, np.array([2, 0]), 1), ops.take_along_axis(x, ops.argmax(y, 2, keepdims=True), 2)],
        [ops.append(x, y, 1), ops.max_pool(x, 2), ops.average_pool(x[..., None], 2, 1, "same")],
        ops.image.resize(ops.expand_dims(x, -1), (5, 2)),
    ]


def tf_elementwise(tf, x, y, n):
    names = "abs sign square exp erf sin atan floor round tanh sigmoid softplus log_sigmoid"
    return [
        [getattr(tf.math, name)(x) for name in names.split()],
        [tf.nn.relu(x), tf.nn.leaky_relu(x), tf.nn.gelu(x), tf.nn.softmax(x, 1), tf.nn.log_softmax(x), tf.nn.silu(x)],
        [tf.maximum(x, 0.0), tf.math.squared_difference(x, y), tf.add_n([x, y, x]), tf.atan2(x, y)],
        [tf.where(x > 0, x, y), tf.clip_by_value(x, -0.5, 1), tf.cast(n, tf.float32), tf.stop_gradient(x)],
        [tf.zeros_like(x), tf.nn.bias_add(x, WEIGHTS[:, 0]), tf.math.log(tf.sqrt(x * x + 1))],
    ]


def tf_reductions(tf, x, y, n):
    names = "sum prod max min mean variance std logsumexp"
    return [
        [getattr(tf.math, f"reduce_{name}")(x, 1) for name in names.split()],
        [tf.reduce_mean(x, [1, 2], keepdims=True), tf.reduce_any(x > 1, -1), tf.argmax(x, -1), tf.norm(x, axis=1)],
        [tf.math.l2_normalize(x, -1), tf.cumsum(x, 1, exclusive=True, reverse=True), tf.math.top_k(x, 2)],
        [tf.sort(x), tf.sort(x, 1, "DESCENDING"), tf.argsort(x, direction="DESCENDING")],
        [tf.matmul(x, y, transpose_b=True), tf.tensordot(x, WEIGHTS, 1)],
    ]


def tf_arranging(tf, x, y, n):
    shape = tf.shape(x)
    return [
        load_keras("keras2").backend.batch_flatten(x),
        [tf.reshape(x, [-1, 12]), tf.reshape(x, [shape[0], -1, 2]), tf.reshape(y, shape), tf.transpose(x, [0, 2, 1])],
        [tf.reshape(x, tf.stack([shape[0], shape[1] * shape[2]])), tf.tile(x[:1], [shape[0], 1, 2])],
        [tf.squeeze(tf.expand_dims(x, 1), 1), tf.concat([x, y], -1), tf.stack([x, y], 2), tf.unstack(x, axis=1)],
        [tf.split(x, 2, -1), tf.split(x, [1, -1, 1], 2), tf.repeat(x, 2, 1), tf.reverse(x, [1]), tf.roll(x, 1, 2)],
        [
            tf.linalg.band_part(x, -1, 0),
            tf.linalg.band_part(x, 1, 2),
            tf.nn.depth_to_space(tf.tile(x[:, None], [1, 2, 1, 2]) * np.arange(8, dtype="float32"), 2),
        ],
        [tf.zeros(shape), tf.ones([shape[0], 2]), n + tf.range(shape[2]), n * tf.range(0, shape[2])],
        [tf.pad(x, [[0, 0], [1, 2], [0, 1]]), tf.one_hot(n, 4), tf.gather(x, [2, 0], axis=1)],
        [
            tf.gather(x, n[:, 0] % 3, batch_dims=1),
            tf.slice(x, [0, 1, 0], [-1, 2, 3]),
            tf.image.resize(x[:, :, :, None], (5, 2)),
        ],
    ]


@pytest.mark.parametrize("function", [operators, subscripts])
def test_python_operators(keras, judge, function):
    judge.check(keras, function, *MATRICES, formats=["keras" if is_keras3(keras) else "h5"])


@pytest.mark.parametrize("keras", ["keras3"], indirect=True)
@pytest.mark.parametrize(
    "function",
    [keras_elementwise, keras_activations, keras_reductions, keras_products, keras_attention, keras_arranging],
)
def test_keras_ops(keras, judge, function):
    judge.check(keras, lambda *tensors: function(keras.ops, *tensors), *MATRICES, formats=["keras"])


@pytest.mark.parametrize("keras", ["keras2"], indirect=True)
@pytest.mark.parametrize("function", [tf_elementwise, tf_reductions, tf_arranging])
def test_tensorflow_functions(keras, judge, function):
    import tensorflow as tf

    judge.check(keras, lambda *tensors: function(tf, *tensors), *MATRICES)


@pytest.mark.parametrize("keras", ["keras2"], indirect=True)
def test_random_tensors_have_their_distributions(keras, judge):
    import tensorflow as tf

    x = keras.Input((50,))
    model = keras.Model(x, [tf.random.normal(tf.shape(x), x, 3.0), tf.random.uniform(tf.shape(x), -1.0, 5.0)])
    normal, uniform = judge.engine.run(judge.convert(model, "h5"), [np.full((200, 50), 7, "float32")])
    assert [normal.mean(), normal.std()] == pytest.approx([7, 3], abs=0.2)
    assert [uniform.min(), uniform.mean(), uniform.max()] == pytest.approx([-1, 2, 5], abs=0.1)


@pytest.mark.parametrize("keras", ["keras3"], indirect=True)
def test_functions_as_activations_keep_their_own_defaults(keras, judge):
    functions = [keras.ops.gelu, keras.activations.gelu, keras.ops.sin]
    judge.check(keras, lambda x: [keras.layers.Activation(f)(x) - x for f in functions], (9,), formats=["keras"])


@pytest.mark.parametrize("keras", ["keras2"], indirect=True)
def test_graph_operations_of_early_tensorflow_2(keras, judge):
    import tensorflow as tf
    from tf_keras.src.engine.base_layer import TensorFlowOpLayer

    def op(kind, inputs, constants, **attributes):
        names = [f"in{i}" for i in range(len(inputs) + len(constants))]
        node = {"name": kind, "op": kind, "input": names, "attr": {"T": {"type": "DT_FLOAT"}, **attributes}}
        arrays = {i: np.array(c, "float32" if isinstance(c, float) else "int32") for i, c in constants.items()}
        return TensorFlowOpLayer(node, kind, arrays)(inputs)

    def function(x):
        masks = {"begin_mask": {"i": "1"}, "end_mask": {"i": "1"}, "shrink_axis_mask": {"i": "2"}}
        return [
            op("Sub", [x], {0: 2.5}),
            op("RealDiv", [x, op("Mean", [x], {1: 1}, keep_dims={"b": True})], {}),
            op("ConcatV2", [x, x], {2: -1}, N={"i": "2"}),
            op("StridedSlice", [x], {1: [0, 1], 2: [0, 2], 3: [1, 1]}, Index={"type": "DT_INT32"}, **masks),
            op("Squeeze", [op("ExpandDims", [x], {1: 1})], {}, squeeze_dims={"list": {"i": ["1"]}}),
        ]

    tf.config.run_functions_eagerly(False)  # this layer needs a graph
    judge.check(keras, function, (3, 4), formats=["h5"])
    tf.config.run_functions_eagerly(True)
