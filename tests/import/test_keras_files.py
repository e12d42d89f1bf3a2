"""Keras files written by hand, as old versions, other systems or accidents leave them. Needs no Keras."""

import io
import json
import os
import random
import zipfile

import h5py
import numpy as np
import pytest

from .support import assert_agree, run_in_onnxruntime

KERNEL, BIAS = np.arange(6, dtype="float32").reshape(2, 3) / 5, np.float32([1, -2, 0.5])
X = np.float32([[1, -1], [0.5, 2]])
DENSE = {"class_name": "Dense", "config": {"name": "head", "trainable": True, "batch_input_shape": [None, 2]}}
SEQUENTIAL = {"class_name": "Sequential", "config": {"layers": [DENSE]}}
BARE = {"class_name": "Sequential", "config": [DENSE]}


def hdf5(fill):
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        fill(file)
    return image.getvalue()


def archive(config=SEQUENTIAL, weights=None, version="3.3.3", folder="", others=()):
    weights = weights or {"layers/dense/vars/0": KERNEL, "layers/dense/vars/1": BIAS}
    image = io.BytesIO()
    with zipfile.ZipFile(image, "w", zipfile.ZIP_DEFLATED) as file:
        for name in others:
            file.writestr(name, "other")
        file.writestr(f"{folder}config.json", config if isinstance(config, str | bytes) else json.dumps(config))
        file.writestr(f"{folder}metadata.json", json.dumps({"keras_version": version}))
        file.writestr(f"{folder}model.weights.h5", hdf5(lambda h5: h5.update(weights)))
    return image.getvalue()


def legacy(config=SEQUENTIAL, version="2.2.4", add_kernel=None, names=None, backend="tensorflow"):
    def fill(file):
        file.attrs.update(model_config=np.bytes_(json.dumps(config)), keras_version=np.bytes_(version))
        group = file.create_group("model_weights/head")
        group.attrs.update(names or {"weight_names": np.array([b"kernel", b"bias"])})
        file.attrs["backend"], file["model_weights"].attrs["layer_names"] = backend, [b"head"]
        group["bias"] = BIAS
        (add_kernel or (lambda group: group.update(kernel=KERNEL)))(group)

    return hdf5(fill)


def functional(*nodes, output="head"):
    entry = {"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [None, 2]}}
    layers = [entry, {**DENSE, "name": "head", "inbound_nodes": list(nodes)}]
    ports = {"input_layers": [["x", 0, 0]], "output_layers": [[output, 0, 0]]}
    return {"class_name": "Model", "config": {"layers": layers, **ports}}


def cell_called_with(keywords, activation="tanh"):
    config = functional([["x", 0, 0, keywords]])
    cell = {"trainable": True, "use_bias": False, "activation": activation}
    config["config"]["layers"][1] |= {"class_name": "SimpleRNNCell", "config": cell}
    return config, {"layers/simple_rnn_cell/vars/0": KERNEL, "layers/simple_rnn_cell/vars/1": np.eye(3)}, "2.15.0"


def renamed(prefix):
    return {f"{prefix}/vars/0": KERNEL, f"{prefix}/vars/1": BIAS}


SOUND = {
    "archive": archive(),
    "archive zipped again with its folder": archive(folder="model/"),
    "archive zipped again by macOS": archive(folder="model/", others=["__MACOSX/model/._config.json", ".DS_Store"]),
    "archive zipped again by PowerShell": archive(folder="mod\u00e8le 1\\"),
    "archive with a namesake among its assets": archive(folder="model/", others=["model/assets/config.json"]),
    "configuration edited in Notepad": archive(
        json.dumps(SEQUENTIAL, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    ),
    "configuration saved as UTF-16": archive(json.dumps(SEQUENTIAL).encode("utf-16")),
    "archive from Windows": archive(weights=renamed("layers\\dense"), version="2.15.0"),
    "archive from Keras 2.13": archive(weights=renamed("_layer_checkpoint_dependencies/dense"), version="2.13.1"),
    "bare list of layers": legacy(BARE, "2.0.5"),
    "nameless nested model": legacy({**BARE, "config": [BARE]}, "2.1.6"),
    "nodes without keywords": legacy(functional([["x", 0, 0]]), "2.0.0"),
    "names in pieces": legacy(names={"weight_names0": [b"kernel"], "weight_names1": [b"bias"]}),
    "compressed, big-endian doubles": legacy(
        add_kernel=lambda group: group.create_dataset("kernel", data=KERNEL.astype(">f8"), compression="gzip")
    ),
}

UNSOUND = {
    "Keras version": legacy(version="1.2.2"),
    "truncated": legacy()[:-200],
    "zip archive is truncated": archive()[:-20],
    "several models": archive(folder="critic/", others=["actor/config.json"]),
    "too few states": archive(*cell_called_with({"states": []})),
    "does not name its activations": archive(*cell_called_with({}, activation=None)),
    "cannot be read as JSON": archive(json.dumps(SEQUENTIAL)[:-2]),
    "nested more deeply": archive("[" * 10_000),
    "has 1 arrays": archive(weights={"layers/dense/vars/0": KERNEL}),
    "has 3 arrays": archive(weights={**renamed("layers/dense"), "layers/dense/vars/2": BIAS}),
    "do not fit": archive(weights={"layers/dense/vars/0": np.ones((5, 3)), "layers/dense/vars/1": BIAS}),
    "depends on itself": legacy(functional([["head", 0, 0, {}]])),
    'layer "tail" that it does not have': legacy(functional([["x", 0, 0, {}]], output="tail")),
    'argument "surprise"': legacy(functional([["x", 0, 0, {"surprise": 1}]])),
    "memory limit": legacy(add_kernel=lambda group: group.create_dataset("kernel", (10**6, 10**6), "f4", chunks=True)),
    "sparsemax wrongly": archive(
        json.dumps(SEQUENTIAL).replace('"trainable"', '"activation": "sparsemax", "trainable"')
    ),
    "no elements": legacy(add_kernel=lambda group: group.create_dataset("kernel", (0, 3), "f4")),
    "never written": legacy(add_kernel=lambda group: group.create_dataset("kernel", KERNEL.shape, "f4")),
    "other than gzip": legacy(
        add_kernel=lambda group: group.create_dataset("kernel", data=np.ones((2, 99)), compression="lzf")
    ),
    "Theano": legacy(add_kernel=lambda group: group.update(kernel=np.ones((2, 2, 3))), backend="theano"),
    "architecture": hdf5(lambda file: file.update(renamed("layers/dense"))),
}


@pytest.mark.parametrize("name", SOUND)
def test_every_layout_gives_the_same_model(importer, name):
    assert_agree(run_in_onnxruntime(importer.convert(SOUND[name]), [X]), [X @ KERNEL + BIAS])


@pytest.mark.parametrize("words", UNSOUND)
def test_unsound_files_are_refused_with_the_cause(importer, words):
    assert words in importer.refusal(UNSOUND[words])


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_weights_never_come_from_another_file(importer, tmp_path, way):
    other, raw = tmp_path / "other.h5", tmp_path / "other.bin"
    other.write_bytes(hdf5(lambda file: file.update(kernel=KERNEL)))
    raw.write_bytes(KERNEL.tobytes())
    layout = h5py.VirtualLayout(KERNEL.shape, "f4")
    layout[:] = h5py.VirtualSource(other, "kernel", KERNEL.shape)
    add_kernel = {
        "link": lambda group: group.update(kernel=h5py.ExternalLink(other, "kernel")),
        "storage": lambda group: group.create_dataset("kernel", KERNEL.shape, "f4", external=raw),
        "virtual": lambda group: group.create_virtual_dataset("kernel", layout),
    }[way]

    assert ("not in the file" if way == "link" else "another file") in importer.refusal(legacy(add_kernel=add_kernel))


@pytest.mark.parametrize("name", [b"away", b"away/x"])
def test_a_name_that_leads_to_another_file_is_not_followed(importer, tmp_path, name):
    """The other file is a pipe, which would keep the importer waiting."""
    os.mkfifo(tmp_path / "pipe")
    stand_in = b"z" * len(name)
    links = {"kernel": KERNEL, "away": h5py.ExternalLink(tmp_path / "pipe", "/"), stand_in: BIAS}

    assert "damaged" in importer.refusal(legacy(add_kernel=lambda group: group.update(links)).replace(stand_in, name))


@pytest.mark.parametrize("dtype", ["<f2", ">f2"])
def test_every_float16_is_read_exactly(importer, dtype):
    halves = np.arange(2**16, dtype="u2").view("f2").reshape(2, -1)
    weights = {"layers/dense/vars/0": halves.astype(dtype), "layers/dense/vars/1": np.ones(2**15)}
    kernel = max(importer.convert(archive(weights=weights)).graph.initializer, key=lambda tensor: len(tensor.raw_data))

    np.testing.assert_array_equal(np.frombuffer(kernel.raw_data, "f4"), halves.astype("f4").ravel())


def test_damaged_member_is_noticed(importer):
    damaged = bytearray(archive())
    damaged[damaged.rindex(b"PK\x01\x02") + 16] ^= 1  # the weights' checksum
    assert "damaged" in importer.refusal(bytes(damaged))


def test_a_pointer_among_the_files_of_a_folder_is_named(importer, tmp_path):
    zipfile.ZipFile(io.BytesIO(archive())).extractall(tmp_path)
    assert importer.convert(f"{tmp_path}/") == importer.convert(archive())
    (tmp_path / "config.json").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert '"config.json" is a Git LFS pointer' in importer.refusal(tmp_path)


@pytest.mark.parametrize("name", ["m.KERAS", "m.onnx", "m", "mod\u00e8le (1).keras.zip", "-m.keras"])
def test_the_name_of_a_file_does_not_matter(importer, tmp_path, name):
    (tmp_path / name).write_bytes(archive())
    assert importer.convert(tmp_path / name) == importer.convert(archive())


def scramble(item, draw):
    if draw.random() < 0.04:
        return draw.choice([None, -1, 0, 2**40, 0.5, "", "x", [], [[]], {}, True, [None], ["x", 7, -1]])
    if isinstance(item, dict):
        return {key: scramble(value, draw) for key, value in item.items()}
    return [scramble(value, draw) for value in item] if isinstance(item, list) else item


def test_scrambled_configurations_are_converted_or_refused(importer):
    draw = random.Random(0)
    results = [importer.run(archive(scramble(functional([["x", 0, 0, {}]]), draw), version="2.15")) for _ in range(40)]
    assert {(done.returncode, done.stderr.count(b"\n")) for done in results} == {(0, 0), (1, 1)}
