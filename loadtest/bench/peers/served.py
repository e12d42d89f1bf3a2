"""The model that a peer server serves: the ONNX file named by $BENCH_MODEL, on $BENCH_THREADS threads."""

import os

import numpy as np
from numpy.typing import NDArray
from ort_session import open_session

_session = open_session(os.environ["BENCH_MODEL"], int(os.environ["BENCH_THREADS"]))
_shape = (-1, *_session.get_inputs()[0].shape[1:])
_outputs = [_session.get_outputs()[0].name]


def predict(x: NDArray[np.float32]) -> NDArray[np.float32]:
    y: NDArray[np.float32] = _session.run(_outputs, {"x": x})[0]
    return y


def predict_bytes(data: bytes) -> NDArray[np.float32]:
    return predict(np.frombuffer(data, np.float32).reshape(_shape))
