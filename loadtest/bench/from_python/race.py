"""Times loops in short alternating turns, so that a noisy machine slows them all alike."""

import statistics
import time
from collections.abc import Mapping, Sequence
from itertools import cycle, islice

from from_python.support import Loop, Sample

TURN_SECONDS = 0.01
MIN_TURNS = 3


def seconds_for(loop: Loop, block: Sequence[Sample]) -> float:
    started = time.perf_counter()
    loop(block)
    return time.perf_counter() - started


def block_for_turn(loop: Loop, samples: Sequence[Sample]) -> list[Sample]:
    block = list(samples[:2])
    while min(seconds_for(loop, block) for _ in range(2)) < TURN_SECONDS / 1.5:
        block = list(islice(cycle(samples), 2 * len(block)))
    return block


def race(loops: Mapping[str, Loop], samples: Sequence[Sample], seconds: float) -> dict[str, float]:
    """Takes about `seconds` for each side. Returns each side's median over its turns of the microseconds per call."""
    blocks = {side: block_for_turn(loop, samples) for side, loop in loops.items()}
    turns: list[dict[str, float]] = []
    deadline = time.perf_counter() + seconds * len(loops)
    while len(turns) < MIN_TURNS or time.perf_counter() < deadline:
        turns.append({})
        for side, block in blocks.items():
            loops[side](block[: len(block) // 8])  # refills the caches that the other sides took over
            turns[-1][side] = seconds_for(loops[side], block) / len(block)
    return {side: statistics.median(turn[side] for turn in turns) * 1e6 for side in loops}
