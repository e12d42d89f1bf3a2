"""ONNX Runtime as every benchmark runs it from Python, with every graph optimisation."""

from os import PathLike  # not pathlib, whose import would count against it
from typing import Any

import onnxruntime


def open_session(path: str | PathLike[str] | bytes, threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
