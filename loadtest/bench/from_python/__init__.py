"""Benchmarks of the Python package, which scripts/bench runs. Each also runs alone, on ONNX files of your own:

PYTHONPATH=loadtest/bench:build/bench/python python -m from_python.calls --help
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports to its maker otherwise
