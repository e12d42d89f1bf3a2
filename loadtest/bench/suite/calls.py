"""Round trips as a simulator makes them, beside ONNX Runtime in its own process and beside a bare echo."""

from collections.abc import Sequence
from statistics import geometric_mean

import models
import predictd
from from_python.support import LOOPBACK, free_port

from suite.bench import Bench
from suite.page import Cell, Figures, onnxruntime_version, ratio

CARRIERS = {"shm": "shared memory", "unix": "Unix socket", "tcp": "TCP"}


def one_from_c(bench: Bench, address: str, name: str, feature: str = "predict", rows: int = 1) -> tuple[float, float]:
    """The microseconds of predictd and of ONNX Runtime."""
    report = bench.program("bench-calls", address, name, bench.model(name), feature, rows)
    return report["predictd_us"], report["onnxruntime_us"]


def from_c(bench: Bench, names: Sequence[str]) -> list[tuple[float, float]]:
    with predictd.serve(*map(bench.model, names), workers=1) as server:
        return [one_from_c(bench, server.address, name) for name in names]


def from_python(bench: Bench, part: str) -> list[tuple[float, float]]:
    rows = bench.script("calls", 0.5, f"--part={part}", *map(bench.model, models.SEVEN))["rows"]
    return [(row["predictd_us"], min(row["run_us"], row["io_binding_us"])) for row in rows]


def round_trips(bench: Bench) -> Figures:
    header = ["Model", "Python, µs", "ONNX Runtime", "Ratio", "C, µs", "ONNX Runtime", "Ratio"]
    header += ["Python, 32 in flight, µs", "Ratio"]
    python, c, flight = from_python(bench, "single"), from_c(bench, models.SEVEN), from_python(bench, "flight")

    def gain(*pairs: tuple[float, float]) -> str:
        return ratio(geometric_mean(theirs / ours for ours, theirs in pairs))

    rows: list[list[Cell]] = [
        [f"`{name}`", *one, gain(one), *in_c, gain(in_c), many[0], gain(many)]
        for name, one, in_c, many in zip(models.SEVEN, python, c, flight, strict=True)
    ]
    rows.append(["geometric mean", "", "", gain(*python), "", "", gain(*c), "", gain(*flight)])
    (linear,) = bench.script("calls", 0.5, "--part=numpy")["rows"]
    by_hand = [linear["predictd_us"], linear["numpy_us"], ratio(linear["ratio"])]
    rows.append(["`linear` beside NumPy's `w @ x + b`", *by_hand, *[""] * 5])
    return Figures(header, rows, [onnxruntime_version()])


def simulators(bench: Bench) -> Figures:
    header = ["Model", "Work a step, µs", "predictd, steps/s", "ONNX Runtime, steps/s", "Ratio", "Mean batch"]
    rows = [
        [
            f"`{row['model']}`",
            f"{row['work_us']:,}",
            row["predictd_per_s"],
            max(row["run_per_s"], row["io_binding_per_s"]),
            ratio(row["ratio"]),
            row["mean_batch"],
        ]
        for row in bench.script("simulators", 1.5)["rows"]
    ]
    return Figures(header, rows, [onnxruntime_version()])


def carriers(bench: Bench) -> Figures:
    header = ["Carrier", "Between calls, µs", "p50, µs", "p99, µs", "Client's CPU, µs", "Daemon's CPU, µs"]
    figures = ("p50_us", "p99_us", "client_cpu_us", "daemon_cpu_us")
    rows = [
        [CARRIERS[row["carrier"]] + remark, f"{row['pause_us']:,}", *(row[key] for key in figures)]
        for remark, flags in (("", []), (", `wait: sleep`", ["--wait=sleep", "--pauses-us=0"]))
        for row in bench.script("carriers", 1, *flags)["rows"]
    ]
    return Figures(header, rows)


def echo(bench: Bench) -> Figures:
    tcp, rows = f"tcp:{LOOPBACK}:{free_port()}", []
    with predictd.serve(bench.model("ppo64"), workers=1, listen=tcp) as server:
        for carrier, address in (("unix", server.address.replace("shm:", "unix:", 1)), ("tcp", tcp)):
            report = bench.program("bench-echo", address, "ppo64")
            times = (report[side][key] for key in ("p50_us", "p99_us") for side in ("predictd", "echo"))
            rows.append([CARRIERS[carrier], *times])
    return Figures(["Carrier", "predictd p50, µs", "Echo p50", "predictd p99, µs", "Echo p99"], rows)
