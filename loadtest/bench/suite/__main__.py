"""Runs the benchmarks, prints their tables, and rewrites those tables in the pages docs/performance*."""

import argparse
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from suite import (
    agents,
    batching,
    calls,
    commands,
    daemon,
    engine,
    features,
    frameworks,
    over_http,
    overload,
    page,
    peers,
    scale,
    scraping,
    servers,
)
from suite.bench import Bench, BenchError
from suite.page import Figures

PARTS: dict[str, Callable[[Bench], Figures]] = {
    "calls": calls.round_trips,
    "frameworks": frameworks.measure,
    "simulators": calls.simulators,
    "carriers": calls.carriers,
    "echo": calls.echo,
    **{f"servers-{model}": partial(servers.measure, model) for model in servers.MODELS},
    **{f"servers-http-{model}": partial(over_http.measure, model) for model in over_http.MODELS},
    "engine-dense": engine.dense,
    "engine-other": engine.other,
    **{f"batching-{model}": partial(batching.measure, model) for model in batching.MODELS},
    "features": features.measure,
    "agents": agents.measure,
    "daemon": daemon.measure,
    "scraping": scraping.measure,
    "overload-goodput": overload.goodput,
    "overload-fairness": overload.fairness,
    "scale-work": scale.of_work,
    **{f"scale-{carrier}": partial(scale.of_connections, carrier) for carrier in ("unix", "tcp", "shm")},
    **{f"commands-{size}": partial(commands.predict, size) for size in commands.CASES},
    "commands-load": commands.load,
    "commands-convert": commands.convert,
}


def parts_named(name: str) -> list[str]:
    if found := [part for part in PARTS if name in (part, part.partition("-")[0])]:
        return found
    raise argparse.ArgumentTypeError(f"there is no part {name!r}; choose from {', '.join(PARTS)}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parts = f"by default all: {', '.join(PARTS)}. A first word, such as servers, stands for all that have it"
    parser.add_argument("parts", nargs="*", type=parts_named, metavar="PART", help=parts)
    parser.add_argument("--quick", action="store_true", help="measure for a quarter of the time")
    parser.add_argument("--print", action="store_true", help="leave the pages as they are")
    parser.add_argument("--set-up", action="store_true", help="only build, and install what the parts need")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def run_part(part: str, bench: Bench, writes: bool) -> bool:
    print(f"== {part}", flush=True)
    began = time.monotonic()
    try:
        figures = PARTS[part](bench)
        text = page.render(figures, f"scripts/bench {'--quick ' * bench.is_quick}{part}")
        print(f"{text}\n({time.monotonic() - began:.0f} s)\n", flush=True)
        if writes:
            page.replace(part, text, figures.chart)
    except BenchError as error:
        print(f"bench: {part} failed, and its figures stay as they were: {error}", file=sys.stderr)
        return False
    return True


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the peers are stopped too
    options = parse_options()
    parts = list(dict.fromkeys(part for group in options.parts for part in group) or PARTS)
    if any(part.startswith("servers") for part in parts):
        peers.install(options.peers)
    if options.set_up:
        return 0
    with tempfile.TemporaryDirectory(prefix="predictd-bench-") as scratch:
        bench = Bench(options.programs, options.peers, Path(scratch), options.quick)
        failures = sum(not run_part(part, bench, not options.print) for part in parts)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
