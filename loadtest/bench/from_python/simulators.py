"""Counts the steps of more simulator processes than cores: sharing predictd, against each running ONNX Runtime."""

import multiprocessing
import statistics
import time
import timeit
from collections.abc import Iterator, Sequence
from itertools import cycle, repeat
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

import predictd

from from_python.support import Peer, Row, Sample, make_parser, make_samples, model_files, predictd_loop, report

SIDES = ("predictd", "run", "io_binding")
ROUNDS = 3
LEAD_SECONDS = 0.05  # of uncounted steps, while every simulator gets going
USUAL_WORK_US = {"ppo64": [50, 1000], "mnist": [0]}


def work(turns: int) -> None:
    """A fixed amount of computing. Watching the clock instead would count time off the core as work."""
    for _ in repeat(None, turns):
        pass


def turns_per_microsecond() -> float:
    return 200_000 / (min(timeit.repeat(lambda: work(200_000), number=1, repeat=20)) * 1e6)


class Episode:
    """Hands out samples until `end`, with a simulator's work before each, and counts those after `start`."""

    def __init__(self, samples: list[Sample], turns: int, start: float, end: float) -> None:
        self.samples, self.turns, self.start, self.end = samples, turns, start, end
        self.steps = 0

    def __iter__(self) -> Iterator[Sample]:
        for sample in cycle(self.samples):
            work(self.turns)
            yield sample
            now = time.monotonic()
            if now >= self.end:
                return
            self.steps += now >= self.start


def simulate(model: predictd.Model, path: Path, seed: int, orders: Connection) -> None:
    peer, samples = Peer(path), make_samples(model, 32, seed)
    loops = {"predictd": predictd_loop(model), **peer.loops(samples[0])}
    peer.check(samples, model.predict)
    orders.send(0)
    for side, turns, start, end in iter(orders.recv, None):
        episode = Episode(samples, turns, start, end)
        loops[side](cast(Sequence[Sample], episode))
        orders.send(episode.steps)


def steps_per_second(simulators: list[Connection], side: str, turns: int, seconds: float) -> float:
    start = time.monotonic() + LEAD_SECONDS
    for simulator in simulators:
        simulator.send((side, turns, start, start + seconds))
    return float(sum(simulator.recv() for simulator in simulators)) / seconds


def compare(server: predictd.Server, simulators: list[Connection], turns: int, seconds: float) -> Row:
    before = server.status().models[0]
    rounds = [[steps_per_second(simulators, side, turns, seconds / ROUNDS) for side in SIDES] for _ in range(ROUNDS)]
    after = server.status().models[0]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    return {
        **{f"{side}_per_s": rate for side, rate in zip(SIDES, rates, strict=True)},
        "mean_batch": (after.rows - before.rows) / (after.batches - before.batches),
        "ratio": rates[0] / max(rates[1:]),
    }


def start_simulator(model: predictd.Model, path: Path, seed: int) -> Connection:
    ours, theirs = multiprocessing.Pipe()
    with theirs:
        multiprocessing.get_context("fork").Process(
            target=simulate, args=(model, path, seed, theirs), daemon=True
        ).start()
    return ours


def main() -> None:
    parser = make_parser(__doc__, list(USUAL_WORK_US))
    parser.add_argument("--simulators", type=int, default=16)
    parser.add_argument("--work-us", type=int, action="append", help=f"per step; unless given, {USUAL_WORK_US}")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as in workers=2")
    options = parser.parse_args()

    rows, speed = [], turns_per_microsecond()
    settings = dict(setting.split("=", 1) for setting in options.set)
    for name, path in model_files(options.models):
        with predictd.serve(path, **settings) as server:
            simulators = [start_simulator(server.model(), path, seed) for seed in range(options.simulators)]
            for simulator in simulators:
                simulator.recv()
            for work_us in options.work_us or USUAL_WORK_US.get(name, [50]):
                figures = compare(server, simulators, round(work_us * speed), options.seconds)
                rows.append({"model": name, "work_us": work_us, **figures})
            for simulator in simulators:
                simulator.send(None)
            for process in multiprocessing.active_children():
                process.join()
    report(rows, options.json)


if __name__ == "__main__":
    main()
