"""Exports a Keras model, and finds out where the importer puts each of its variables."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from predictd._errors import ModelError, SettingError
from predictd._export import Export, Hints, Weights, import_file, needs_example, without_probe

_PROBE_ROWS, _PROBE_LENGTH = 2, 32
_HALF_PRECISION = ("float16", "bfloat16")


def package_of(model: Any) -> ModuleType | None:
    """The package that made it, if it is a Keras model."""
    for kind in type(model).__mro__:
        package = kind.__module__.partition(".")[0]
        if kind.__name__ == "Model" and package in ("keras", "tf_keras"):
            return sys.modules[package]
    return None


def export(keras: ModuleType, model: Any, given: Hints, earlier: Hints) -> Export:
    if not model.built:
        raise ModelError("the Keras model has no weights yet; give it an Input, or call it once")
    if given.outputs is not None:
        raise SettingError("outputs= names those of a torch module; a Keras model's are named after its layers")
    example = earlier.example if given.example is None else given.example
    is_subclassed = not type(model).__module__.startswith(f"{keras.__name__}.")
    traced = _trace(keras, model, example) if is_subclassed else model
    file = _flatten(traced)
    layout = _Layout(keras, model, traced, file)
    return Export(file, layout.probe(), layout, Hints(example))


def _flatten(model: Any) -> bytes:
    with tempfile.TemporaryDirectory(prefix="predictd-") as folder:
        path = Path(folder, "model.keras")
        model.save(str(path))
        return import_file(path)


def _trace(keras: ModuleType, model: Any, example: Any) -> Any:
    """A file would name the subclass without holding its code, so this records the layers that call() applies."""

    def symbol(batch: Any) -> Any:
        array = np.asarray(batch)
        return keras.Input(array.shape[1:], dtype=None if array.dtype.kind == "f" else array.dtype.name)

    if example is None:
        shape = (model.get_build_config() or {}).get("input_shape")
        if not isinstance(shape, list | tuple) or not all(isinstance(size, int | None) for size in shape):
            raise needs_example(model)
        inputs = keras.Input(shape[1:])
    elif isinstance(example, Mapping):
        inputs = {key: symbol(batch) for key, batch in example.items()}
    else:
        inputs = list(map(symbol, example)) if isinstance(example, tuple) else symbol(example)
    return keras.Model(inputs, model.call(inputs))


class _Layout:
    def __init__(self, keras: ModuleType, model: Any, traced: Any, file: bytes) -> None:
        self._keras, self._model, self._traced = keras, model, traced
        self._tree = keras.tree if hasattr(keras, "tree") else sys.modules["tensorflow"].nest
        self._twin: Any = None
        self._initializers = _hash_initializers(file)
        self._variables = [hash(value.tobytes()) for value in traced.get_weights()]

    def probe(self) -> Weights:
        """To go with the whole export."""
        if self._is_reproducible:
            return self._run_probe(self._model)
        names = (weight.name for weight in self._traced.weights)
        return without_probe(zip(names, self._traced.get_weights(), strict=True))

    def read(self, network: Any) -> Weights | None:
        if network is not self._model and network is not self._twin:
            return None
        values = (self._traced if network is self._model else network).get_weights()
        if len(values) != len(self._variables) or self._places is None:
            return None
        pairs = tuple((name, values[index]) for name, index in self._places.items())
        return self._run_probe(network)._replace(values=pairs)

    def _run_probe(self, network: Any) -> Weights:
        outputs = self._tree.flatten(network(self._probe, training=False))
        return Weights((), tuple(self._tree.flatten(self._probe)), tuple(outputs))

    def restore(self, weights: Any) -> Any:
        if not isinstance(weights, list) or self._traced is not self._model:
            raise ModelError("publish the Keras model itself or, unless it is subclassed, its get_weights()")
        if self._twin is None:
            self._twin = self._clone()
        self._twin.set_weights(weights)
        return self._twin

    def _clone(self) -> Any:
        return self._keras.models.clone_model(self._traced)

    @cached_property
    def _is_reproducible(self) -> bool:
        """A probe would advance a stateful model's state, and half precision is coarser than its tolerance."""
        layers = self._traced._flatten_layers()
        if any(getattr(layer, "stateful", False) or layer.compute_dtype in _HALF_PRECISION for layer in layers):
            return False
        try:
            self._model(self._probe, training=False)
        except Exception:  # the probe's lengths and values are guesses, which a sound model may refuse
            return False
        return True

    @cached_property
    def _places(self) -> dict[str, int] | None:
        """For each initializer that depends on the weights, the variable that it is. None unless each is exactly one.

        Variables may be equal, as zero biases are, so this imports a copy in which they all differ.
        """
        if not self._is_reproducible:
            return None
        random = np.random.default_rng(0)
        try:
            copy = self._clone()
            copy.set_weights(
                [random.uniform(1, 2, old.shape) if old.dtype.kind == "f" else old for old in copy.get_weights()]
            )
            marked = _hash_initializers(_flatten(copy))
        except Exception:  # whatever the cause, publishing the whole model is still right
            return None
        marks = {hash(value.tobytes()): index for index, value in enumerate(copy.get_weights())}
        if marked.keys() != self._initializers.keys() or len(marks) != len(self._variables):
            return None
        places = {name: marks[content] for name, content in marked.items() if content in marks}
        expected = marked | {name: self._variables[index] for name, index in places.items()}
        return places if expected == self._initializers else None

    @cached_property
    def _probe(self) -> Any:
        """Floats are between 0 and 1, where roots, logarithms and indices all have a value."""
        random = np.random.default_rng(0)

        def fill(symbol: Any) -> Any:
            shape = [size or (_PROBE_LENGTH if axis else _PROBE_ROWS) for axis, size in enumerate(symbol.shape)]
            dtype = np.dtype(getattr(symbol.dtype, "name", symbol.dtype))
            return (random.uniform(0.1, 1, shape) if dtype.kind == "f" else random.integers(0, 2, shape)).astype(dtype)

        is_sequential = isinstance(self._traced, self._keras.Sequential)
        return self._tree.map_structure(fill, self._traced.inputs[0] if is_sequential else self._traced.input)


# ---- The little of ONNX that this needs, so that Keras users need no package for it ----

_MODEL_GRAPH, _GRAPH_INITIALIZER, _TENSOR_NAME, _TENSOR_RAW_DATA = 7, 5, 8, 9
_DELIMITED = 2


def _hash_initializers(file: bytes) -> dict[str, int]:
    graph = dict(_fields(memoryview(file)))[_MODEL_GRAPH]
    tensors = [dict(_fields(field)) for number, field in _fields(graph) if number == _GRAPH_INITIALIZER]
    return {str(tensor[_TENSOR_NAME], "utf-8"): hash(tensor.get(_TENSOR_RAW_DATA, b"")) for tensor in tensors}


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """A protobuf message's strings and messages. These three have no fields of fixed width."""
    while message:
        tag, message = _varint(message)
        size, message = _varint(message)
        if tag & 7 == _DELIMITED:
            yield tag >> 3, message[:size]
            message = message[size:]


def _varint(data: memoryview) -> tuple[int, memoryview]:
    length = next(index for index, byte in enumerate(data) if byte < 0x80) + 1
    return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(data[:length])), data[length:]
