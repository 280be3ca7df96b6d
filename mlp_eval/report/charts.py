"""The geometry of the HTML report's charts: SVG paths in a 100 by 100 box, and colour levels."""

import numpy as np

from mlp_eval.arrays import Array

LEVELS = 5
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
