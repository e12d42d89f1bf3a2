"""predictd over TCP beside other inference servers, all running the same file."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
import predictd
from from_python import support
from from_python.support import LOOPBACK, free_port

from suite.bench import Bench, BenchError, Load
from suite.endpoint import Array, Endpoint
from suite.page import Cell, Figures, onnxruntime_version, ratio
from suite.peers import PEERS, Peer, Stage

MODELS = ("ppo64", "mnist", "nature")
CLIENTS = (1, 32)
START_SECONDS = 40
HEADER = ["1 client: p50, µs", "p99, µs", "requests/s", "32 clients: p99, µs", "requests/s"]

Side = Callable[[int, float], Load]  # takes clients and seconds
Sides = dict[tuple[str, str], Side]  # by row of the table, and by settings
Endpoints = dict[tuple[str, str], Endpoint]


def start_predictd(bench: Bench, model: str, stack: ExitStack) -> tuple[Sides, Array, Array]:
    """Also gives an input, and ONNX Runtime's answer to it."""

    def load(wait: str, clients: int, seconds: float) -> Load:
        return bench.predictload(address, model, seconds, f"--connections={clients}", f"--wait={wait}")

    reference, address = support.Peer(bench.model(model)), f"tcp:{LOOPBACK}:{free_port()}"
    stack.enter_context(predictd.serve(bench.model(model), listen=address))
    with predictd.connect(address) as client:
        (sample,) = support.make_samples(client.model(), 1)
        reference.check([sample], client.model().predict)
    sides: Sides = {
        ("predictd", ""): partial(load, "auto"),
        ("predictd, client never polls", ""): partial(load, "sleep"),
    }
    return sides, sample[0], reference.answer(sample)[0]


def await_reply(endpoint: Endpoint, stage: Stage) -> bytes:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and not stage.has_failed():
        with suppress(BenchError):
            return endpoint.ask()
        time.sleep(0.2)
    raise BenchError(f"{endpoint.url} gave no answer")


def check(endpoint: Endpoint, reply: bytes, y: Array) -> None:
    found = endpoint.floats_in(reply, y.size)
    if not np.allclose(found, y.ravel(), rtol=0, atol=support.TOLERANCE * np.abs(y).max()):
        raise BenchError(f"it answered {found}, expected {y.ravel()}")


def start_peer(peer: Peer, stage: Stage) -> Endpoints:
    """Gives none if it cannot be run."""
    try:
        endpoints = peer.start(stage)
        for endpoint in endpoints.values():
            check(endpoint, await_reply(endpoint, stage), stage.y)
    except (OSError, BenchError) as error:
        print(f"bench: cannot run {peer.name}: {error}\n{(stage.folder / 'log').read_text()}", file=sys.stderr)
        return {}
    return {(peer.name, settings): endpoint for settings, endpoint in endpoints.items()}


def start_peers(bench: Bench, model: str, x: Array, y: Array, stack: ExitStack) -> Endpoints:
    endpoints: Endpoints = {}
    for peer in PEERS:
        folder = Path(tempfile.mkdtemp(dir=bench.scratch))
        endpoints |= start_peer(peer, Stage(peer.environment(bench.peers), folder, bench.model(model), x, y, stack))
    return endpoints


def best(loads: list[Load]) -> Load:
    p50s, p99s, rates = zip(*loads, strict=True)
    return Load(min(p50s), min(p99s), max(rates))


def compare(bench: Bench, sides: Sides, clients: int) -> dict[str, Load]:
    """For each row, the best of each figure over its settings."""
    loads = bench.take_turns({key: partial(side, clients) for key, side in sides.items()}, 3, 0.4)
    return {row: best([load for key, load in loads.items() if key[0] == row]) for row, _ in sides}


def gains(loads: dict[str, Load]) -> list[str]:
    ours, theirs = loads["predictd"], best([loads[peer.name] for peer in PEERS if peer.name in loads])
    values = (theirs.p50_us / ours.p50_us, theirs.p99_us / ours.p99_us, ours.per_second / theirs.per_second)
    return list(map(ratio, values))


def measure(model: str, bench: Bench) -> Figures:
    with ExitStack() as stack:
        sides, x, y = start_predictd(bench, model, stack)
        sides |= {key: endpoint.load for key, endpoint in start_peers(bench, model, x, y, stack).items()}
        alone, together = (compare(bench, sides, clients) for clients in CLIENTS)

    ran = [peer for peer in PEERS if peer.name in alone]
    rows: list[list[Cell]] = [[row, *alone[row], *together[row][1:]] for row in alone]
    rows += [[f"{peer.name} could not be run", *[""] * len(HEADER)] for peer in PEERS if peer not in ran]
    if ran:
        rows.append(["predictd beside the best peer", *gains(alone), *gains(together)[1:]])
    return Figures([f"`{model}`", *HEADER], rows, [onnxruntime_version(), *(peer.version(bench.peers) for peer in ran)])
