"""Recurrent layers against Keras: cells, directions, masks and states."""

from functools import partial

import numpy as np
import pytest

from .keras_support import ROWS, Floats, Gappy, Tokens, predict, randomize
from .support import assert_agree, run_in_onnxruntime

pytestmark = pytest.mark.framework

KINDS = ["SimpleRNN", "GRU", "LSTM"]
QUICK = {"recurrent_dropout": 0.1}  # idle at inference, but keeps Keras 2 from tracing its cuDNN variant too
EVERYTHING = {"return_sequences": True, "return_state": True}


def operators(model):
    return {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("kind", KINDS)
def test_common_cells_become_the_native_operator(keras, judge, kind):
    layer = getattr(keras.layers, kind)
    gates = {} if kind == "SimpleRNN" else {"recurrent_activation": "hard_sigmoid"}

    def function(x):
        others = [layer(3, name, use_bias=False, **gates)(x) for name in ["relu", "linear", "elu", "softsign"]]
        return layer(3, **EVERYTHING)(x), layer(2, go_backwards=True, return_sequences=True)(x), others

    assert "Loop" not in operators(judge.check(keras, function, (-5, 2)))


def test_gru_resets_before_or_after(keras, judge):
    cells = [keras.layers.GRU(3, name, reset_after=after) for name in ["tanh", "selu"] for after in [False, True]]
    judge.check(keras, lambda x: [cell(x) for cell in cells], (4, 2))


@pytest.mark.parametrize("activation", ["tanh", "swish"])
@pytest.mark.parametrize("kind", KINDS)
def test_masked_steps_are_skipped_wherever_they_lie(keras, judge, kind, activation):
    def layer(**options):
        return getattr(keras.layers, kind)(3, activation, **QUICK, **options)

    def function(x, h):
        x, states = keras.layers.Masking()(x), [h] * (2 if kind == "LSTM" else 1)
        return [
            layer(**EVERYTHING)(x),
            layer(go_backwards=True)(x),
            layer(zero_output_for_mask=True)(x),
            layer(**EVERYTHING)(x, initial_state=states),
        ]

    judge.check(keras, function, Gappy((-6, 2)), (3,))


def test_stacked_layers_get_the_mask_if_keras_passes_it_on(keras, judge):
    L = keras.layers
    layers = [L.Masking(), L.SimpleRNN(3, return_sequences=True, go_backwards=True), L.SimpleRNN(2)]
    judge.check(keras, lambda x: layers[2](layers[1](layers[0](x))), Gappy((6, 2)))


def test_explicit_mask_with_initial_state(keras, judge):
    def function(x, h, mask):
        return keras.layers.GRU(3, return_state=True)(x, initial_state=h, mask=mask > 0)

    judge.check(keras, function, (6, 2), (3,), Tokens((6,)), formats=["keras"])


def test_bidirectional(keras, judge):
    L = keras.layers

    def function(tokens, h):
        x = L.Embedding(5, 3, mask_zero=True)(tokens)
        return [
            [L.Bidirectional(L.SimpleRNN(2, return_sequences=True), mode)(x) for mode in ["sum", "mul", "ave", None]],
            L.SimpleRNN(2)(L.Bidirectional(L.LSTM(2, return_sequences=True, **QUICK))(x)),
            L.Bidirectional(L.GRU(2, **QUICK), backward_layer=L.LSTM(3, go_backwards=True, **QUICK))(x),
            L.Bidirectional(L.GRU(2, **EVERYTHING, **QUICK))(
                L.Embedding(5, 3)(tokens), initial_state=[h, L.Dense(2)(h)]
            ),
        ]

    judge.check(keras, function, Tokens((6,)), (2,))


@pytest.mark.parametrize("keras", ["keras2"], indirect=True)
def test_time_major(keras, judge):
    L, options = keras.layers, {"time_major": True, **QUICK}

    def function(x):
        both = L.Bidirectional(L.SimpleRNN(2, return_sequences=True, **options))
        return L.LSTM(3, **EVERYTHING, **options)(x), L.GRU(2, go_backwards=True, **options)(x), both(L.Masking()(x))

    judge.check(keras, function, Gappy((5, 2)), formats=["h5"])


@pytest.mark.parametrize("keras", ["keras2"], indirect=True)
def test_cudnn_layers_agree_with_the_plain_ones_that_load_their_weights(keras, judge):
    from tf_keras.src.layers.rnn import cudnn_gru, cudnn_lstm

    def network(lstm, gru):
        return lambda x: gru(2, return_state=True)(keras.layers.Bidirectional(lstm(3, return_sequences=True))(x))

    saved, arrays = judge.build(keras, network(cudnn_lstm.CuDNNLSTM, cudnn_gru.CuDNNGRU), (4, 5))
    plain, _ = judge.build(
        keras, network(partial(keras.layers.LSTM, **QUICK), partial(keras.layers.GRU, **QUICK)), (4, 5)
    )
    plain.load_weights(judge.save(saved, "h5"))  # cuDNN's own layers run only on a GPU
    judge.compare(judge.convert(saved, "h5"), arrays, predict(plain, arrays[0]))


def test_cells_alone_and_stacked(keras, judge):
    L = keras.layers

    def function(x, h):
        stack = [L.LSTMCell(3), L.GRUCell(4), L.LSTMCell(2, "swish")]
        return L.RNN(L.GRUCell(3))(x), L.RNN(stack, **EVERYTHING)(L.Masking()(x)), L.LSTMCell(3)(h, [h, h])

    judge.check(keras, function, Gappy((5, 2)), (3,))


def test_time_distributed(keras, judge):
    L = keras.layers

    def function(video, sequence):
        network = keras.Sequential([L.Conv1D(2, 2), L.BatchNormalization(), L.Flatten()])
        return [
            L.TimeDistributed(network)(video),
            L.TimeDistributed(L.LSTM(2))(video),
            L.SimpleRNN(2)(L.TimeDistributed(L.Dense(3, "softmax"))(L.Masking()(sequence))),
        ]

    judge.check(keras, function, (-3, 4, 2), Gappy((5, 2)))


def test_convolutional_lstm(keras, judge):
    L = keras.layers

    def function(line, image, volume):
        return [
            L.ConvLSTM1D(2, 2, 2, go_backwards=True)(line),
            L.ConvLSTM1D(2, 3, padding="same", data_format="channels_first", **EVERYTHING)(line),
            L.ConvLSTM2D(3, (2, 3), padding="same", **EVERYTHING)(image),
            L.ConvLSTM3D(1, 2)(volume),
        ]

    judge.check(keras, function, (3, 5, 2), (-3, 4, 3, 2), (2, 2, 3, 2, 1))


def test_stateful_layers_expose_their_states(keras, judge):
    L = keras.layers
    first = keras.Input((None, 2), batch_size=ROWS)
    lstm, gru = L.LSTM(3, stateful=True, return_sequences=True, name="memory"), L.GRU(2, stateful=True, name="top")
    model = keras.Sequential([first, lstm, gru])
    randomize(model, judge.random)
    converted = judge.convert(model)

    assert {entry.key: entry.value for entry in converted.metadata_props} == {"predictd.state": "1:1,2:2,3:3"}
    assert [port.name for port in converted.graph.input[1:]] == ["memory_h", "memory_c", "top_h"]
    states = [np.zeros((ROWS, units), "float32") for units in (3, 3, 2)]
    for _ in range(3):
        x = Floats((2, 2)).draw(judge.random)
        y, *states = run_in_onnxruntime(converted, [x, *states])
        assert_agree([y], predict(model, x))
