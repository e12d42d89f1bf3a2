"""Times each feature on a small and a large input, beside the quickest way to do the same with ONNX Runtime."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from typing import Any

import models
import numpy as np
import onnx
import predictd
from onnx import numpy_helper

from from_python.race import race
from from_python.support import Loop, Peer, Row, Sample, loop_of, predictd_loop, report

Sides = dict[str, Loop]  # "predictd", and each of the peer's ways

# A feature, a model and the rows in a call.
CASES = [
    ("predict", "odd100", 1),
    ("predict", "odd100", 300),
    ("predict", "odd30", 200_000),
    ("predict", "humanoid", 20_000),
    ("predict", "board", 100),
    ("sample", "odd100", 1),
    ("sample", "humanoid", 5_000),
    ("episode", "agent40", 1),
    ("episode", "agent300", 200),
    ("start", "odd100", 1),
    ("start", "resnet18", 1),
    ("load", "odd100", 1),
    ("load", "wide1024", 1),
    ("load", "resnet18", 1),
    ("weights", "odd100", 1),
    ("weights", "wide1024", 1),
    ("weights", "resnet18", 1),
]


def predict(model: predictd.Model, path: Path, example: Sample) -> Sides:
    return {"predictd": predictd_loop(model), **Peer(path).loops(example)}


def sample(model: predictd.Model, path: Path, example: Sample) -> Sides:
    """A categorical action and its log-probability."""
    run, random = Peer(path).session.run, np.random.default_rng(0)

    def with_numpy(x: Any) -> object:
        (logits,) = run(None, {"x": x})
        logits -= logits.max(axis=1, keepdims=True)
        sums = np.exp(logits).cumsum(axis=1)
        total = sums[:, -1:]
        action = (sums < random.random(total.shape, np.float32) * total).sum(axis=1)
        return action, logits[np.arange(len(action)), action] - np.log(total[:, 0])

    return {"predictd": loop_of(model.sampler("categorical").sample), "run": loop_of(with_numpy)}


def episode(model: predictd.Model, path: Path, example: Sample) -> Sides:
    peer, state = Peer(path), list(example[1:])

    def by_hand(x: Any) -> None:
        _, state[0], state[1] = peer.session.run(None, {"x": x, "h": state[0], "c": state[1]})

    pairs = dict(zip(peer.inputs[1:], peer.outputs[1:], strict=True))
    return {"predictd": loop_of(model.episode(len(example[0]), state=pairs).step), "run": loop_of(by_hand)}


def start(model: predictd.Model, path: Path, example: Sample) -> Sides:
    """A whole program: it imports the library, loads the file, predicts once and ends."""
    x, file = f"numpy.ones({example[0].shape}, 'f')", repr(str(path))
    compileall.compile_dir(Path(predictd.__file__).parent, quiet=1)  # as pip has done for the peer

    def program(library: str, line: str) -> Loop:
        return loop_of(lambda _: subprocess.check_call([sys.executable, "-c", f"import numpy, {library}; {line}"]))

    return {
        "predictd": program("predictd", f"predictd.serve({file}, workers=1).model().predict({x})"),
        "run": program("ort_session", f"ort_session.open_session({file}).run(None, dict(x={x}))"),
    }


def load(model: predictd.Model, path: Path, example: Sample) -> Sides:
    """From a file to its first answer, on a daemon that is running. Two files alternate, so each is new to it."""
    other, twin = path.with_name("other.onnx"), onnx.load(path)
    twin.graph.node[0].name = "other"
    onnx.save(twin, other)
    files = cycle([other, path])

    def publish(x: Any) -> None:
        model.publish(next(files))
        model.predict(x)

    return {"predictd": loop_of(publish), "run": loop_of(lambda x: Peer(path).answer((x,)))}


def weights(model: predictd.Model, path: Path, example: Sample) -> Sides:
    """From arrays to the first answer. The peer needs a new session."""
    graph = onnx.load(path)
    first = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.graph.initializer}
    sets = cycle([{name: array / 2 for name, array in first.items()}, first])

    def publish(x: Any) -> None:
        model.publish(initializers=next(sets))
        model.predict(x)

    def reopen(x: Any) -> None:
        for tensor in graph.graph.initializer:
            tensor.raw_data = first[tensor.name].tobytes()
        Peer(graph.SerializeToString()).answer((x,))

    return {"predictd": loop_of(publish), "run": loop_of(reopen)}


FEATURES = {feature.__name__: feature for feature in (predict, sample, episode, start, load, weights)}


def measure(feature: str, path: Path, rows: int, seconds: float) -> Row:
    random = np.random.default_rng(0)
    with predictd.serve(path, workers=1) as server:
        model = server.model()
        shapes = [[size or rows for size in port.shape or ()] for port in model.inputs]
        samples = [tuple(random.standard_normal(shape, np.float32) for shape in shapes) for _ in range(2)]
        Peer(path).check(samples, model.predict)
        times = race(FEATURES[feature](model, path, samples[0]), samples, seconds)
    ours = times.pop("predictd")
    return {"predictd_us": ours, "onnxruntime_us": min(times.values()), "ratio": min(times.values()) / ours}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FEATURES, action="append")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each side of each figure")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [
            {"feature": feature, "model": name, "rows": rows}
            | measure(feature, models.save(name, Path(folder)), rows, options.seconds)
            for feature, name, rows in CASES
            if feature in (options.only or FEATURES)
        ]
    report(results, options.json)


if __name__ == "__main__":
    main()
