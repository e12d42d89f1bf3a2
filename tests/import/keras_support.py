"""Builds Keras models, and compares what predictd makes of their files with what Keras computes."""

import importlib
import os
import warnings
from dataclasses import dataclass

import numpy as np
import onnx

from .support import assert_agree, run_in_onnxruntime

ROWS = 4
FORMATS = ("keras", "h5")


def load_keras(version):
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # for channels first and dilated transposes
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)  # tracing takes far longer than running models this small
    return importlib.import_module({"keras3": "keras", "keras2": "tf_keras"}[version])


def is_keras3(keras):
    return keras.__name__ == "keras"


@dataclass(frozen=True)
class Floats:
    """An input of this shape after the batch axis. A negative size is declared as free."""

    shape: tuple
    dtype = "float32"

    def declare(self, keras):
        return keras.Input([size if size > 0 else None for size in self.shape], dtype=self.dtype)

    def draw(self, random):
        return random.normal(size=(ROWS, *np.abs(self.shape).astype(int))).astype(self.dtype)


class Gappy(Floats):
    """Sequences with steps of zeros: in the middle, at either end, and throughout."""

    def draw(self, random):
        array = super().draw(random)
        array[0, 1::3] = array[1, :2] = array[1, -1] = array[2] = 0
        return array


class Tokens(Gappy):
    dtype = "int32"

    def draw(self, random):
        return np.where(
            Gappy(self.shape).draw(random) == 0, 0, random.integers(1, 5, (ROWS, *np.abs(self.shape)))
        ).astype(self.dtype)


class Pixels(Floats):
    dtype = "uint8"

    def draw(self, random):
        return random.integers(0, 256, (ROWS, *np.abs(self.shape)), self.dtype)


def randomize(model, random):
    """Keras starts biases at 0 and scales at 1, which would hide a mix-up."""
    for weight in model.weights:
        shape = tuple(weight.shape)
        if "int" in str(weight.dtype):
            continue
        values = random.normal(size=shape) / np.sqrt(max(np.prod(shape[:-1]), 2))
        weight.assign((np.abs(values) + 0.5 if "variance" in weight.name else values).astype("float32"))
    for layer in model._flatten_layers():
        if hasattr(layer, "adapt_mean"):
            layer.finalize_state()


def flatten(nested):
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    return [leaf for part in nested for leaf in flatten(part)] if isinstance(nested, (list, tuple)) else [nested]


def unwrapped(items):
    return items[0] if len(items) == 1 else items


def predict(model, inputs):
    import tensorflow as tf

    return [np.asarray(output) for output in flatten(model(tf.nest.map_structure(tf.constant, inputs), training=False))]


class Judge:
    def __init__(self, importer, engine, folder):
        self.importer, self.engine, self.folder = importer, engine, folder
        self.random = np.random.default_rng(0)

    def build(self, keras, function, *inputs):
        """Give a model of `function`'s layers with random weights, and arrays for its inputs."""
        inputs = [spec if isinstance(spec, Floats) else Floats(spec) for spec in inputs]
        tensors = [spec.declare(keras) for spec in inputs]
        model = keras.Model(unwrapped(tensors), unwrapped(flatten(function(*tensors))))
        randomize(model, self.random)
        return model, [spec.draw(self.random) for spec in inputs]

    def save(self, model, extension="keras"):
        path = self.folder / f"model.{extension}"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model.save(path)
        return path

    def convert(self, model, extension="keras"):
        converted = self.importer.convert(self.save(model, extension))
        onnx.checker.check_model(converted, full_check=True)
        return converted

    def compare(self, converted, arrays, expected):
        assert_agree(run_in_onnxruntime(converted, arrays), expected, "in ONNX Runtime")
        assert_agree(self.engine.run(converted, arrays), expected, "in the engine")

    def check_model(self, model, arrays, formats=FORMATS):
        expected = predict(model, unwrapped(arrays))
        converted = [self.convert(model, extension) for extension in formats]
        for i, each in enumerate(converted):
            if each not in converted[:i]:
                self.compare(each, arrays, expected)
        return converted[0]

    def check(self, keras, function, *inputs, formats=FORMATS):
        return self.check_model(*self.build(keras, function, *inputs), formats)

    def refusal(self, model, extension="keras"):
        return self.importer.refusal(self.save(model, extension))
