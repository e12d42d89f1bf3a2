"""The daemon as a whole: what batching gains, what a heavy neighbour costs, and what it takes to start and to idle."""

import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack

import models
import predictd
from from_python.carriers import cpu_ns

from suite.bench import Bench, BenchError, Load
from suite.page import Figures, number, ratio

MEGABYTE = 1e6
STARTS = 9
SILENT_CLIENTS = 16
HEAVY_ROWS = 2000


def crowd(bench: Bench, workers: int) -> list[list[str]]:
    with predictd.serve(bench.model("mnist"), workers=workers) as server:

        def side(clients: int) -> Callable[[float], Load]:
            return lambda seconds: bench.predictload(server.address, "mnist", seconds, f"--connections={clients}")

        alone, together = (load.per_second for load in bench.take_turns({1: side(1), 32: side(32)}, 11, 0.12).values())
    rates = f"{number(together)} and {number(alone)} a second: {ratio(together / alone)}"
    label = "`mnist` with 32 single-sample clients, and with one"
    return [[label if workers == 1 else f"The same on {workers} workers, the default on up to 11 cores", rates]]


def beside_heavy_client(bench: Bench, server: predictd.Server, seconds: float) -> tuple[Load, float]:
    """Gives the light client's figures, and the heavy requests answered each second meanwhile."""
    flags = [f"--address={server.address}", f"--rows={HEAVY_ROWS}", f"--duration={seconds + 10}", "--untimed"]
    with subprocess.Popen([bench.programs / "predictload", "d250", *flags], stdout=subprocess.DEVNULL) as heavy:
        try:
            time.sleep(0.3)
            before, began = requests_to(server, "d250"), time.monotonic()
            light = bench.predictload(server.address, "tanh5", seconds)
            answered = requests_to(server, "d250") - before
        finally:
            heavy.kill()
    if not answered:
        raise BenchError("no heavy request was answered")
    return light, answered / (time.monotonic() - began)


def requests_to(server: predictd.Server, model: str) -> int:
    return next(status.requests for status in server.status().models if status.name == model)


def neighbour(bench: Bench) -> list[list[str]]:
    with predictd.serve(bench.model("tanh5"), bench.model("d250"), workers=1) as server:
        light, heavy_rate = beside_heavy_client(bench, server, bench.seconds(3))
    what = f"`tanh5` while another client sends {HEAVY_ROWS:,} rows to `d250` {heavy_rate:.0f} times a second"
    return [[what, f"p50 {number(light.p50_us)} µs, p99 {number(light.p99_us)} µs"]]


def idle(bench: Bench) -> list[list[str]]:
    with predictd.serve(*map(bench.model, models.SEVEN), workers=1) as server, ExitStack() as clients:
        for _ in range(SILENT_CLIENTS):
            clients.enter_context(predictd.connect(server.address)).model("linear").predict_one([0, 1])
        time.sleep(0.2)
        seconds, before = bench.seconds(2), cpu_ns(server.pid)
        time.sleep(seconds)
        cpu_us = (cpu_ns(server.pid) - before) / 1000 / seconds
        status, weights = server.status(), sum(model.size for model in server.models())
    rest = status.resident_bytes - weights - sum(worker.arena_bytes for worker in status.workers)
    return [
        [f"CPU time with the seven loaded and {SILENT_CLIENTS} silent clients", f"{number(cpu_us)} µs a second"],
        ["Resident memory then, besides weights and arenas", f"{number(rest / MEGABYTE)} MB"],
    ]


def start(bench: Bench, model: str) -> list[str]:
    path, times = bench.model(model), []
    for _ in range(STARTS):
        began = time.perf_counter()
        with predictd.serve(path, workers=1):
            times.append(time.perf_counter() - began)
    return [f"From start to ready with `{model}`", f"{number(statistics.median(times) * 1000)} ms"]


def measure(bench: Bench) -> Figures:
    rows = [*crowd(bench, 1), *crowd(bench, 2), *neighbour(bench), *idle(bench)]
    rows += [start(bench, "ppo64"), start(bench, "mnist")]
    return Figures(["One worker, shared memory", "Measured"], rows)
