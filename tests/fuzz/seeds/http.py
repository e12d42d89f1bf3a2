"""Requests of each kind for the rig's models, in the form that http_fuzz.c reads."""

import sys
from pathlib import Path

import numpy as np
from support.web import DATATYPES, inference, inference_body

IS_GET, IS_CHUNKED, OVERLAPS_NEXT, VANISHES, IS_RAW = 1, 2, 4, 8, 16
X = np.array([[0.5, -1e-30, 3, np.inf], [1, 0, 1, 0]], np.float32)


def infer(model, inputs, form="flat", flags=0, outputs=None, **parameters):
    text, binary = inference_body(inputs, form, id="é", outputs=outputs, parameters=parameters)
    return b"%cmodels/%s/infer\n%s\0%s" % (flags, model.encode(), text, binary)


def step(name, flags=0, **parameters):
    return infer("total", {"x": X}, flags=flags, sequence_id=name, sequence_rows=2, **parameters)


def seeds():
    for form in "flat", "nested", "binary":
        yield [infer("scale/versions/1", {"x": X}, form, IS_CHUNKED, timeout=10**6)]
        yield [infer("free", {"x": X[:, :3]}, form, binary_data_output=True)]
        yield [infer("policy", {"x": X, "mask": X > 0}, [form, "flat"], masked=True, seed=1, step=2)]
    for dtype in DATATYPES.values():
        yield [infer("scale", {"x": X[1:].astype(dtype)})]
    yield [infer("scale", {"x": np.ones((900, 4), np.float32)})]
    yield [infer("fan", {"x": X[:1, :1]}, outputs=[{"name": "y", "parameters": {"binary_data": False}}])]
    yield [infer("fan", {"x": np.ones((40, 1), np.int8)}, flags=VANISHES, binary_data_output=True)]
    yield [infer("scale", {"x": X}, head="gaussian", log_std=[0.5], head_output="y", deterministic=True)]
    yield [infer("scale", {"x": X}, head="multi_discrete", head_sizes=[2, 2], sample=True)]
    yield [infer("scale", {"x": X}, sequence_id=1, sequence_start=True, sequence_state={"x": "y"})]
    for name, flags in (7, 0), ("a", OVERLAPS_NEXT), (7, OVERLAPS_NEXT | VANISHES):
        later = step(name, flags, sequence_reset=[True, 0]), step(name, flags, sequence_end=True), step(name)
        yield [step(name, flags, sequence_start=True), *later]
    for path in "", "health/ready", "models/total", "models/total/config", "models/fan/versions/1/ready":
        yield [b"%c%s\n" % (IS_GET, path.encode())]
    yield [b"\0repository/index\n"]
    headers = {"Origin": "http://localhost", "Expect": "100-continue", "Content-Encoding": "identity"}
    yield [b"%c%s" % (IS_RAW, inference("scale", {"x": X}, "binary", headers) * 2)]


for number, requests in enumerate(seeds()):
    Path(sys.argv[1], str(number)).write_bytes(b"\n\n\n".join(requests))
