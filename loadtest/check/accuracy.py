"""Checks that predictload tells the truth and costs little. Run it while nothing else runs."""

import argparse
import contextlib
import json
import math
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mock_daemon import Answer, MockDaemon

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Bench:
    programs: Path
    folder: Path
    daemon: subprocess.Popen[bytes]
    address: str

    def start(self, *flags: str) -> subprocess.Popen[bytes]:
        command = [str(self.programs / "predictload"), "policy", "--json", f"--address={self.address}", *flags]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def run(self, *flags: str) -> Any:
        return finish(self.start(*flags))


def finish(run: subprocess.Popen[bytes]) -> Any:
    output, _ = run.communicate()
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, run.args)
    return json.loads(output)


def verdict(passed: bool, finding: str) -> bool:
    print("ok    " if passed else "FAILED", finding, flush=True)
    return passed


def check_stall(bench: Bench) -> bool:
    run = bench.start("--rate=2000", "--duration=4", "--warmup=0.2")
    time.sleep(2)
    bench.daemon.send_signal(signal.SIGSTOP)
    time.sleep(0.4)
    bench.daemon.send_signal(signal.SIGCONT)
    p99_ms = finish(run)["latency_us"]["p99"] / 1000
    return verdict(abs(p99_ms - 360) < 10, f"a stop of 400 ms gives a p99 of {p99_ms:.1f} ms; 360 is right")


def check_delays(bench: Bench) -> bool:
    delays = [0.02 + 0.18 * (number * 617 % 1000) / 1000 for number in range(1000)]
    with MockDaemon(bench.folder / "mock", lambda number: Answer(delay=delays[number - 1])) as mock:
        flags = ["--rate=500", "--duration=2", "--warmup=0", "--in-flight=256"]
        latency_us = bench.run(f"--address={mock.address}", *flags)["latency_us"]
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999, "max": 1}
    known_us = {key: 1e6 * sorted(delays)[math.ceil(share * len(delays)) - 1] for key, share in shares.items()}
    error = max(abs(latency_us[key] / known - 1) for key, known in known_us.items())
    return verdict(error < 0.01, f"against known delays of 20 to 200 ms, the worst percentile is off by {error:.2%}")


def check_overhead(bench: Bench) -> bool:
    bare, untimed, timed = [], [], []
    for _ in range(7):
        bare.append(float(subprocess.check_output([bench.programs / "bare_loop", bench.address, "policy"])))
        untimed.append(1e6 / bench.run("--warmup=0.05", "--duration=0.2", "--untimed")["throughput"])
        timed.append(1e6 / bench.run("--warmup=0.05", "--duration=0.2")["throughput"])
    bare_us, untimed_us, timed_us = map(statistics.median, (bare, untimed, timed))
    finding = f"a request takes {timed_us:.3f} us, {untimed_us:.3f} with --untimed, {bare_us:.3f} in a bare loop"
    return verdict(timed_us - bare_us < 0.3, finding)


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Anonymous:")[1].split()[0])


def check_memory(bench: Bench) -> bool:
    run = bench.start("--warmup=0", "--duration=3")
    time.sleep(0.3)
    early_kib = resident_kib(run.pid)
    time.sleep(2.5)
    late_kib = resident_kib(run.pid)
    finding = f"in a run of {finish(run)['requests']:,} requests, memory goes from {early_kib} to {late_kib} KiB"
    return verdict(late_kib <= early_kib, finding)


CHECKS: dict[str, Callable[[Bench], bool]] = {
    "stall": check_stall,
    "delays": check_delays,
    "overhead": check_overhead,
    "memory": check_memory,
}


@contextlib.contextmanager
def serving(programs: Path) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder) / "socket"
        command = [str(programs / "predictd"), f"--listen=unix:{socket}", str(ROOT / "examples/cartpole/policy.onnx")]
        with subprocess.Popen(command) as daemon:
            try:
                while not socket.exists() and daemon.poll() is None:
                    time.sleep(0.01)
                yield Bench(programs, Path(folder), daemon, f"shm:{socket}")
            finally:
                daemon.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--only", choices=CHECKS, action="append", help="run just this check")
    arguments = parser.parse_args()
    subprocess.run(["cmake", "--build", arguments.build, "--target", "bare_loop"], check=True)
    with serving(arguments.build / "bin") as bench:
        passed = [CHECKS[name](bench) for name in arguments.only or CHECKS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
