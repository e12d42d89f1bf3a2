"""Small ONNX files whose right answers are plain to see."""

from itertools import pairwise

import numpy as np
from onnx import helper
from support.models import port, save

HOSTILE = "é\x1b[2J\n\x9b\u202e"
HOSTILE_ESCAPED = r"é\x1b[2J\x0a\xc2\x9b\xe2\x80\xae"


def echo(path, *ports):
    """Gives back each of its (name, shape, dtype) inputs, as NAME_out."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"], name) for name, _, _ in ports]
    return save(path, nodes, [port(*p) for p in ports], [port(f"{name}_out", *rest) for name, *rest in ports])


def dense(path, widths, names):
    """A chain of matrix products with a Relu after each. Returns its matrices."""
    random = np.random.default_rng(0)
    matrices = {f"w{i}": random.standard_normal(shape, np.float32) for i, shape in enumerate(pairwise(widths))}
    nodes = []
    for i, name in enumerate(names):
        nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"], name))
        nodes.append(helper.make_node("Relu", [f"p{i}"], [f"x{i + 1}"], f"relu{i}"))
    ends = [port("x0", ["N", widths[0]])], [port(f"x{len(names)}", ["N", widths[-1]])]
    save(path, nodes, *ends, **matrices)
    return list(matrices.values())
