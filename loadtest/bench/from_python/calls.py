"""Times calls from one Python process: a round trip to predictd against a peer inside the process."""

import statistics
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import models
import onnx
import predictd

from from_python.race import race
from from_python.support import Loop, Peer, Row, Sample, make_parser, make_samples, model_files, predictd_loop, report

IN_FLIGHT = 32
SAMPLES = 64


def flight_loop(model: predictd.Model) -> Loop:
    def loop(samples: Sequence[Sample]) -> None:
        flying = deque(model.submit(*sample) for sample in samples[:IN_FLIGHT])
        for sample in samples[IN_FLIGHT:]:
            flying.popleft().result()
            flying.append(model.submit(*sample))
        for pending in flying:
            pending.result()

    return loop


def numpy_loop(path: Path, peer: Peer, example: Sample) -> Loop:
    arrays = {array.ndim: array for array in map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)}
    b = arrays[1]
    w = (arrays[2] if len(arrays[2]) == len(b) else arrays[2].T).copy()
    peer.check([example], lambda x: (w @ x[0] + b)[None])

    def loop(samples: Sequence[Sample]) -> None:
        for (x,) in samples:
            w @ x + b

    return loop


def against_numpy(model: predictd.Model, path: Path, peer: Peer, samples: list[Sample], seconds: float) -> Row:
    def loop(vectors: Sequence[Sample]) -> None:
        for (x,) in vectors:
            model.predict_one(x)

    vectors: list[Sample] = [(x[0],) for (x,) in samples]
    times = race({"predictd": loop, "numpy": numpy_loop(path, peer, samples[0])}, vectors, seconds)
    return {"predictd_us": times["predictd"], "numpy_us": times["numpy"], "ratio": times["numpy"] / times["predictd"]}


def against_peer(loop: Loop, peer: Peer, samples: list[Sample], seconds: float) -> Row:
    theirs = peer.loops(samples[0])
    times = race({"predictd": loop, **theirs}, samples, seconds)
    ratio = min(times[side] for side in theirs) / times["predictd"]
    return {**{f"{side}_us": microseconds for side, microseconds in times.items()}, "ratio": ratio}


def measure(part: str, path: Path, length: int, seconds: float) -> Row:
    with predictd.serve(path, workers=1) as server:
        model, peer = server.model(), Peer(path)
        samples = make_samples(model, SAMPLES, length=length)
        if part == "flight":
            flying = deque(model.submit(*sample) for sample in samples)
            peer.check(samples, lambda *_: flying.popleft().result())
        else:
            peer.check(samples, model.predict)
        if part == "numpy":
            return against_numpy(model, path, peer, samples, seconds)
        return against_peer(flight_loop(model) if part == "flight" else predictd_loop(model), peer, samples, seconds)


def main() -> int:
    parser = make_parser(__doc__, models.SEVEN)
    parser.add_argument(
        "--part",
        choices=["single", "flight", "numpy"],
        default="single",
        help=f"one call at a time or {IN_FLIGHT} in flight, against ONNX Runtime; or `linear` against NumPy",
    )
    parser.add_argument("--length", type=int, default=1, help="of each free axis but the first")
    options = parser.parse_args()

    rows, status = [], 0
    for name, path in model_files(["linear"] if options.part == "numpy" else options.models):
        try:
            rows.append({"model": name, **measure(options.part, path, options.length, options.seconds)})
        except Exception as error:  # ONNX Runtime's errors have no closer base
            print(f"{name}: not timed: {str(error).strip()}", file=sys.stderr)
            status = 1
    if rows:
        ratios = [row["ratio"] for row in rows]
        report(rows, options.json, geometric_mean=statistics.geometric_mean(ratios), lowest=min(ratios))
    return status


if __name__ == "__main__":
    sys.exit(main())
