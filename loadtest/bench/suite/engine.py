"""The engine alone, beside ONNX Runtime's C API and OpenBLAS."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any

import models

from suite.bench import Bench
from suite.page import Cell, Figures, onnxruntime_version, ratio

DENSE_ROWS = (1, 10, 32, 256)
OTHERS = ["nature", "board", "signal", "resnet18", "mobilenet_v2", *models.CELLS, *models.SEQUENCES]

Result = dict[str, Any]


def run(bench: Bench, names: Sequence[str], rows: int, seconds: float) -> list[Result]:
    flags = ["--json", f"--rows={rows}", f"--seconds={bench.seconds(seconds)}"]
    return list(bench.program("bench-engine", *flags, *map(bench.model, names))["rounds"][0]["results"])


def gain(result: Result, peer: str) -> float:
    return float(result[f"{peer}_us"] / result["predictd_us"])


def dense_rows(bench: Bench, names: Sequence[str]) -> list[list[Cell]]:
    def gains(results: Sequence[Result]) -> str:
        means = (geometric_mean(gain(one, peer) for one in results) for peer in ("onnxruntime", "openblas"))
        return " / ".join(map(ratio, means))

    columns = [run(bench, names, rows, 0.6) for rows in DENSE_ROWS]
    table: list[list[Cell]] = [
        [f"`{name}`", results[0]["predictd_us"], *(gains([one]) for one in results)]
        for name, *results in zip(names, *columns, strict=True)
    ]
    return [*table, ["geometric mean", "", *map(gains, columns)]]


def dense(bench: Bench) -> Figures:
    header = ["Model", "1 row, µs", *(f"{rows} row{'s' * (rows > 1)}" for rows in DENSE_ROWS)]
    rows = dense_rows(bench, models.SEVEN) + dense_rows(bench, list(models.ODD_DENSE))
    return Figures(header, rows, [onnxruntime_version()])


def other(bench: Bench) -> Figures:
    named = [("`nature`, 32 rows", run(bench, ["nature"], 32, 1)[0])]
    named += [(f"`{name}`", result) for name, result in zip(OTHERS, run(bench, OTHERS, 1, 0.8), strict=True)]
    rows = [[name, one["predictd_us"], one["onnxruntime_us"], ratio(gain(one, "onnxruntime"))] for name, one in named]
    return Figures(["Model", "predictd, µs", "ONNX Runtime, µs", "Ratio"], rows, [onnxruntime_version()])
