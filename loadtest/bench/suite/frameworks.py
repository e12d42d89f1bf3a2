"""A round trip beside the frameworks that a simulator could run in its own process."""

from importlib.metadata import version

from suite import calls, chart
from suite.bench import Bench
from suite.page import Cell, Figures, onnxruntime_version

MODELS = ("linear", "ppo64", "mnist")
CHARTED = "ppo64"
PACKAGES = {"Keras": "keras", "TensorFlow": "tensorflow_cpu", "PyTorch": "torch", "NumPy": "numpy"}


def measure(bench: Bench) -> Figures:
    rows = bench.script("frameworks", 0.6, *MODELS)["rows"]
    times = {row.pop("model"): row for row in rows}
    for name, (ours, theirs) in zip(MODELS, calls.from_c(bench, MODELS), strict=True):
        times[name] |= {"predictd from C": ours, "ONNX Runtime from C": theirs}

    sides = sorted(times[CHARTED], key=times[CHARTED].get)
    table: list[list[Cell]] = [[side, *(times[name][side] for name in MODELS)] for side in sides]
    versions = [onnxruntime_version(), *(f"{name} {version(package)}" for name, package in PACKAGES.items())]
    picture = chart.draw(f"One call of {CHARTED}, an 8-64-64-4 policy (logarithmic scale)", times[CHARTED])
    return Figures(["One call, µs", *(f"`{name}`" for name in MODELS)], table, versions, picture)
