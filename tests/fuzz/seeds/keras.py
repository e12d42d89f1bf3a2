"""Writes the Keras fuzzer's seeds: a sketch (see model/keras_file.h) for each output of the importer's test cases.

Importing Keras takes most of the time, so the short pass has only Keras 3, on NumPy, and the files written by hand.
PREDICTD_ALL_SEEDS=1 adds Keras 2.
"""

import importlib
import io
import json
import logging
import os
import sys
import tempfile
import warnings
import zipfile
from functools import partial
from pathlib import Path, PureWindowsPath

import h5py

support, files, layers, functions = (
    importlib.import_module(f"import.{name}")
    for name in ["keras_support", "test_keras_files", "test_keras_layers", "test_keras_functions"]
)
UNREAD = ("_initializer", "_regularizer", "_constraint", "registered_name", "build_config", "compile_config", "seed")
LARGEST = 8000  # bytes


def recurrent(L, x, h):
    masked, everything = L.Masking()(x), {"return_sequences": True, "return_state": True}
    plain = [
        kind(3, name, **everything)(y)[0]
        for kind in (L.SimpleRNN, L.GRU, L.LSTM)
        for name, y in [("tanh", x), ("swish", masked), ("relu", masked)]
    ]
    return [
        *plain,
        L.LSTM(3, go_backwards=True)(x, initial_state=[h, h]),
        L.Bidirectional(L.GRU(2, return_sequences=True), "sum")(masked),
        L.Bidirectional(L.SimpleRNN(2), backward_layer=L.LSTM(3, go_backwards=True))(x),
        L.RNN([L.LSTMCell(3), L.GRUCell(4)])(x),
        L.GRUCell(3)(h, [h])[0],
        L.TimeDistributed(L.Dense(3))(masked),
        L.ConvLSTM1D(2, 2, padding="same")(L.Reshape((5, 2, 1))(x)),
    ]


def nested(keras, x):
    L, entry = keras.layers, keras.Input((4,))
    shared = L.Dense(4)
    inner = keras.Model(entry, L.BatchNormalization()(shared(entry)))
    return inner(inner(shared(x))), keras.Sequential([keras.Input((4,)), inner, L.Dense(2)])(x)


def cases(keras):
    """Each is a function of tensors, and their shapes."""
    is_keras3 = support.is_keras3(keras)
    for function, *inputs in [*layers.BOTH.values(), *(layers.KERAS_3 if is_keras3 else layers.KERAS_2).values()]:
        yield partial(function, keras.layers), inputs
    yield partial(recurrent, keras.layers), [(5, 2), (3,)]
    yield partial(nested, keras), [(4,)]
    prefix, ops = ("keras_", keras.ops) if is_keras3 else ("tf_", importlib.import_module("tensorflow"))
    yield from ((function, functions.MATRICES) for function in [functions.operators, functions.subscripts])
    for name, function in vars(functions).items():
        if name.startswith(prefix):
            yield partial(function, ops), functions.MATRICES


def models(keras):
    for function, inputs in cases(keras):
        tensors = [
            (spec if isinstance(spec, support.Floats) else support.Floats(spec)).declare(keras) for spec in inputs
        ]
        for output in support.flatten(function(*tensors)):
            yield keras.Model(support.unwrapped(tensors), output)
    L = keras.layers
    yield keras.Sequential([keras.Input((None, 2), batch_size=2), L.LSTM(3, stateful=True), L.Dense(2, "relu")])


def lean(item):
    """Leaves out what the importer does not read, so that mutations fall on what it does."""
    if isinstance(item, list):
        return [lean(part) for part in item]
    if not isinstance(item, dict):
        return item
    if item.get("class_name") == "__keras_tensor__":
        return {"config": {"keras_history": item["config"]["keras_history"]}}
    if item.get("class_name") == "DTypePolicy":
        return item["config"]["name"]
    return {key: lean(value) for key, value in item.items() if not key.endswith(UNREAD)}


def as_text(value):
    return value.decode() if isinstance(value, bytes) else value


def sketch(saved):
    is_legacy = not saved.startswith(b"PK")
    if not is_legacy:
        with zipfile.ZipFile(io.BytesIO(saved)) as archive:
            shallowest_last = sorted(archive.namelist(), key=len, reverse=True)
            members = {PureWindowsPath(name).name: archive.read(name) for name in shallowest_last}
        config, saved = members["config.json"], members["model.weights.h5"]
        version = json.loads(members["metadata.json"])["keras_version"]
    arrays, texts = {}, {}

    def note(path, item):
        if isinstance(item, h5py.Dataset):
            arrays[path] = item.shape
        for name, names in item.attrs.items():
            if "_names" in name and len(names):
                texts[f"{path}@{name}"] = [as_text(text) for text in names]

    with h5py.File(io.BytesIO(saved)) as file:
        file.visititems(note)
        if is_legacy:
            config, version = file.attrs["model_config"], as_text(file.attrs["keras_version"])
    found = {"config": lean(json.loads(config)), "version": version, "arrays": arrays}
    return found | ({"legacy": True, "texts": texts} if is_legacy else {})


def saved_files(keras):
    with tempfile.TemporaryDirectory() as folder:
        for i, model in enumerate(models(keras)):
            path = Path(folder, "model.keras" if (i % 4 > 0) == support.is_keras3(keras) else "model.h5")
            try:
                model.save(path)
            except (TypeError, ValueError, NotImplementedError):  # Keras 3 cannot write every model as .h5
                model.save(path := path.with_suffix(".keras"))
            yield path.read_bytes()


def main(folder):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    os.environ["KERAS_BACKEND"] = "numpy"
    sketches = [sketch(saved) | {"type": 0, "damage": []} for saved in files.SOUND.values()]
    sketches += [sketches[0] | {"damage": [place]} for place in range(0, 240, 20)]
    sketches += map(sketch, saved_files(importlib.import_module("keras")))
    if os.environ.get("PREDICTD_ALL_SEEDS"):
        sketches += map(sketch, saved_files(support.load_keras("keras2")))
    for i, each in enumerate(sketches):
        if len(text := json.dumps(each | {"seed": i}, separators=(",", ":"))) <= LARGEST:
            (folder / f"{i}.json").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
