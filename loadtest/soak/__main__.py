"""Soaks a daemon of its own, on loopback, in a mixed load. Fails on a wrong answer, an error or growth."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from soak import usage
from soak.daemon import Daemon, SoakError, serving

PROGRESS_LINES = 30


def follow(daemon: Daemon, reports: Iterator[str], options: argparse.Namespace) -> list[usage.Usage]:
    """Samples the daemon at each of the driver's reports, and changes a file now and then, until the run is over."""
    samples, began, printed = [], time.monotonic(), 0
    for line in reports:
        counts, seconds = json.loads(line), time.monotonic() - began
        samples.append(usage.measure(daemon.pid))
        if seconds > daemon.changes * options.change_every:
            daemon.change_file()
            daemon.scrape()
        progress = min(seconds / options.seconds, counts["requests"] / options.requests, len(samples) / 8)
        if int(progress * PROGRESS_LINES) > printed:
            printed = int(progress * PROGRESS_LINES)
            print(f"{seconds:6.0f} s {counts['requests']:>13,} answers  {samples[-1]}", flush=True)
        if progress >= 1:
            break
    return samples


def soak(options: argparse.Namespace) -> list[str]:
    with serving(options.programs, options.flags) as daemon:
        before = usage.measure(daemon.pid)
        pace = [f"--rate={int(options.requests / options.seconds) + 1}", f"--publish-every={options.change_every / 8}"]
        command = [options.programs / "soak-driver", f"--token-file={daemon.folder}/token", *pace, *daemon.addresses()]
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
    add("--growth-mb", type=float, default=0.5, help="what memory may grow by after the first quarter (%(default)s)")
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
