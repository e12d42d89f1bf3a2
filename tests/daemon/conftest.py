import types

import numpy as np
import pytest
from onnx import TensorProto, helper
from support import models
from support.models import port


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """Model files by name in `files`, and NumPy references for the networks among them."""
    folder = tmp_path_factory.mktemp("zoo")
    node = helper.make_node
    models.save(
        folder / "pair.onnx",
        [
            node("Cast", ["pixels"], ["wide"], to=TensorProto.FLOAT),
            node("Greater", ["wide", "gain"], ["bright"]),
            node("Mul", ["wide", "gain"], ["scaled"]),
            node("Identity", ["seven"], ["constant"]),
        ],
        [port("pixels", ["N", 3], np.uint8), port("gain", ["N", 1])],
        [port("bright", ["N", 3], bool), port("scaled", ["N", 3]), port("constant", [1], np.int64)],
        seven=np.array([7]),
    )
    models.save(
        folder / "lookup.onnx",
        [node("Gather", ["table", "index"], ["value"])],
        [port("index", ["N"], np.int64)],
        [port("value", ["N"])],
        table=np.arange(10, dtype=np.float32) * 2,
    )
    models.save(
        folder / "sequence.onnx",
        [node("ReduceSum", ["x", "axis"], ["sum"], keepdims=0)],
        [port("x", ["N", "T"])],
        [port("sum", ["N"])],
        axis=np.array([1]),
    )
    models.save(folder / "echo.onnx", [node("Neg", ["x"], ["y"])], [port("x", ["N", 256])], [port("y", ["N", 256])])
    models.save(
        folder / "noise.onnx", [node("RandomNormalLike", ["x"], ["y"])], [port("x", ["N", 2])], [port("y", ["N", 2])]
    )
    models.adder(folder / "adder.onnx")
    return types.SimpleNamespace(
        tiny=models.mlp(folder / "tiny.onnx", (4, 16, 2)),
        wide=models.mlp(folder / "wide.onnx", (8, 700, 700, 3)),
        files={path.stem: path for path in folder.iterdir()},
    )


@pytest.fixture(scope="module")
def daemon(start_shared_daemon, zoo):
    return start_shared_daemon("--workers=1", *zoo.files.values())


@pytest.fixture
def random():
    return np.random.default_rng(1)
