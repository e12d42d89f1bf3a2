"""Each feature from Python and from C, on models and sizes that nothing was tuned for."""

import predictd

from suite.bench import Bench
from suite.calls import one_from_c
from suite.page import Cell, Figures, onnxruntime_version, ratio

TITLES = {
    "predict": "Predict",
    "sample": "Sample an action",
    "episode": "Step an episode",
    "start": "A program that predicts once",
    "load": "Publish a file",
    "weights": "Publish weights",
}
CALLS = ("predict", "sample", "episode")


def from_c(bench: Bench, feature: str, name: str, rows: int) -> list[Cell]:
    with predictd.serve(bench.model(name), workers=1) as server:
        ours, theirs = one_from_c(bench, server.address, name, feature, rows)
    return [ours, theirs, ratio(theirs / ours)]


def measure(bench: Bench) -> Figures:
    header = ["Feature", "Model", "Rows", "Python, µs", "ONNX Runtime", "Ratio", "C, µs", "ONNX Runtime", "Ratio"]
    rows = []
    for row in bench.script("features", 0.5)["rows"]:
        feature, name = row["feature"], row["model"]
        python = [row["predictd_us"], row["onnxruntime_us"], ratio(row["ratio"])]
        c = from_c(bench, feature, name, row["rows"]) if feature in CALLS else [""] * 3
        rows.append([TITLES[feature], f"`{name}`", f"{row['rows']:,}", *python, *c])
    return Figures(header, rows, [onnxruntime_version()])
