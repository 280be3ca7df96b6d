"""A table whose columns are held in memory."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.cells import (
    PLAIN_MARKS,
    Column,
    Place,
    as_numbers,
    as_requested,
    as_texts,
    number_of,
    text_of,
    values_of,
)
from mlp_eval.data.parts import sample_rows, sample_spans
from mlp_eval.data.source import Labels, Numbers, Parts, Request
from mlp_eval.data.tables.numbers import NumberFormat
from mlp_eval.data.tables.table import Cell, Table
from mlp_eval.errors import FileError

FIRST_ROWS = 60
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

    def _place(self, at: int, start: int) -> Place:
        return lambda row: f"{self.row_title(start + row)}, column {self.title(at)}"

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
            yield [self._read(request, span) for request in requests]

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        if not self.height:
            return None
        with suppress(FileError):  # these rows have other numbers, so a whole pass names the fault
            chosen = _spread(self.height, rows)
            needed = {at for each in requests if isinstance(each, (Numbers, Labels)) for at in each.columns}
            columns = [column[chosen] if at in needed else () for at, column in enumerate(self.columns)]
            return [
                HeldTable(self.name, None, columns, self.marks)._read(each, slice(0, None))
                for each in requests
            ]
        return None

    def _read(self, request: Request, span: slice) -> Array:
        if isinstance(request, Labels):
            return np.stack([self._labels(request, at, span) for at in request.columns], axis=1)
        assert isinstance(request, Numbers)
        columns = ((self.columns[at][span], self._place(at, span.start)) for at in request.columns)
        return as_requested(request, columns, self.marks)

    def _labels(self, request: Labels, at: int, span: slice) -> Array:
        cells, place = self.columns[at][span], self._place(at, span.start)
        if request.role == "ids":
            return as_texts(cells)
        is_several = len(request.columns) > 1
        if is_several or (not request.as_text and np.asarray(cells[:1]).dtype.kind in "biuf"):
            labels = as_numbers(cells, place, takes_gaps=True, marks=self.marks)
            is_gap = labels != labels
        else:
            labels = as_texts(cells)
            is_gap = labels == ""
        if is_gap.any():
            raise FileError(f"{place(int(is_gap.argmax()))} is empty, and a label is needed.")
        return labels


def _spread(total: int, rows: int) -> Array:
    return np.concatenate([np.arange(span.start, span.stop) for span in sample_spans(total, rows)])
