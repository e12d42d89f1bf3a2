"""Latency and CPU time per request from Python, for each carrier, with a pause between calls."""

import time
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import predictd

from from_python.support import LOOPBACK, Peer, Row, Sample, free_port, make_parser, make_samples, model_files, report

ROUNDS = 4


@dataclass
class Tally:
    latencies_ns: list[int] = field(default_factory=list)
    client_cpu_ns: int = 0
    daemon_cpu_ns: int = 0

    def figures(self) -> Row:
        p50, p99 = np.percentile(self.latencies_ns, [50, 99]) / 1e3
        per_request = 1e3 * len(self.latencies_ns)
        return {
            "p50_us": p50,
            "p99_us": p99,
            "client_cpu_us": self.client_cpu_ns / per_request,
            "daemon_cpu_us": self.daemon_cpu_ns / per_request,
        }


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def call_for(model: predictd.Model, samples: list[Sample], pause_ns: int, seconds: float, tally: Tally) -> None:
    """The pause is spent computing, as a simulator would, and does not count as the client's CPU time."""
    clock, latencies = time.perf_counter_ns, []
    began, cpu_began = clock(), time.thread_time_ns()
    end = began + seconds * 1e9
    for sample in cycle(samples):
        sent = clock()
        model.predict(*sample)
        answered = clock()
        latencies.append(answered - sent)
        if answered > end:
            break
        while clock() < answered + pause_ns:
            pass
    off_core_ns = (clock() - began) - (time.thread_time_ns() - cpu_began)
    tally.client_cpu_ns += max(0, sum(latencies) - off_core_ns)
    tally.latencies_ns += latencies


def measure(path: Path, carriers: list[str], pauses_us: list[int], wait: Any, seconds: float) -> list[Row]:
    tcp = f"tcp:{LOOPBACK}:{free_port()}"
    with predictd.serve(path, workers=1, listen=tcp, wait=wait) as server:
        addresses = {"shm": server.address, "unix": server.address.replace("shm:", "unix:", 1), "tcp": tcp}
        peer, samples = Peer(path), make_samples(server.model(), 64)
        tallies = {(carrier, pause_us): Tally() for carrier in carriers for pause_us in pauses_us}
        for (carrier, pause_us), tally in list(tallies.items()) * ROUNDS:
            with predictd.connect(addresses[carrier], wait=wait) as client:
                model = client.model()
                peer.check(samples[:8], model.predict)
                call_for(model, samples, pause_us * 1000, seconds / ROUNDS / 10, Tally())
                tally.daemon_cpu_ns -= cpu_ns(server.pid)
                call_for(model, samples, pause_us * 1000, seconds / ROUNDS, tally)
                tally.daemon_cpu_ns += cpu_ns(server.pid)
    return [{"carrier": carrier, "pause_us": pause, **tally.figures()} for (carrier, pause), tally in tallies.items()]


def main() -> None:
    parser = make_parser(__doc__, ["ppo64"])
    parser.add_argument("--carriers", nargs="+", choices=["shm", "unix", "tcp"], default=["shm", "unix", "tcp"])
    parser.add_argument("--pauses-us", nargs="+", type=int, default=[0, 50, 1000])
    parser.add_argument("--wait", choices=["auto", "poll", "sleep"], default="auto", help="for both ends")
    options = parser.parse_args()

    rows = [
        {"model": name, **row}
        for name, path in model_files(options.models)
        for row in measure(path, options.carriers, options.pauses_us, options.wait, options.seconds)
    ]
    report(rows, options.json)


if __name__ == "__main__":
    main()
