"""A table whose columns are held in memory."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.held_columns import PLAIN_MARKS, Column, as_arrays, number_of, text_of, values_of
from mlp_eval.data.parts import sample_rows, sample_spans
from mlp_eval.data.source import Parts, Request
from mlp_eval.data.tables.cells import BadCell
from mlp_eval.data.tables.numbers import NumberFormat
from mlp_eval.data.tables.table import FIRST_ROWS, Cell, Table
from mlp_eval.errors import FileError

CELLS_IN_A_PART = 1_000_000  # each column of each part has a cost of its own


class HeldTable(Table):
    def __init__(
        self, name: str, header: list[str] | None, columns: list[Column], marks: NumberFormat = PLAIN_MARKS
    ) -> None:
        """`marks` are those of any numbers that are stored as text."""
        self.marks = marks
        self.name, self.header, self.columns, self.width = name, header, columns, len(columns)

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def row_title(self, row: int) -> str:
        return f"row {row} (from 0)"

    def tally(self, at: int) -> Counter[Cell]:
        tally: Counter[Cell] = Counter()
        for cell in values_of(self.columns[at][_spread(self.height, sample_rows(self.width))]):
            number = number_of(cell, self.marks)
            if number is None or not math.isnan(number):
                tally[text_of(cell).strip() if number is None else number] += 1
        return tally

    def first_cells(self, at: int) -> list[str]:
        return [text for cell in values_of(self.columns[at][:FIRST_ROWS]) if (text := text_of(cell).strip())]

    def count(self, requests: Sequence[Request]) -> int:
        return self.height

    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        # A short first part spares those who only look at the first rows.
        longer = rows * max(1, CELLS_IN_A_PART // (rows * self.width))
        starts = [0, *range(rows, self.height, longer), self.height]
        for span in map(slice, starts, starts[1:]) if self.height else ():
            try:
                yield self._read(requests, span)
            except BadCell as bad:
                place = f"{self.row_title(span.start + bad.row)}, column {self.title(bad.at)}"
                raise FileError(place + bad.cause) from None

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        with suppress(BadCell):  # these rows have other numbers, so a whole pass names the fault
            return self._read(requests, _spread(self.height, rows)) if self.height else None
        return None

    def _read(self, requests: Sequence[Request], rows: slice | Array) -> list[Array]:
        return as_arrays(requests, lambda at: self.columns[at][rows], self.is_numeric, self.marks)


def _spread(total: int, rows: int) -> Array:
    return np.concatenate([np.arange(span.start, span.stop) for span in sample_spans(total, rows)])
