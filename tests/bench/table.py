"""Rows as a Markdown table."""

import math
from collections.abc import Sequence

from .rows import SBX, Row

SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")],
}
HEADER = ["Work", "sbx", "Beside", "Target", "Result", "FUSE requests"]


def number(value: float) -> str:
    """Three digits, and no exponent."""
    places = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(places, 0)}f}"


def quantity(value: float, unit: str) -> str:
    scales = SCALES.get(unit, [(1, unit)])
    size, name = next((scale for scale in scales if abs(value) >= scale[0]), scales[-1])
    return f"{number(value / size)} {name}".strip()


def cells(row: Row) -> list[str]:
    against, score = row.target.against, row.score
    others = [f"{name} {quantity(v, row.unit)}" for name, v in row.figures.items() if name != SBX]
    target = f"{row.target.limit:g}× {against}" if against else quantity(row.target.limit, row.unit)
    if score is None:
        result = "not measured"
    else:
        verdict = "met" if score <= row.target.limit else "**missed**"
        result = f"{number(score)}×, {verdict}" if against else verdict
    requests = "" if row.requests is None else f"{row.requests:,}"
    ours = quantity(row.figures[SBX], row.unit)
    return [row.work, ours, "; ".join(others), f"≤ {target}", result, requests]


def line(texts: Sequence[str]) -> str:
    return f"| {' | '.join(texts)} |"


def head() -> str:
    return f"{line(HEADER)}\n{line(['---', '--:', '---', '---', '---', '--:'])}"
