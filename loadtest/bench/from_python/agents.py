"""Times what an actor and a learner do: a sampled step, an update of the weights, and many updates under load."""

import argparse
import io
import json
import multiprocessing
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import models
import numpy as np
import onnx
import predictd
from ort_session import open_session

from from_python.race import race
from from_python.support import Row, loop_of, make_samples

WEIGHT_SETS = 7
ROUNDS = 10  # of publishing, each beside one without


def time_sampling(seconds: float) -> Row:
    """Stable-Baselines3's default policy for 8 observations and 4 actions is ppo64."""
    import torch
    from gymnasium import spaces
    from stable_baselines3.common.policies import ActorCriticPolicy

    torch.set_num_threads(1)
    policy = ActorCriticPolicy(spaces.Box(-10, 10, (8,)), spaces.Discrete(4), lambda _: 0.0)
    with tempfile.TemporaryDirectory() as folder:
        server = predictd.serve({"plain": models.save("ppo64", Path(folder)), "policy": policy}, workers=1)
    with server:
        plain, served = server.model("plain"), server.model("policy")
        samples = make_samples(served, 64)
        for (x,) in samples:
            np.testing.assert_array_equal(served.predict(x), policy.predict(x, deterministic=True)[0])
        calls: dict[str, Any] = {"sample_us": served.sample, "predict_us": plain.predict, "sb3_us": policy.predict}
        row = race({side: loop_of(call) for side, call in calls.items()}, samples, seconds)
    return row | {"over_sb3": row["sb3_us"] / row["sample_us"], "of_predict": row["sample_us"] / row["predict_us"]}


def time_update(seconds: float) -> Row:
    """From the learner's call to the first answer that uses the new weights of sac256."""
    import torch

    torch.set_num_threads(1)
    widths = models.DENSE["sac256"][0]
    layers = [layer for shape in pairwise(widths) for layer in (torch.nn.Linear(*shape), torch.nn.ReLU())]
    network, x = torch.nn.Sequential(*layers[:-1]), torch.randn(1, widths[0])
    row = x.numpy()

    def reload() -> Any:
        file = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # the older exporter is deprecated, but far quicker
            torch.onnx.export(network, (x,), file, dynamo=False, input_names=["x"])  # type: ignore[arg-type]
        return open_session(file.getvalue()).run(None, {"x": row})[0]

    def publish() -> Any:
        model.publish(network)
        return model.predict(row)

    def timed(update: Callable[[], Any]) -> float:
        for parameter in network.parameters():
            parameter.data.normal_(std=0.1)
        started = time.perf_counter()
        answer = update()
        taken = time.perf_counter() - started
        np.testing.assert_allclose(answer, network(x).detach(), atol=1e-4)
        return taken * 1e6

    with predictd.serve(network, workers=1) as server:
        model = server.model()
        turns: list[tuple[float, float]] = []
        deadline = time.perf_counter() + 2 * seconds
        while len(turns) < 5 or time.perf_counter() < deadline:
            turns.append((timed(publish), timed(reload)))
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return {"publish_us": ours, "onnxruntime_us": theirs, "over_onnxruntime": theirs / ours}


def call_steadily(model: predictd.Model, x: Any, answers: set[bytes], pipe: Any) -> None:
    """Calls from each message to the next, and then sends back the latencies and the count of bad answers."""
    while pipe.recv():
        latencies, bad = [], 0
        while not pipe.poll():
            for _ in range(256):
                started = time.perf_counter_ns()
                try:
                    answer = model.predict(x).tobytes()
                except predictd.Error:
                    answer = b""
                latencies.append(time.perf_counter_ns() - started)
                bad += answer not in answers
        pipe.recv()
        pipe.send((np.array(latencies), bad))


@contextmanager
def pinned_to(core: int) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def time_churn(count: int) -> Row:
    """Another process calls ppo64 without a pause, and checks that each answer is exactly one set of weights'.

    It shares one core with the worker, in the turns without publishing too. The publisher has another, and so have
    the daemon's threads that load.
    """
    serving_core, publishing_core = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        path = models.save("ppo64", Path(folder))
        shapes = {tensor.name: tuple(tensor.dims) for tensor in onnx.load(path).graph.initializer}
        server = predictd.serve(path, workers=1, cpus=serving_core)
    model, random = server.model(), np.random.default_rng(0)
    sets = [
        {name: random.standard_normal(shape, np.float32) / 8 for name, shape in shapes.items()}
        for _ in range(WEIGHT_SETS)
    ]
    ((x,),) = make_samples(model, 1)
    answers = {model.predict(x).tobytes() for weights in sets if model.publish(initializers=weights)}
    pipe, far_end = multiprocessing.Pipe()
    caller = multiprocessing.get_context("spawn").Process(target=call_steadily, args=(model, x, answers, far_end))
    with pinned_to(serving_core):  # which the child inherits
        caller.start()

    def under_load(work: Callable[[], object]) -> tuple[Any, int, float]:
        pipe.send(True)
        started = time.perf_counter()
        work()
        taken = time.perf_counter() - started
        pipe.send(True)
        latencies, bad = pipe.recv()
        return latencies, bad, taken

    def publish_some() -> None:
        for weights in islice(cycle(sets), count // ROUNDS):
            model.publish(initializers=weights)

    with server, pinned_to(publishing_core):
        under_load(lambda: None)
        busy, calm, resident = [], [], []
        for _ in range(ROUNDS):
            busy.append(under_load(publish_some))
            calm.append(under_load(lambda: time.sleep(0.1)))
            resident.append(server.status().resident_bytes)
        pipe.send(False)
        caller.join()
    busy_ns, calm_ns = (np.concatenate([turn[0] for turn in turns]) for turns in (busy, calm))
    return {
        "publishes": count // ROUNDS * ROUNDS,
        "publishes_per_second": count // ROUNDS * ROUNDS / sum(turn[2] for turn in busy),
        "requests": len(busy_ns),
        "failed_or_mixed": sum(turn[1] for turn in busy + calm),
        "p99_us": np.percentile(busy_ns, 99) / 1e3,
        "p99_without_us": np.percentile(calm_ns, 99) / 1e3,
        "p999_us": np.percentile(busy_ns, 99.9) / 1e3,
        "p999_without_us": np.percentile(calm_ns, 99.9) / 1e3,
        "resident_mb_early": resident[0] / 2**20,
        "resident_mb_last": resident[-1] / 2**20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--only", choices=["sample", "update", "churn"], help="one of the three")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each side of each figure")
    parser.add_argument("--publishes", type=int, default=10_000, help="under load")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    parts: dict[str, Callable[[], Row]] = {
        "sample": lambda: time_sampling(options.seconds),
        "update": lambda: time_update(options.seconds),
        "churn": lambda: time_churn(options.publishes),
    }
    results = {name: measure() for name, measure in parts.items() if options.only in (None, name)}
    if options.json:
        print(json.dumps(results))
        return
    for name, row in results.items():
        print(f"{name}:", *(f"{key} {round(value, 2)}" for key, value in row.items()), sep="\n  ")


if __name__ == "__main__":
    main()
