"""The few rows that are kept from a pass, in memory that does not grow with it."""

from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array

MOST_VALUES = 4_000_000  # of features, in any one collection


class Samples(NamedTuple):
    rows: Array
    labels: Array
    predicted: Array
    log_confidence: Array
    features: Array

    def take(self, chosen: Array) -> "Samples":
        return Samples(*(column[chosen] for column in self))

    def after(self, earlier: "Samples | None") -> "Samples":
        return Samples(*map(np.concatenate, zip(earlier, self, strict=True))) if earlier else self

    def by_confidence(self) -> Array:
        return np.argsort(-self.log_confidence, kind="stable")


class Mistakes:
    """The most confident wrong rows."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.kept: Samples | None = None
        self._bar = -np.inf

    def add(self, block: Samples, right: Array) -> None:
        chosen = np.flatnonzero(~right & (block.log_confidence >= self._bar))
        if len(chosen):
            chosen = chosen[np.argsort(-block.log_confidence[chosen], kind="stable")[: self.most]]
            merged = block.take(chosen).after(self.kept)
            self.kept = merged.take(merged.by_confidence()[: self.most])
            if len(self.kept.rows) == self.most:
                self._bar = self.kept.log_confidence[-1]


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
        order = np.lexsort((samples.rows, -samples.log_confidence, cells))
        ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        chosen = np.lexsort((-samples.log_confidence[order], ranks))[: self.most]
        return samples.take(order[chosen[ranks[chosen] < self.PER_CELL]])
