"""What a process holds, and whether that grows."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    memory_kib: float  # resident, but for files and rings
    descriptors: float
    rings: float
    threads: float


def measure(pid: int) -> Usage:
    folder = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
    return Usage(
        memory_kib=int(status["RssAnon"]) + int(status["VmSwap"]),
        descriptors=len(list((folder / "fd").iterdir())),
        rings=(folder / "maps").read_text().count("predictd-rings"),
        threads=int(status["Threads"]),
    )


def quarters(samples: Sequence[Usage]) -> list[Usage]:
    """The medians of each quarter of a run."""
    parts = (samples[len(samples) * i // 4 : len(samples) * (i + 1) // 4] for i in range(4))
    return [Usage(*map(statistics.median, zip(*part, strict=True))) for part in parts]


def growth(samples: Sequence[Usage], allowed_kib: float) -> list[str]:
    """What has grown from the second quarter to the last. The first is for warming up."""
    _, early, _, late = quarters(samples)
    allowed = Usage(allowed_kib, descriptors=4, rings=2, threads=0)  # clients come and go
    return [
        f"{name} grew from {before:g} to {after:g}"
        for name, before, after, slack in zip(Usage._fields, early, late, allowed, strict=True)
        if after > before + slack
    ]
