"""predictctl beside a Python script that does the same, each as a whole process."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import models
import numpy as np
import onnx
import predictd

from suite.bench import FOLDER, Bench, BenchError, output_of
from suite.page import Cell, Figures, number, onnxruntime_version, ratio

MEGABYTE = 1e6
WIDTHS = [23, 72, 40, 9]
LARGE_WIDTHS = [3000, 4000, 3000, 10]
HEADER = ["ms", "Script, ms", "Script ÷ predictctl", "Peak MB", "Script, MB"]

# The large files have 100 MB each.
CASES = {
    "small": [(1, "npy", "text"), (1, "csv", "json"), (1, "json", "npz")],
    "medium": [(100_000, "npy", "text"), (100_000, "npy", "json"), (100_000, "csv", "npz"), (100_000, "json", "npz")],
    "large": [(1_100_000, "npy", "npz"), (400_000, "csv", "npz"), (200_000, "json", "npz")],
}


class Cost(NamedTuple):
    milliseconds: float
    peak_megabytes: float


def cost_of(command: Sequence[object], bench: Bench) -> Cost:
    """GNU time starts it, since a child of this process would count our memory as its own peak."""
    peak = bench.scratch / "peak"
    words = ["time", "--format=%M", f"--output={peak}", *map(str, command)]
    with open(bench.scratch / "printed", "wb") as printed:
        began = time.perf_counter()
        done = subprocess.run(
            words, stdout=printed, stderr=subprocess.PIPE, env=os.environ | {"KERAS_BACKEND": "torch"}
        )
        seconds = time.perf_counter() - began
    if done.returncode:
        raise BenchError(f"{' '.join(words)} failed: {done.stderr.decode(errors='replace')}")
    return Cost(seconds * 1000, int(peak.read_text()) * 1024 / MEGABYTE)


def compare(bench: Bench, ours: Sequence[object], theirs: Sequence[object], turns: int = 3) -> list[Cell]:
    commands = [bench.programs / "predictctl", *ours], [sys.executable, FOLDER / "peer_script.py", *theirs]
    rounds = [[cost_of(command, bench) for command in commands] for _ in range(1 if bench.is_quick else turns)]
    we, they = (Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True))
    speed = ratio(they.milliseconds / we.milliseconds)
    return [we.milliseconds, they.milliseconds, speed, we.peak_megabytes, they.peak_megabytes]


def write_input(path: Path, rows: int) -> Path:
    """Text repeats a thousand rows, which is quicker to write and no quicker to read."""
    values = np.random.default_rng(0).standard_normal((min(rows, 1000), WIDTHS[0]), np.float32)
    repeats = rows // len(values)
    if path.suffix == ".npy":
        np.save(path, np.tile(values, (repeats, 1)))
    elif path.suffix == ".csv":
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in values) * repeats)
    else:
        path.write_text(f"[{', '.join([json.dumps(values.tolist())[1:-1]] * repeats)}]")
    return path


def save_model(path: Path, widths: Sequence[int]) -> Path:
    onnx.save(models.mlp(widths, "Tanh"), path)
    return path


def check_alike(*archives: Path) -> None:
    ours, theirs = (next(iter(np.load(path).values())) for path in archives)
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-4):
        raise BenchError("predictctl and the script disagree")


def predict(size: str, bench: Bench) -> Figures:
    model, table = save_model(bench.scratch / "policy.onnx", WIDTHS), []
    our_file, their_file = bench.scratch / "ours.npz", bench.scratch / "theirs.npz"
    with predictd.serve(model) as server:
        for rows, source, output in CASES[size]:
            path = write_input(bench.scratch / f"input.{source}", rows)
            flags = {"text": [], "json": ["--json"], "npz": [f"--output={our_file}"]}[output]
            ours = ["predict", "policy", path, f"--address={server.address}", *flags]
            cells = compare(bench, ours, ["predict", model, path, their_file if output == "npz" else output])
            if output == "npz":
                check_alike(our_file, their_file)
            table.append([f"{rows:,}, {source} ({number(path.stat().st_size / MEGABYTE)} MB) to {output}", *cells])
    return Figures(["`predict`: rows", *HEADER], table, [onnxruntime_version(), f"NumPy {version('numpy')}"])


def load(bench: Bench) -> Figures:
    """A script has no daemon to publish to, so its part is to open the new file."""
    table = []
    with predictd.serve(save_model(bench.scratch / "policy.onnx", WIDTHS)) as server:
        for widths in WIDTHS, LARGE_WIDTHS:
            model = save_model(bench.scratch / "next.onnx", widths)
            for command in [["inspect"], ["publish", f"--address={server.address}", "next"]]:
                label = f"`{command[0]}`, {number(model.stat().st_size / MEGABYTE)} MB"
                table.append([label, *compare(bench, [*command, model], ["inspect", model])])
    return Figures(["Model file", *HEADER], table, [onnxruntime_version()])


def save_keras(path: Path, widths: Sequence[int]) -> Path:
    layers = f"[keras.Input(({widths[0]},)), *(keras.layers.Dense(n, 'tanh') for n in {widths[1:]})]"
    code = f"import keras; keras.Sequential({layers}).save({str(path)!r})"
    output_of("env", "KERAS_BACKEND=jax", sys.executable, "-c", code)
    return path


def convert(bench: Bench) -> Figures:
    table, output = [], bench.scratch / "converted.onnx"
    for widths in WIDTHS, LARGE_WIDTHS:
        command = ["convert", model := save_keras(bench.scratch / "model.keras", widths), output]
        table.append([f"{number(model.stat().st_size / MEGABYTE)} MB", *compare(bench, command, command, turns=1)])
    return Figures(["`convert`: Keras file", *HEADER], table, [f"Keras {version('keras')} on PyTorch"])
