"""A model for Triton's Python back end, which is the only back end in the nvidia-pytriton wheel."""

from typing import Any

import numpy as np
import served
import triton_python_backend_utils as triton


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        """Each request holds one row."""
        rows = [request.inputs()[0].as_numpy() for request in requests]
        y = served.predict(rows[0] if len(rows) == 1 else np.concatenate(rows))
        return [triton.InferenceResponse([triton.Tensor("y", y[i : i + 1])]) for i in range(len(rows))]
