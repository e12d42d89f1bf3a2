"""How whole Keras models are wired, stored and refused."""

import numpy as np
import pytest

from .keras_support import FORMATS, Floats, Tokens, is_keras3, predict, randomize

pytestmark = pytest.mark.framework

only_keras3 = pytest.mark.parametrize("keras", ["keras3"], indirect=True)
only_keras2 = pytest.mark.parametrize("keras", ["keras2"], indirect=True)


def block(keras, width=4):
    L = keras.layers
    x = keras.Input((width,))
    return keras.Model(x, L.Dense(width)(L.BatchNormalization()(L.Dense(width, "tanh")(x))))


def check_sequential(judge, model, spec, formats=FORMATS):
    randomize(model, judge.random)
    return judge.check_model(model, [spec.draw(judge.random)], formats)


def names(ports):
    return [port.name for port in ports]


def test_nested_models_called_twice_and_last(keras, judge):
    L = keras.layers

    def function(a, b):
        inner, deferred = block(keras), keras.Sequential([L.Dense(4), L.BatchNormalization(), L.Dense(4)])
        outer = keras.Sequential([keras.Input((4,)), block(keras), L.Dense(4)])
        return inner(deferred(inner(a))), outer(deferred(b)), inner(b)

    judge.check(keras, function, (4,), (4,))


@pytest.mark.parametrize("frozen", ["the model", "one layer", "all but one layer"])
def test_freezing_reorders_the_weights_of_a_nested_model(keras, judge, frozen):
    inner = block(keras)
    inner.trainable = frozen == "one layer"
    if frozen != "the model":
        inner.layers[1 if frozen == "one layer" else 3].trainable = frozen != "one layer"
    judge.check(keras, lambda x: keras.Sequential([inner, block(keras)])(x), (4,))


def test_layer_shared_between_nested_models(keras, judge):
    L = keras.layers

    def function(x):
        shared, inner = L.Dense(4), keras.Input((4,))
        actor, critic = (keras.Model(inner, L.Dense(4)(shared(inner))) for _ in range(2))
        return L.Dense(2)(shared(actor(x))), critic(x)

    judge.check(keras, function, (4,), formats=FORMATS if is_keras3(keras) else ["keras"])  # Keras 2 garbles the .h5


def test_namesakes_in_nested_models_are_not_shared(keras, judge):
    def twin():
        return keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, name="hidden")])

    judge.check(keras, lambda x: twin()(twin()(x)), (4,), formats=["keras"])


def test_masks_pass_through_sequential_models(keras, judge):
    L = keras.layers
    inner = keras.Sequential([L.Dense(3), L.Dropout(0.5), L.Bidirectional(L.SimpleRNN(2, return_sequences=True))])
    layers = [L.Embedding(5, 3, mask_zero=True), L.LayerNormalization(), inner, L.SimpleRNN(2)]
    check_sequential(judge, keras.Sequential([keras.Input((6,), dtype="int32"), *layers]), Tokens((6,)))


def test_ports_and_nodes_have_the_users_names(keras, judge):
    L = keras.layers
    a, b = keras.Input((2,), name="first"), keras.Input((3,), name="second", batch_size=32)
    y = L.Dense(2, name="head")(b)
    model = keras.Model({"obs": b, "goal": a}, [y, L.GRU(2, return_state=True, name="gru")(L.RepeatVector(2)(a)), y])
    converted = judge.convert(model)

    assert names(converted.graph.input) == ["goal", "obs"]
    assert names(converted.graph.output) == ["head", "gru", "gru_1", "head_1"]
    assert {port.type.tensor_type.shape.dim[0].dim_param for port in converted.graph.input} == {"batch"}
    assert "head/Gemm" in names(converted.graph.node)
    goal, obs = Floats((2,)).draw(judge.random), Floats((3,)).draw(judge.random)
    judge.compare(converted, [goal, obs], predict(model, {"obs": obs, "goal": goal}))


def test_dense_network_is_nothing_but_products_and_activations(keras, judge):
    L = keras.layers
    model = keras.Sequential([keras.Input((3,)), L.Dense(4, "relu"), L.Dropout(0.5), L.Dense(2)])
    assert [node.op_type for node in judge.convert(model).graph.node] == ["Gemm", "Relu", "Gemm"]


@only_keras3
@pytest.mark.parametrize("dtype", ["mixed_float16", "mixed_bfloat16", "float16", "bfloat16", "float64"])
def test_other_float_types_are_computed_in_float32(keras, judge, dtype):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, dtype=dtype)])
    x, (kernel, bias) = Floats((3,)).draw(judge.random), (np.float32(w) for w in model.get_weights())
    judge.compare(judge.convert(model), [x], [x @ kernel + bias])


@only_keras3
def test_lora_is_merged_or_refused(keras, judge):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, lora_rank=2)])
    check_sequential(judge, model, Floats((3,)), ["keras"])
    assert "LoRA" in judge.refusal(model, "h5")


@only_keras3
@pytest.mark.parametrize("mode", ["int8", "int4", "float8"])
def test_quantized_layers_are_refused(keras, judge, mode):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, name="small")])
    model.quantize(mode)
    assert 'layer "small" (Dense): it is quantized' in judge.refusal(model)


@pytest.mark.parametrize("extension", FORMATS)
def test_python_code_is_refused_with_the_way_round(keras, judge, extension):
    def swirl(x):
        return x * 2

    class Swirl(keras.layers.Dense):
        pass

    L = keras.layers
    for layer, word in [(L.Lambda(swirl), "Lambda"), (Swirl(2), "Swirl"), (L.Dense(2, swirl), "swirl")]:
        reason = judge.refusal(keras.Sequential([keras.Input((3,)), layer]), extension)
        assert all(part in reason for part in [layer.name, word, "model.export("]), reason


@only_keras3
def test_custom_namesakes_of_builtins_are_refused(keras, judge):
    class Dense(keras.layers.Dense):
        pass

    def relu(x):
        return x * 2

    for layer in [Dense(2), keras.layers.Dense(2, relu)]:
        assert "custom" in judge.refusal(keras.Sequential([keras.Input((3,)), layer]))


def test_training_baked_into_a_call_is_refused(keras, judge):
    L = keras.layers
    x = keras.Input((3, 2))
    for layer in [
        L.Dropout(0.5),
        L.BatchNormalization(),
        L.GRU(2, dropout=0.1),
        keras.Sequential([L.GaussianNoise(1)]),
    ]:
        assert "training=True" in judge.refusal(keras.Model(x, layer(x, training=True)))
    judge.check(keras, lambda x: L.GRU(2)(x, training=True), (3, 2))


@only_keras3
def test_unsupported_functions_and_arguments_are_refused(keras, judge):
    x = keras.Input((3,))
    assert "(Cumprod)" in judge.refusal(keras.Model(x, keras.ops.cumprod(x, 1)))
    assert '"initial"' in judge.refusal(keras.Model(x, keras.ops.max(x, 1, initial=0.5)))


@only_keras3
def test_unbuilt_and_subclassed_models_are_refused(keras, judge):
    class Policy(keras.Model):
        pass

    assert "before it was built" in judge.refusal(keras.Sequential([keras.layers.Dense(2)]))
    assert "model.export(" in judge.refusal(Policy())


@only_keras2
def test_losses_and_metrics_are_no_part_of_inference(keras, judge):
    import tensorflow as tf

    model, arrays = judge.build(keras, lambda x: keras.layers.Dense(2)(x), (3,))
    model.add_loss(tf.reduce_mean(tf.math.lgamma(model.output)))
    judge.check_model(model, arrays, ["h5"])


@only_keras3
def test_unzipped_folder(keras, judge, importer):
    model = block(keras)
    model.save(judge.folder / "folder", zipped=False)
    assert importer.convert(judge.folder / "folder") == judge.convert(model)


@only_keras3
def test_deep_model(keras, judge):
    def function(x):
        layer = keras.layers.Dense(2, "tanh")
        for _ in range(200):
            x = layer(x)
        return x

    judge.check(keras, function, (2,), formats=["keras"])


@only_keras3
@pytest.mark.parametrize("name", ["MobileNetV2", "EfficientNetB0"])
def test_image_classifiers(keras, judge, name):
    model = getattr(keras.applications, name)(weights=None, input_shape=(64, 64, 3), classifier_activation=None)
    randomize(model, judge.random)
    x = judge.random.uniform(0, 255, (4, 64, 64, 3)).astype("float32")
    for layer in model.layers:
        layer.momentum = 0.0
    model(x, training=True)  # fits the normalizations; else the signal dies out, and biases alone give the result
    (expected,) = predict(model, x)

    assert np.abs(expected[0] - expected[1]).max() > 0.01 * np.abs(expected).max()
    judge.compare(judge.convert(model), [x], [expected])
