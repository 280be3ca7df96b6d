"""Sums over columns of amounts, a block of rows at a time. They keep their digits at any magnitude."""

import math
import weakref
from tempfile import SpooledTemporaryFile

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError

MEMORY_BYTES = 16 << 20
CHUNK_VALUES = 1 << 17


def finite(value: float) -> float | None:
    """JSON has no infinity and no NaN, so such a figure is undefined."""
    return float(value) if math.isfinite(value) else None


def root_sum_of_squares(values: Array) -> Array:
    """For each column. Dividing by the largest first keeps the squares from overflowing or vanishing."""
    largest = np.abs(values).max(axis=0)
    roots: Array = largest * np.sqrt(np.square(values / np.where(largest, largest, 1)).sum(axis=0))
    return roots


class Moments:
    """The mean, the spread and the range of each column, merged as by Chan, Golub and LeVeque."""

    def __init__(self, columns: int) -> None:
        self.count = 0
        self.low, self.high = np.full(columns, np.inf), np.full(columns, -np.inf)
        # The mean is counted from the first row, so that amounts near 1e9 keep their small differences.
        self._origin, self._offset = np.zeros(columns), np.zeros(columns)
        self._scatter = np.zeros(columns)  # the root of the summed squares of the deviations

    def add(self, values: Array) -> None:
        if not self.count:
            self._origin = values[0].copy()
        self.low, self.high = np.minimum(self.low, values.min(0)), np.maximum(self.high, values.max(0))
        deviations = self.deviations(values)
        step, share = deviations.mean(axis=0), len(values) / (self.count + len(values))
        within, between = root_sum_of_squares(deviations - step), step * math.sqrt(self.count * share)
        self._scatter = np.hypot(self._scatter, np.hypot(within, between))
        self._offset += step * share
        self.count += len(values)

    def deviations(self, values: Array) -> Array:
        deviations: Array = values - self._origin - self._offset
        return deviations

    @property
    def mean(self) -> Array:
        mean: Array = self._origin + self._offset
        return mean

    @property
    def spread(self) -> Array:
        """The standard deviation of these very rows."""
        return self._scatter / math.sqrt(self.count)


class MeanDistance:
    """How far each column's values lie from their mean, on average.

    No running sum gives that before the mean is known, so the values wait, on disk once they are many.
    """

    def __init__(self, columns: int) -> None:
        self._columns = columns
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115  # it lasts as long as this object
        weakref.finalize(self, self._file.close)

    def add(self, values: Array) -> None:
        try:
            self._file.write(values.tobytes())
            self._file.flush()
        except OSError as error:
            raise FileError(
                f"Cannot keep the labels in a temporary file: {error.strerror}. Set TMPDIR to another folder."
            ) from None

    def from_mean_of(self, moments: Moments) -> Array:
        self._file.seek(0)
        distance = np.zeros(self._columns)
        while chunk := self._file.read(8 * self._columns * math.ceil(CHUNK_VALUES / self._columns)):
            values = np.frombuffer(chunk).reshape(-1, self._columns)
            distance += np.abs(moments.deviations(values)).sum(axis=0) / moments.count
        return distance
