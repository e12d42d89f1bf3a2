"""Draws times as dots on a logarithmic axis, on which a bar's length would mean nothing."""

import math
from collections.abc import Mapping
from html import escape

from suite.page import number

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 220, 50, 44, 24
OURS, THEIRS, GRID = "#0b63ce", "#57606a", "#e1e4e8"


def text(x: float, y: float, words: str, anchor: str, colour: str = THEIRS) -> str:
    weight = ' font-weight="bold"' if colour == OURS else ""
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" fill="{colour}"{weight}>{escape(words)}</text>'


def duration(microseconds: float) -> str:
    return f"{microseconds:g} µs" if microseconds < 1000 else f"{microseconds / 1000:g} ms"


def draw(title: str, times_us: Mapping[str, float]) -> str:
    low, high = math.floor(math.log10(min(times_us.values()))), math.ceil(math.log10(max(times_us.values())))
    bottom = TOP + ROW * len(times_us)

    def x_of(microseconds: float) -> float:
        return round(LEFT + (math.log10(microseconds) - low) / (high - low) * (WIDTH - LEFT - RIGHT))

    shapes = [f'<text x="16" y="26" font-size="15" fill="#1f2328">{escape(title)}</text>']
    for tick in (10.0**power for power in range(low, high + 1)):
        shapes.append(f'<path d="M{x_of(tick)} {TOP}V{bottom}" stroke="{GRID}"/>')
        shapes.append(text(x_of(tick), bottom + 14, duration(tick), "middle"))
    for row, (name, time) in enumerate(sorted(times_us.items(), key=lambda item: item[1])):
        y, colour = TOP + ROW * (row + 0.5), OURS if name.startswith("predictd") else THEIRS
        shapes.append(text(LEFT - 12, y, name, "end", colour))
        shapes.append(f'<circle cx="{x_of(time)}" cy="{y:.0f}" r="5" fill="{colour}"/>')
        shapes.append(text(x_of(time) + 10, y, duration(float(number(time).replace(",", ""))), "start", colour))
    frame = f'width="{WIDTH}" height="{bottom + 36}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {frame} fill="white"/>', *shapes, "</svg>\n"])
