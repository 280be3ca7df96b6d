"""The few rows that are kept from a pass, in memory that does not grow with it."""

from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows

MOST_VALUES = 4_000_000  # in any one collection


def row_numbers(rows: Rows) -> Array:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows


class Samples(NamedTuple):
    rows: Array
    labels: Array
    predicted: Array
    priority: Array  # for being kept: the log of a class's confidence, or the size of an error
    features: Array

    def take(self, chosen: Array) -> "Samples":
        return Samples(*(column[chosen] for column in self))

    def after(self, earlier: "Samples | None") -> "Samples":
        return Samples(*map(np.concatenate, zip(earlier, self, strict=True))) if earlier else self


class TopRows:
    """The rows of the highest priority, in that order. A tie goes to the earlier row."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.kept: Samples | None = None
        self._bar = -np.inf

    def add(self, block: Samples, is_eligible: Array | bool = True) -> None:
        chosen = np.flatnonzero(is_eligible & (block.priority >= self._bar))
        if len(chosen):
            merged = block.take(chosen[self._top(block.priority[chosen])]).after(self.kept)
            self.kept = merged.take(self._top(merged.priority))
            if len(self.kept.rows) == self.most:
                self._bar = self.kept.priority[-1]

    def _top(self, priority: Array) -> Array:
        return np.argsort(-priority, kind="stable")[: self.most]
