"""What a daemon still delivers when it is asked for three times its capacity, or when one client is greedy."""

import itertools
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import models
import numpy as np
import onnx
import predictd

from suite.bench import Bench, BenchError
from suite.page import Cell, Figures, number

CONNECTIONS = 16
DEADLINE_MS = 25
NO_DEADLINE = "--timeout=1h"


class Case(NamedTuple):
    model: str
    rows: int
    carrier: str

    def __str__(self) -> str:
        return f"`{self.model}`{f', {self.rows} rows' * (self.rows > 1)}, `{self.carrier}:`"


CASES = [
    Case("loco", 1, "shm"),
    Case("mnist", 1, "shm"),
    Case("loco", 400, "shm"),
    Case("loco", 10, "shm"),
    Case("loco", 10, "unix"),
    Case("mnist", 1, "unix"),
]


def flood(bench: Bench, server: predictd.Server, case: Case, seconds: float, *flags: str) -> Any:
    address = server.address.replace("shm", case.carrier, 1)
    load = [f"--address={address}", f"--rows={case.rows}", f"--connections={CONNECTIONS}", "--max-errors=100"]
    times = [f"--duration={seconds:f}", f"--warmup={seconds / 2:f}"]
    return bench.program("predictload", case.model, "--json", "--untimed", *load, *times, *flags)


def goodput_turn(bench: Bench, server: predictd.Server, case: Case) -> tuple[float, float, float]:
    peak = flood(bench, server, case, 0.15, f"--in-flight={1 if case.rows > 100 else 16}")["throughput"]
    rate = f"--rate={3 * peak:.0f}"
    timely = flood(bench, server, case, 0.2, rate, f"--timeout={DEADLINE_MS}ms", "--in-flight=1024")
    patient = flood(bench, server, case, 0.1, rate, NO_DEADLINE)
    return peak, timely["throughput"] / peak, patient["throughput"] / peak


def goodput_of(bench: Bench, case: Case) -> list[Cell]:
    with predictd.serve(bench.model(case.model), workers=1) as server:
        turns = [goodput_turn(bench, server, case) for _ in range(3 if bench.is_quick else 7)]
    peak, *shares = map(statistics.median, zip(*turns, strict=True))
    return [str(case), peak, *(f"{share:.0%}" if share >= 0.9 else f"**{share:.0%}**" for share in shares)]


def goodput(bench: Bench) -> Figures:
    header = ["At three times the peak", "Peak, a second", f"Answered within {DEADLINE_MS} ms", "With no deadline"]
    return Figures(header, [goodput_of(bench, case) for case in CASES])


@contextmanager
def greedy_load(bench: Bench, server: predictd.Server, *flags: str) -> Iterator[None]:
    command = [bench.programs / "predictload", "mnist", f"--address={server.address}", "--duration=1min", *flags]
    with subprocess.Popen([*map(str, command), "--untimed"], stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.3)
            yield
            if process.poll() is not None:
                raise BenchError("the greedy client ended early")
        finally:
            process.kill()


@contextmanager
def greedy_shapes(server: predictd.Server, lengths: Iterator[int]) -> Iterator[None]:
    is_over = threading.Event()

    def ask() -> None:
        with predictd.connect(server.address, wait="sleep") as client:
            model = client.model("sum")
            while not is_over.is_set():
                for pending in [model.submit(np.ones((1, next(lengths)), np.int8)) for _ in range(500)]:
                    pending.result()

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def percentiles(times_s: list[float]) -> list[Cell]:
    if not times_s:
        raise BenchError("there was nothing to time")
    return [number(float(np.percentile(times_s, percent)) * 1e6) for percent in (50, 99)]


def time_calls(bench: Bench, call: Callable[[], object]) -> list[Cell]:
    times, end = [], time.perf_counter() + bench.seconds(2)
    while (began := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - began)
        time.sleep(0.001)
    return percentiles(times)


def time_refusals(bench: Bench, server: predictd.Server, x: np.ndarray[Any, Any]) -> list[Cell]:
    times: list[float] = []

    def call() -> None:
        began = time.perf_counter()
        try:
            with suppress(predictd.TimedOutError):
                model.predict(x)
        except predictd.OverloadedError:
            times.append(time.perf_counter() - began)

    with predictd.connect(server.address, timeout=DEADLINE_MS / 2000) as client:
        model = client.model("mnist")
        time_calls(bench, call)
    return percentiles(times)


def sum_of_any_length() -> onnx.ModelProto:
    net = models.Builder()
    return net.finish(net.add("ReduceSum", net.input("x", "N", "T"), net.constant([1], np.int64)))


def fairness(bench: Bench) -> Figures:
    onnx.save(sum_of_any_length(), summer := bench.scratch / "sum.onnx")
    row, lengths, rows = np.ones((1, 784), np.float32), itertools.count(1), list[list[Cell]]()
    with predictd.serve(bench.model("mnist"), summer, workers=1) as server:
        mnist, total = server.model("mnist"), server.model("sum")
        rows.append(["A row of `mnist`, alone", *time_calls(bench, lambda: mnist.predict(row))])
        with greedy_load(bench, server, "--in-flight=1024", NO_DEADLINE):
            rows.append(["beside a client with 1,024 in flight", *time_calls(bench, lambda: mnist.predict(row))])
        with greedy_load(bench, server, "--in-flight=4", "--rows=5000", NO_DEADLINE):
            rows.append(["beside requests of 5,000 rows", *time_calls(bench, lambda: mnist.predict(row))])
        with greedy_shapes(server, lengths):
            times = time_calls(bench, lambda: total.predict(np.ones((1, next(lengths)), np.int8)))
            rows.append(["A new shape, beside a client with 500 new shapes in flight", *times])
        overload = [f"--connections={CONNECTIONS}", "--rate=200k", "--in-flight=1024", f"--timeout={DEADLINE_MS}ms"]
        with greedy_load(bench, server, *overload):
            rows.append(["A refusal, at 200,000 requests a second", *time_refusals(bench, server, row)])
    return Figures(["From Python, µs", "p50", "p99"], rows)
