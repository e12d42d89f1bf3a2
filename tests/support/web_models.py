"""The models that HTTP is tested and fuzzed with."""

from onnx import helper
from support import models
from support.models import port
from support.web import DATATYPES

node = helper.make_node


def save_all(folder):
    """Returns the reference for "tiny"."""
    for name, dtype in DATATYPES.items():
        ports = [port("x", ["N", 2], dtype)], [port("y", ["N", 2], dtype)]
        models.save(folder / f"{name}.onnx", [node("Identity", ["x"], ["y"])], *ports)
    models.save(
        folder / "pair.onnx",
        [node("Neg", ["a"], ["minus"]), node("Greater", ["a", "b"], ['is "more"']), node("Add", ["a", "b"], ["sum"])],
        [port("a", ["N", 2, 3]), port("b", ["N", 1, 1])],
        [port("minus", ["N", 2, 3]), port('is "more"', ["N", 2, 3], bool), port("sum", ["N", 2, 3])],
    )
    models.adder(folder / "adder.onnx")
    return models.mlp(folder / "tiny.onnx", (4, 16, 2))
