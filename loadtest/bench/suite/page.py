"""Turns figures into Markdown, and puts that between the markers of the pages docs/performance*."""

import math
import os
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from suite.bench import FOLDER, BenchError

DOCS = FOLDER.parents[1] / "docs"

Cell = str | float


class Figures(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()  # versions, and what could not be run
    chart: str = ""  # SVG


def number(value: float) -> str:
    """Three significant digits."""
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(0, decimals)}f}"


def ratio(value: float) -> str:
    """In bold where predictd loses."""
    text = f"{value:.2f}x" if value < 10 else f"{number(value)}x"
    return f"**{text}**" if round(value, 2) < 1 else text


def onnxruntime_version() -> str:
    return f"ONNX Runtime {version('onnxruntime')}"


def hardware() -> str:
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", first_core, re.MULTILINE))
    flags = facts.get("flags", "").split()
    vectors = ", AVX-512" if "avx512f" in flags else ", AVX2" if "avx2" in flags else ""
    kind = "vCPUs" if "hypervisor" in flags else "CPUs"
    return f"{len(os.sched_getaffinity(0))} {kind}, {facts.get('model name', os.uname().machine)}{vectors}"


def render(figures: Figures, command: str) -> str:
    rule = ["---", *["--:"] * (len(figures.header) - 1)]
    lines = [
        f"| {' | '.join(cell if isinstance(cell, str) else number(cell) for cell in row)} |"
        for row in (figures.header, rule, *figures.rows)
    ]
    return "\n".join([*lines, "", f"<sub>{'; '.join([f'`{command}`', hardware(), *figures.notes])}</sub>"])


def replace(part: str, text: str, chart: str) -> None:
    """Fills the part's one block, on whichever page has it. A chart goes beside that page, under the page's name."""
    begin, end = f"<!-- bench {part} -->\n", "<!-- end -->\n"
    pages = sorted([*DOCS.glob("performance*.md"), *DOCS.glob("performance/**/*.md")])
    holders = [page for page in pages for _ in range(page.read_text().count(begin))]
    if len(holders) != 1:
        found = ", ".join(map(str, holders)) or "none"
        raise BenchError(f"one page of {DOCS}/performance* must have the line {begin.strip()}, once; found {found}")
    page = holders[0]
    before, _, rest = page.read_text().partition(begin)
    old, has_end, after = rest.partition(end)
    if not has_end or "<!--" in old:
        raise BenchError(f"{page} lacks the line {end.strip()} after {begin.strip()}")
    page.write_text(f"{before}{begin}{text}\n{end}{after}")
    if chart:
        page.with_suffix(".svg").write_text(chart)
