"""A Parquet or Arrow file as a source."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.parts import sample_rows, sample_spans
from mlp_eval.data.source import Labels, Parts, Request
from mlp_eval.data.tables.arrow_arrays import (
    as_cells,
    as_vector,
    cells_of,
    copied,
    is_flat,
    is_plain_number,
    is_text,
)
from mlp_eval.data.tables.arrow_files import ArrowFile
from mlp_eval.data.tables.cells import BadCell, CellReader
from mlp_eval.data.tables.lines import printable
from mlp_eval.data.tables.numbers import NumberFormat, are_numbers, tally_of
from mlp_eval.data.tables.table import FIRST_ROWS, Cell, Table
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.faults import reading

SHOWN_CHARACTERS = 1000
BATCH_VALUES = 1 << 22
USUAL_BATCH_ROWS, MOST_BATCH_ROWS = 1 << 12, 1 << 16  # each column of a batch costs several calls
LARGE_FILE_ROWS, LEADING_ROWS = 1 << 18, 1 << 14
UNNAMED_INDEX = r"__index_level_\d+__"


class ArrowTable(Table):
    """An index that pandas saved comes first here, as it does in a CSV."""

    def __init__(self, stored: ArrowFile) -> None:
        self.name, self._stored = stored.file.name, stored
        limits.check(len(stored.schema), limits.FEATURES, "columns")
        limits.check(stored.rows, limits.STORED_ROWS, "rows")
        if stored.rows < 1 or not len(stored.schema):
            raise FileError("it has 0 rows, and at least 1 is needed.")
        names, types = stored.schema.names, stored.schema.types
        index = (stored.schema.pandas_metadata or {}).get("index_columns", ())
        is_index = [name in index or bool(re.fullmatch(UNNAMED_INDEX, name)) for name in names]
        self._fields = sorted(range(len(names)), key=lambda field: not is_index[field])
        self._index_width, self.width = sum(is_index), len(names)
        self._names, self._types = ([each[field] for field in self._fields] for each in (names, types))
        self.header = ["" if re.fullmatch(UNNAMED_INDEX, name) else name.strip() for name in self._names]
        self._name_counts = Counter(names)
        self._samples: dict[int, Any] = {}
        # Text in a typed file was written by a program, so its decimal mark is a dot.
        self._read_number = NumberFormat(",", [], lambda: ()).read
        self._readable = [at for at in range(self.width) if not self._refusal(at)]
        self.is_numeric = [not self._refusal(at) and self._holds_numbers(at) for at in range(self.width)]

    def _holds_numbers(self, at: int) -> bool:
        if not is_text(self._types[at]):
            return True
        cells = self.first_cells(at)
        return are_numbers(cells if tally_of(cells, self._read_number) else self._sample_cells(at))

    def _refusal(self, at: int) -> str | None:
        if self._name_counts[self._names[at]] > 1:
            return f"it has several columns named {self._names[at]}."
        if is_flat(self._types[at]):
            return None
        return (
            f"column {self.title(at)} holds {str(self._types[at])[:60]}, not numbers or text. "
            "Save each feature as a column of its own, or leave this one out with --ignore-column."
        )

    def is_filler(self, at: int) -> bool:
        return not self.header[at] if self.header and at < self._index_width else super().is_filler(at)

    def is_id(self, at: int) -> bool:
        return at < self._index_width or super().is_id(at)

    def count(self, requests: Sequence[Request]) -> int:
        return self._stored.rows

    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        reader, start = CellReader(requests, self.is_numeric, self._read_number), 0
        for batch in self._first_then_the_rest(reader.columns, rows * max(1, USUAL_BATCH_ROWS // rows)):
            cells = as_cells(batch, reader.text_columns)
            try:
                arrays = reader.arrays(cells)
            except BadCell as bad:
                place = f"row {start + bad.row} (counting from 0), column {self.title(bad.at)}"
                raise FileError(place + bad.cause) from None
            yield arrays
            start += cells.rows
        if start != self._stored.rows:
            raise FileError(f"it is damaged: it should have {self._stored.rows} rows, but has {start}.")

    def _first_then_the_rest(self, columns: Sequence[int], rows: int) -> Iterator[dict[int, Any]]:
        """Whoever wants only the first rows of a large file gets those that are held already."""
        skipped = 0
        if self._stored.rows >= LARGE_FILE_ROWS and set(columns) <= set(self._first_batch):
            yield {at: self._first_batch[at] for at in columns}
            skipped = len(self._first_batch[columns[0]])
        for batch in self._batches(columns, rows):
            if skipped < len(batch[columns[0]]):
                yield {at: array[skipped:] for at, array in batch.items()} if skipped else batch
            skipped = max(0, skipped - len(batch[columns[0]]))

    def _batches(self, columns: Sequence[int], rows: int) -> Iterator[dict[int, Any]]:
        if refusal := next(filter(None, map(self._refusal, columns)), None):
            raise FileError(refusal)
        columns = sorted(columns, key=self._fields.__getitem__)
        rows = max(1, min(rows, MOST_BATCH_ROWS, BATCH_VALUES // len(columns)))
        with reading(self.name):
            batches = self._stored.batches([self._fields[at] for at in columns], rows)
            for arrays in self._stored.file.watched(batches):
                yield dict(zip(columns, arrays, strict=True))

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        reader = CellReader(requests, self.is_numeric, self._read_number)
        labels = {at for each in requests if isinstance(each, Labels) for at in each.columns}
        with suppress(BadCell):  # a whole pass knows its row
            columns = self._typical_first_rows(reader.columns, labels, rows) or self._sampled(reader.columns)
            return reader.arrays(as_cells(columns, reader.text_columns))
        return None

    def _typical_first_rows(
        self, columns: Sequence[int], labels: set[int], rows: int
    ) -> dict[int, Any] | None:
        """Rows from all over a large file cost a pass. The first will do, unless the file is sorted.

        They must reach the lowest and the highest label, and span half of each feature's recorded range.
        """
        if self._stored.rows < LARGE_FILE_ROWS or not all(
            at in self._first_batch and is_plain_number(self._types[at]) for at in columns
        ):
            return None
        first = {at: self._first_batch[at] for at in columns}
        for at, column in first.items():
            recorded, values = self._stored.recorded_range(self._fields[at]), as_vector(column)
            span = float(np.fmax.reduce(values)) - float(np.fmin.reduce(values))
            if not recorded or not span >= (recorded[1] - recorded[0]) * (1 if at in labels else 0.5):
                return None
        spans = sample_spans(len(first[columns[0]]), rows)
        return {
            at: copied([column[each.start : each.stop] for each in spans]) for at, column in first.items()
        }

    def tally(self, at: int) -> Counter[Cell]:
        return Counter() if self._refusal(at) else tally_of(self._sample_cells(at), self._read_number)

    def _sample_cells(self, at: int) -> list[str]:
        return [cell or "" for cell in cells_of(self._sampled([at])[at])]

    def _sampled(self, columns: Sequence[int]) -> dict[int, Any]:
        """The same rows of each column. Neither format can go straight to a row, so they are kept."""
        if missing := [at for at in columns if at not in self._samples]:
            missing = missing if self._stored.is_by_column else sorted({*missing, *self._readable})
            wanted = sample_spans(self._stored.rows, sample_rows(self.width))
            pieces: dict[int, list[Any]] = {at: [] for at in missing}
            start = 0
            for batch in self._batches(missing, MOST_BATCH_ROWS):
                stop = start + len(batch[missing[0]])
                here = [span for span in wanted if span.start < stop and span.stop > start]
                for at, array in batch.items() if here else ():
                    pieces[at].append(
                        copied([array[max(0, span.start - start) : span.stop - start] for span in here])
                    )
                start = stop
            self._samples |= {at: copied(pieces[at]) for at in missing}
        return {at: self._samples[at] for at in columns}

    def first_cells(self, at: int) -> list[str]:
        if self._refusal(at):
            return [str(self._types[at])]
        return [
            printable((cell or "")[:SHOWN_CHARACTERS]).removesuffix(".0")
            for cell in cells_of(self._first_batch[at][:FIRST_ROWS])
        ]

    @cached_property
    def _first_batch(self) -> dict[int, Any]:
        """Each start on a Parquet file unpacks a page of each column, so this one serves all who peek."""
        rows = LEADING_ROWS if self._stored.rows >= LARGE_FILE_ROWS else FIRST_ROWS
        return next(self._batches(self._readable, rows))
