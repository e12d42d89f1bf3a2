"""What every part needs: the models, the measuring programs, and turns."""

import json
import math
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import models

FOLDER = Path(__file__).absolute().parents[1]

Key = TypeVar("Key")


class BenchError(Exception):
    """A program failed or an answer was wrong, so there is no figure."""


class Load(NamedTuple):
    """The outcome of a closed loop."""

    p50_us: float
    p99_us: float
    per_second: float


@dataclass(frozen=True)
class Bench:
    programs: Path
    peers: Path
    scratch: Path
    is_quick: bool

    def seconds(self, in_full: float) -> float:
        return in_full / 4 if self.is_quick else in_full

    def model(self, name: str) -> Path:
        path = self.scratch / f"{name}.onnx"
        return path if path.exists() else models.save(name, self.scratch)

    def program(self, name: str, *arguments: object) -> Any:
        return json.loads(output_of(self.programs / name, *arguments))

    def script(self, name: str, seconds: float, *arguments: object) -> Any:
        flags = ["--json", f"--seconds={self.seconds(seconds)}"]
        return json.loads(output_of(sys.executable, "-P", "-m", f"from_python.{name}", *flags, *arguments))

    def predictload(self, address: str, model: str, seconds: float, *flags: str) -> Load:
        times = [f"--duration={seconds:f}", f"--warmup={seconds / 4:f}"]
        report = self.program("predictload", model, f"--address={address}", "--json", "--untimed", *times, *flags)
        return Load(report["latency_us"]["p50"], report["latency_us"]["p99"], report["throughput"])

    def take_turns(self, sides: Mapping[Key, Callable[[float], Load]], turns: int, seconds: float) -> dict[Key, Load]:
        """Runs the sides in rotation for `seconds` a turn, and gives the median of each figure over the turns."""
        if self.is_quick:
            turns = math.ceil(turns / 4)
        rounds = [{key: run(seconds) for key, run in sides.items()} for _ in range(turns)]
        return {key: Load(*map(statistics.median, zip(*(one[key] for one in rounds), strict=True))) for key in sides}


def output_of(*command: object, timeout: float | None = 300) -> bytes:
    words = list(map(str, command))
    try:
        return subprocess.run(words, capture_output=True, check=True, timeout=timeout).stdout
    except subprocess.CalledProcessError as error:
        complaint = error.stderr.decode(errors="replace").strip()
        raise BenchError(f"{shlex.join(words)} ended with status {error.returncode}: {complaint}") from error
    except subprocess.TimeoutExpired as error:
        raise BenchError(f"{shlex.join(words)} took over {error.timeout:.0f} s") from error
