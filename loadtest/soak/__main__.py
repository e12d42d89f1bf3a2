"""Soaks a daemon of its own, on loopback, in a mixed load. Fails on a wrong answer, an error or growth."""

import argparse
import contextlib
import json
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from soak import models, usage

PROGRESS_LINES = 30


class SoakError(Exception):
    pass


class Daemon:
    def __init__(self, programs: Path, folder: Path, pid: int) -> None:
        self.programs, self.folder, self.pid = programs, folder, pid
        self.path = folder / "socket"
        self.changes = 0

    def addresses(self) -> list[str]:
        return [f"shm:{self.path}", *re.findall(r"listening on (\S+)", (self.folder / "log").read_text())]

    def control(self, *arguments: str | Path) -> str:
        command = [self.programs / "predictctl", f"--address=unix:{self.path}", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise SoakError(result.stderr.strip())
        return result.stdout

    def change_file(self) -> None:
        """Brings in the next version of "filed": by a reload, or as a whole published file."""
        self.changes += 1
        if self.changes % 2:
            models.save(self.folder, "filed", 1 + self.changes)
            self.control("reload")
        else:
            self.control("publish", "filed", models.save(self.folder / "drafts", "filed", 1 + self.changes))

    def leftovers(self, before: usage.Usage) -> list[str]:
        """What it still holds a minute after its clients have gone."""
        for _ in range(600):
            now = usage.measure(self.pid)
            held = {
                "descriptors": now.descriptors - before.descriptors,
                "rings": now.rings,
                "episodes": json.loads(self.control("status", "--json"))["episodes"],
            }
            if not any(count > 0 for count in held.values()):
                break
            time.sleep(0.1)
        return [f"{count:g} {name} were left behind" for name, count in held.items() if count > 0]


@contextlib.contextmanager
def serving(programs: Path, token: str, flags: list[str]) -> Iterator[Daemon]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak")))
        (folder / "drafts").mkdir()
        lifeline, theirs = map(stack.enter_context, socket.socketpair())
        listen = [f"--listen={place}" for place in (f"unix:{folder}/socket", "tcp:127.0.0.1:0", "http:127.0.0.1:0")]
        command = [f"--config={models.prepare(folder, token)}", f"--parent-fd={theirs.fileno()}", *listen, *flags]
        with (folder / "log").open("w") as log, theirs:
            process = subprocess.Popen([programs / "predictd", *command], stderr=log, pass_fds=[theirs.fileno()])
        try:
            if lifeline.recv(16) == b"":
                raise SoakError("the daemon did not start")
            yield Daemon(programs, folder, process.pid)
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()
            for line in (folder / "log").read_text().splitlines():
                if process.returncode or re.search("warning|error", line):
                    print("daemon:", line)
        if process.returncode:
            raise SoakError(f"the daemon ended with status {process.returncode}")


def follow(daemon: Daemon, reports: Iterator[str], options: argparse.Namespace) -> list[usage.Usage]:
    """Samples the daemon at each of the driver's reports, and changes a file now and then, until the run is over."""
    samples, began, printed = [], time.monotonic(), 0
    for line in reports:
        counts, seconds = json.loads(line), time.monotonic() - began
        samples.append(usage.measure(daemon.pid))
        if seconds > daemon.changes * options.change_every:
            daemon.change_file()
        progress = min(seconds / options.seconds, counts["requests"] / options.requests, len(samples) / 8)
        if int(progress * PROGRESS_LINES) > printed:
            printed = int(progress * PROGRESS_LINES)
            print(f"{seconds:6.0f} s {counts['requests']:>13,} answers  {samples[-1]}", flush=True)
        if progress >= 1:
            break
    return samples


def soak(options: argparse.Namespace) -> list[str]:
    token = secrets.token_hex(16)
    with serving(options.programs, token, options.flags) as daemon:
        before = usage.measure(daemon.pid)
        pace = [f"--rate={int(options.requests / options.seconds) + 1}", f"--publish-every={options.change_every / 8}"]
        command = [options.programs / "soak-driver", f"--token={token}", *pace, *daemon.addresses()]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
            assert driver.stdin and driver.stdout
            samples = follow(daemon, driver.stdout, options)
            driver.stdin.close()
            reports = driver.stdout.readlines()
        if driver.returncode:
            raise SoakError(f"the driver ended with status {driver.returncode}")
        print(json.dumps(json.loads(reports[-1]) | {"file_changes": daemon.changes}))
        for number, quarter in enumerate(usage.quarters(samples), 1):
            print(f"quarter {number}: {quarter}")
        return usage.growth(samples, options.growth_mb * 1024) + daemon.leftovers(before)


def main() -> str | None:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    add = parser.add_argument
    add("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    add("--seconds", type=float, default=1800, help="the least that it runs for (%(default)s)")
    add("--requests", type=float, default=1e8, help="the least that it checks, spread over that time (%(default)g)")
    add("--change-every", type=float, default=2, help="seconds between new model files; weights come 8 times as often")
    add("--growth-mb", type=float, default=2, help="what memory may grow by after the first quarter (%(default)s)")
    add("flags", nargs="*", help="for the daemon, after --")
    try:
        failures = soak(parser.parse_args())
    except SoakError as error:
        failures = [str(error)]
    if failures:
        return "FAILED: " + "; ".join(failures)
    print("passed: every answer was right, and nothing grew")
    return None


if __name__ == "__main__":
    sys.exit(main())
