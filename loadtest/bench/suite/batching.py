"""The default batching policy beside fixed windows, over a sweep of connections."""

import json
from collections.abc import Callable

import predictd

from suite.bench import Bench, Load
from suite.page import Cell, Figures, ratio

MODELS = ("ppo64", "mnist")
CONNECTIONS = [2**power for power in range(9)]
WINDOWS_US = (0, 5, 20, 200, 1000)
POLICIES: dict[str, dict[str, object]] = {
    "default": {},
    **{f"fixed{window}": {"policy": "fixed", "window_us": window} for window in WINDOWS_US},
}


def compare(bench: Bench, address: str, connections: int) -> list[Cell]:
    def side(policy: str) -> Callable[[float], Load]:
        return lambda seconds: bench.predictload(address, policy, seconds, f"--connections={connections}")

    loads = bench.take_turns({policy: side(policy) for policy in POLICIES}, 9, 0.04)
    default, *fixed = (load.per_second / 1000 for load in loads.values())
    return [str(connections), default, *fixed, ratio(default / max(fixed))]


def measure(model: str, bench: Bench) -> Figures:
    config, file = bench.scratch / "batching.yaml", str(bench.model(model))
    config.write_text(json.dumps({"models": {name: {"file": file, **keys} for name, keys in POLICIES.items()}}))
    with predictd.serve(config=config, workers=1) as server:
        rows = [compare(bench, server.address, connections) for connections in CONNECTIONS]
    windows = (f"{window:,} µs" for window in WINDOWS_US)
    return Figures([f"`{model}`, connections", "Default", *windows, "Default ÷ best"], rows)
