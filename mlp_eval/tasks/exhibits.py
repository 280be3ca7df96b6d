"""The rows of a classification that are kept for the HTML page."""

from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.metrics.samples import MOST_VALUES, Samples


class Boundary(NamedTuple):
    """The predicted class over a grid that covers the points of a model with two inputs."""

    low: Array
    high: Array
    classes: Array  # by second input, then by first
    points: Samples


class Exhibits(NamedTuple):
    """The rows that the HTML report shows."""

    mistakes: Samples | None
    cells: Samples | None
    boundary: Boundary | None = None


class CellSamples:
    """The most confident rows of each cell of the confusion matrix. Where room runs out, small ranks stay."""

    PER_CELL = 24

    def __init__(self, classes: int, inputs: int) -> None:
        self.classes = classes
        self.most = max(1, min(3000, MOST_VALUES // inputs))
        self.kept: Samples | None = None

    def add(self, block: Samples) -> None:
        merged = self._best(block).after(self.kept)
        self.kept = self._best(merged)

    def _best(self, samples: Samples) -> Samples:
        cells = samples.labels * self.classes + samples.predicted
        order = np.lexsort((samples.rows, -samples.priority, cells))
        ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        chosen = np.lexsort((-samples.priority[order], ranks))[: self.most]
        return samples.take(order[chosen[ranks[chosen] < self.PER_CELL]])
