"""Rows as an SVG chart: a bar for each contender, in multiples of the row's baseline."""

import math
from collections.abc import Sequence
from html import escape

from .rows import SBX, Row
from .table import number

WIDTH, LEFT, RIGHT, TOP = 940, 280, 250, 50
BAR, GAP = 15, 12
OURS, THEIRS, INK, RULE = "#0b62c4", "#a9b1ba", "#1f2328", "#e1e4e8"
BASELINES = ("bwrap", "disk")


def _text(x: float, y: float, text: str, anchor: str = "start", weight: int = 400) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-weight="{weight}"'
    return f"<text {place}>{escape(text)}</text>"


def draw(rows: Sequence[Row]) -> str:
    groups = {
        row.work.replace("`", ""): {
            name: value / row.figures[row.baseline]
            for name, value in row.figures.items()
            if name != row.baseline
        }
        for row in rows
        if row.baseline and row.baseline in BASELINES
    }
    ratios = [ratio for group in groups.values() for ratio in group.values()]
    doublings = math.ceil(math.log2(max([2, *ratios])))
    height = TOP + len(ratios) * BAR + len(groups) * GAP

    def x_of(ratio: float) -> float:
        """Logarithmic, from one half."""
        return LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(max(ratio, 0.5)) + 1) / (doublings + 1)

    title = "Time in multiples of bare bwrap (start-up) or the plain disk (files). Less is better."
    parts = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>', _text(10, 18, title)]
    for tick in (2**n for n in range(doublings + 1)):
        colour = INK if tick == 1 else RULE
        parts.append(f'<path d="M{x_of(tick):.0f} {TOP - 6}V{height}" stroke="{colour}"/>')
        parts.append(_text(x_of(tick), TOP - 10, f"{tick}×", "middle"))

    y = TOP
    for work, group in groups.items():
        parts.append(_text(LEFT - 10, y + 11, work, "end", 600))
        for name, ratio in group.items():
            start, end = sorted([x_of(1), x_of(ratio)])
            shape = f'x="{start:.0f}" y="{y + 1}" width="{end - start + 1:.0f}" height="{BAR - 3}"'
            parts.append(f'<rect {shape} fill="{OURS if name == SBX else THEIRS}"/>')
            label = f"{name} {number(ratio)}×"
            parts.append(_text(end + 6, y + 11, label, weight=600 if name == SBX else 400))
            y += BAR
        y += GAP

    frame = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    font = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>', *parts, "</svg>\n"])
