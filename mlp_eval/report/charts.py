"""The geometry of the HTML report's charts: SVG paths in a 100 by 100 box, and colour levels."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array

LEVELS = 5
TICK_CHARACTERS = 5
FINEST = 400  # steps across a chart: finer detail cannot be seen


def line(points: Array, stepped: bool = False) -> str:
    """A path through points in 0..1. When stepped, each height holds back to the point before."""
    if not len(points):
        return ""
    if stepped:
        starts = np.append(0, points[:-1, 0])
        points = np.column_stack([starts, points[:, 1], *points.T]).reshape(-1, 2)
    grid = np.rint(points * FINEST)
    grid = grid[np.append(True, (grid[1:] != grid[:-1]).any(axis=1))] * (100 / FINEST)
    return "M" + " ".join(f"{x:g} {100 - y:g}" for x, y in grid.tolist())


def regions(classes: Array) -> dict[int, str]:
    """For each class, a path that covers its cells of a square grid whose first row is at the bottom."""
    step = 100 / len(classes)
    paths: dict[int, list[str]] = {}
    for number, row in enumerate(classes[::-1]):
        starts = np.flatnonzero(np.append(True, row[1:] != row[:-1])).tolist()
        for start, end in zip(starts, [*starts[1:], len(row)], strict=True):
            length = (end - start) * step
            box = f"M{start * step:g} {number * step:g}h{length:g}v{step:g}h{-length:g}z"
            paths.setdefault(int(row[start]), []).append(box)
    return {index: "".join(boxes) for index, boxes in paths.items()}


def heat_levels(confusion: Array) -> Array:
    """0 to LEVELS. Errors are scaled among themselves, or the diagonal would leave them all pale."""
    errors = confusion - np.diag(confusion.diagonal())
    levels: Array = np.ceil(LEVELS * np.sqrt(errors / max(1, errors.max()))).astype(int)
    return levels


def most_confused(confusion: Array, most: int) -> Array:
    """The classes that take part in the most errors, in their own order."""
    errors = confusion.sum(axis=0) + confusion.sum(axis=1) - 2 * confusion.diagonal()
    return np.sort(np.argsort(-errors, kind="stable")[:most])


class Axis(NamedTuple):
    """Three round ticks that span some amounts. Digits that would not fit on a tick go in the title."""

    low: float
    high: float
    ticks: list[str]
    unit: str  # what to add to the title

    @classmethod
    def spanning(cls, values: Array) -> "Axis":
        # Decimals keep the ticks round, and cannot overflow.
        least, most = Decimal(float(values.min())), Decimal(float(values.max()))
        span = most - least or abs(most) or Decimal(1)
        power = Decimal(1).scaleb(span.adjusted() - 1)
        step = next(power * size for size in (1, 2, 5, 10) if span <= 12 * power * size)
        # Some room at both ends keeps the dots off the frame.
        first, last = math.ceil(least / step) - 1, math.floor(most / step) + 1
        last += (last - first) % 2
        ticks = [step * count for count in (first, (first + last) // 2, last)]
        largest = max(map(abs, ticks))
        origin = ticks[0] if largest >= 1000 * power else Decimal(0)
        shifted, scale = [tick - origin for tick in ticks], Decimal(1)
        if any(len(f"{tick.normalize():f}") > TICK_CHARACTERS for tick in shifted):
            scale = Decimal(1000) ** (max(map(abs, shifted)).adjusted() // 3)
        unit = f" {'-' if origin > 0 else '+'} {float(abs(origin)):.16g}" if origin else ""
        unit += f", in units of {float(scale):g}" if scale != 1 else ""
        return cls(float(ticks[0]), float(ticks[2]), [f"{float(tick / scale):g}" for tick in shifted], unit)

    def place(self, values: Array) -> Array:
        places: Array = 100 * (values - self.low) / (self.high - self.low)
        return places


def dots(x: Array, y: Array) -> str:
    """A path of strokes without length, which round caps turn into dots."""
    return "".join(f"M{a:.1f} {100 - b:.1f}h0" for a, b in zip(x.tolist(), y.tolist(), strict=True))
