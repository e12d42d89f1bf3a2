"""Times one row of a dense model in Keras, PyTorch, NumPy and ONNX Runtime, each on one thread, beside predictd."""

import os

os.environ.update(KERAS_BACKEND="tensorflow", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # read at import

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import models
import numpy as np
import onnx
import predictd
import tensorflow as tf
import torch
from numpy.typing import NDArray

from from_python.race import race
from from_python.support import Peer, Row, loop_of, make_parser, make_samples, model_files, report

CHECKED_SAMPLES = 4  # Keras's predict() takes tens of milliseconds for each

Array = NDArray[np.float32]
Layer = tuple[Array, Array]  # weights as [outputs, inputs], and biases
Call = Callable[[Array], Any]

NUMPY_ACTIVATIONS: dict[str, Call] = {
    "Tanh": np.tanh,
    "Relu": lambda x: np.maximum(x, 0),
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
}
TORCH_ACTIVATIONS = {"Tanh": torch.nn.Tanh, "Relu": torch.nn.ReLU, "Elu": torch.nn.ELU}


def read_layers(path: Path) -> list[Layer]:
    arrays = [onnx.numpy_helper.to_array(tensor).copy() for tensor in onnx.load(path).graph.initializer]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def in_numpy(layers: list[Layer], activation: str) -> Call:
    # Biases get the shape of the row, as broadcasting is slow.
    *hidden, (last_w, last_b) = [(w.T.copy(), b[None]) for w, b in layers]
    activate = NUMPY_ACTIVATIONS[activation]

    def call(x: Array) -> Any:
        for w, b in hidden:
            x = activate(x @ w + b)
        return x @ last_w + last_b

    return call


def in_torch(layers: list[Layer], activation: str) -> Call:
    modules: list[torch.nn.Module] = []
    for w, b in layers:
        modules += [torch.nn.Linear(w.shape[1], w.shape[0]), TORCH_ACTIVATIONS[activation]()]
        modules[-2].load_state_dict({"weight": torch.from_numpy(w), "bias": torch.from_numpy(b)})
    network = torch.nn.Sequential(*modules[:-1]).eval()
    return lambda x: network(torch.from_numpy(x)).numpy()


def in_keras(layers: list[Layer], activation: str) -> dict[str, Call]:
    hidden = [keras.layers.Dense(len(b), activation.lower()) for _, b in layers[:-1]]
    network = keras.Sequential([keras.Input(layers[0][0].shape[1:]), *hidden, keras.layers.Dense(len(layers[-1][1]))])
    network.set_weights([array for w, b in layers for array in (w.T, b)])
    one_row = tf.TensorSpec((1, layers[0][0].shape[1]))
    compiled = tf.function(network, jit_compile=True).get_concrete_function(one_row)
    return {
        "Keras predict()": lambda x: network.predict(x, verbose=0),
        "Keras direct call": lambda x: network(x, training=False).numpy(),
        "Keras with XLA": lambda x: compiled(tf.constant(x)).numpy(),
    }


def measure(path: Path, activation: str, seconds: float) -> Row:
    layers, peer = read_layers(path), Peer(path)
    with predictd.serve(path, workers=1) as server, torch.inference_mode():
        calls: dict[str, Call] = {
            "predictd from Python": server.model().predict,
            "NumPy": in_numpy(layers, activation),
            "PyTorch": in_torch(layers, activation),
            **in_keras(layers, activation),
        }
        samples = make_samples(server.model(), 64)
        for call in calls.values():
            peer.check(samples[:CHECKED_SAMPLES], call)
        onnxruntime_loops = peer.loops(samples[0])
        times = race({side: loop_of(call) for side, call in calls.items()} | onnxruntime_loops, samples, seconds)
    return {"ONNX Runtime from Python": min(map(times.pop, onnxruntime_loops)), **times}


def main() -> None:
    parser = make_parser(__doc__, ["ppo64"])
    options = parser.parse_args()
    if not set(options.models) <= set(models.SEVEN):
        parser.error(f"the models must be among {', '.join(models.SEVEN)}")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    files = model_files(options.models)
    rows = [{"model": name, **measure(path, models.DENSE[name][1], options.seconds)} for name, path in files]
    report(rows, options.json)


if __name__ == "__main__":
    main()
