"""A pandas or polars data frame, without importing either."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.array_sets import as_numbers
from mlp_eval.data.parts import SAMPLE_ROWS, spans
from mlp_eval.data.source import Numbers, Parts, Pictures, Request
from mlp_eval.data.tables.table import Cell, Table
from mlp_eval.errors import FileError, listing

FIRST_ROWS = 60


class Frame(Table):
    def __init__(self, frame: Any) -> None:
        self.name, self._frame, self._keys = "arrays", frame, list(frame.columns)
        self.header, self.width = list(map(str, self._keys)), len(self._keys)
        if repeated := [name for name, count in Counter(self.header).items() if count > 1]:
            raise FileError(f"arrays: there are several columns named {listing(repeated)}.")
        self._first = np.asarray(frame.head(FIRST_ROWS))
        self.is_numeric = [not any(isinstance(cell, str) for cell in cells) for cells in self._first[:3].T]

    def _columns(self, columns: Sequence[int]) -> Array:
        is_all = list(columns) == list(range(self.width))
        return np.asarray(self._frame if is_all else self._frame[[self._keys[at] for at in columns]])

    def tally(self, at: int) -> Counter[Cell]:
        cells = self._columns([at])[:: max(1, len(self._frame) // SAMPLE_ROWS), 0]
        return Counter(map(float, as_numbers(cells)) if self.is_numeric[at] else map(str, cells))

    def first_cells(self, at: int) -> list[str]:
        return [str(cell).removesuffix(".0") for cell in self._first[:, at].tolist()]

    def count(self, requests: Sequence[Request]) -> int:
        return len(self._frame)

    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        arrays = list(map(self._whole, requests))
        for span in spans(len(self._frame), rows):
            yield [array[span.start : span.stop] for array in arrays]

    def _whole(self, request: Request) -> Array:
        assert not isinstance(request, Pictures)
        values = self._columns(request.columns)
        return as_numbers(values) if isinstance(request, Numbers) and values.dtype.hasobject else values
