"""What each row, layer, model and connection costs when there are ten times as many."""

import re
import resource
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx
import predictd
from models import mlp

from suite.bench import Bench
from suite.page import Cell, Figures
from suite.scraping import HTTP, Scraper, listening_on

Costs = dict[str, float]


def seconds_of(call: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(repeats))


def memory_kib(server: predictd.Server, key: str = "VmRSS") -> int:
    return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0])


def rows(bench: Bench, count: int) -> Costs:
    x = np.ones((count, 48), np.float32)
    with predictd.serve(bench.model("loco"), workers=1) as server:
        model, before = server.model("loco"), memory_kib(server)
        seconds = seconds_of(lambda: model.predict(x), 3)
        return {"µs a row": seconds * 1e6 / count, "peak KiB a row": (memory_kib(server, "VmHWM") - before) / count}


def layers(bench: Bench, count: int) -> Costs:
    onnx.save(mlp([32] * (count + 1), "Tanh"), file := bench.scratch / "deep.onnx")
    x = np.ones((1, 32), np.float32)
    with predictd.serve(bench.model("ppo64"), workers=1) as server, predictd.connect(server.address) as client:
        before = memory_kib(server)
        costs = {"µs to load, a layer": seconds_of(lambda: client.publish("deep", file), 1) * 1e6 / count}
        costs["KiB a layer"] = (memory_kib(server) - before) / count
        model = client.model("deep")
        costs["µs a call, a layer"] = seconds_of(lambda: model.predict(x), 201) * 1e6 / count
    return costs


def models(bench: Bench, count: int) -> Costs:
    files = {f"m{number}": bench.model("ppo64") for number in range(count)}
    with predictd.serve(bench.model("ppo64"), workers=1, listen=HTTP) as server:
        base_kib = memory_kib(server)
    began = time.perf_counter()
    with predictd.serve(files, workers=1, listen=HTTP) as server, Scraper(server) as scraper:
        costs = {"ms to start, a model": (time.perf_counter() - began) * 1e3 / count}
        costs["KiB a model"] = (memory_kib(server) - base_kib) / (count - 1)
        costs["µs a scrape, a model"] = seconds_of(scraper.scrape, 9) * 1e6 / count
        each, x = [server.model(name) for name in files], np.ones((1, 8), np.float32)
        costs["µs a call, to each in turn"] = seconds_of(lambda: [model.predict(x) for model in each], 51) * 1e6 / count
    return costs


def connections(bench: Bench, count: int, carrier: str) -> Costs:
    with predictd.serve(bench.model("ppo64"), workers=1, listen="tcp:127.0.0.1:0") as server, ExitStack() as idle:
        address = listening_on(server, "tcp") if carrier == "tcp" else server.address.replace("shm", carrier, 1)
        before, began = memory_kib(server), time.perf_counter()
        for _ in range(count):
            idle.enter_context(predictd.connect(address)).model("ppo64").predict_one(np.ones(8, np.float32))
        costs = {"µs to open one": (time.perf_counter() - began) * 1e6 / count}
        costs["KiB each, in the daemon"] = (memory_kib(server) - before) / count
        costs["µs a call, beside idle ones"] = bench.predictload(address, "ppo64", 0.2).p50_us
        idle.close()
        load = bench.predictload(address, "ppo64", 0.6, f"--connections={count}")
    return costs | {"µs a call, all active": 1e6 / load.per_second}


def compare(subject: str, usual: int, measure: Callable[[int], Costs]) -> list[list[Cell]]:
    few, many = measure(usual), measure(10 * usual)
    return [[f"{usual:,} {subject}: {key}", few[key], many[key], f"{many[key] / few[key]:.2f}"] for key in few]


HEADER = ["Cost", "So many", "Ten times as many", "Ratio"]


def of_work(bench: Bench) -> Figures:
    table = compare("rows of `loco`", 10_000, lambda count: rows(bench, count))
    table += compare("layers", 100, lambda count: layers(bench, count))
    return Figures(HEADER, table + compare("models", 20, lambda count: models(bench, count)))


def of_connections(carrier: str, bench: Bench) -> Figures:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    return Figures(HEADER, compare(f"`{carrier}:`", 1000, lambda count: connections(bench, count, carrier)))
