"""A CSV file, or any other table in text, as a source."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import IO

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.parts import SAMPLE_SPANS, sample_rows, thinned
from mlp_eval.data.source import Parts, Request
from mlp_eval.data.tables.layout import Layout
from mlp_eval.data.tables.lines import FILLER, open_text, read_lines, split_rows
from mlp_eval.data.tables.numbers import NumberFormat
from mlp_eval.data.tables.parser import Parser
from mlp_eval.data.tables.table import Cell, Table
from mlp_eval.data.tables.table_file import OpenBytes, TableFile
from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading

FIRST_PART_LINES = 128  # a short first part spares those who only look at the first rows


class TextTable(Table):
    def __init__(self, name: str, named_columns: Iterable[str], open_bytes: OpenBytes | None = None) -> None:
        """A row that holds one of `named_columns` is the header."""
        self.name, self.file = name, TableFile(name, open_bytes)
        self.layout = Layout(self.file, named_columns)
        self.header, self.width, self.is_numeric = (
            self.layout.header,
            self.layout.width,
            self.layout.is_numeric,
        )
        self.numbers = NumberFormat(
            self.layout.separator, self.is_numeric, lambda: (lines for _, lines in self._lines())
        )

    def take_first_row_as_header(self) -> None:
        self.layout.take_first_row_as_header()
        self.header = self.layout.header
        for name in "_positions", "_sample_lines", "_sample_cells":
            vars(self).pop(name, None)

    def _lines(self) -> Iterator[tuple[int, list[str]]]:
        """The lines below the header, a block at a time, each with the number of its first line."""
        line = 1
        with reading(self.name), open_text(self.file.open()) as file:
            while lines := self._next_lines(file):
                skipped = max(0, self.layout.skipped_lines + 1 - line)
                yield line + skipped, lines[skipped:]
                line += len(lines)

    def _next_lines(self, file: IO[str]) -> list[str]:
        with self.file.unchanged():
            return read_lines(file)

    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        parser = Parser(self.layout, self.numbers, requests)
        for block, (line, lines) in enumerate(self._lines()):
            is_cut = not block and not any(each.count('"') % 2 for each in lines[:FIRST_PART_LINES])
            cut = FIRST_PART_LINES * is_cut
            for first, some in (line, lines[:cut]), (line + cut, lines[cut:]):
                if part := parser.parse(some, first):
                    yield part

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        # These lines have no numbers. A fault among them is left for a whole pass to name.
        with suppress(FileError):
            return Parser(self.layout, self.numbers, requests).parse(self._sample_lines, 1)
        return None

    def tally(self, at: int) -> Counter[Cell]:
        tally: Counter[Cell] = Counter()
        for cell, count in Counter(row[at] for row in self._sample_cells).items():
            if text := cell.strip():
                number = self.numbers.read(text)
                tally[text if number is None else number] += count
        return tally

    def first_cells(self, at: int) -> list[str]:
        return [cells[at].strip() for _, cells in self.layout.first_rows if len(cells) == self.width]

    @cached_property
    def _sample_cells(self) -> list[list[str]]:
        rows = [cells for _, cells in split_rows(self._sample_lines, self.layout.separator)]
        rows = rows or [cells for _, cells in self.layout.first_rows]
        return [cells for cells in rows if len(cells) == self.width]

    @cached_property
    def _sample_lines(self) -> list[str]:
        """Lines from all over the file. One with an odd number of quotes is only a part of a row."""
        rows = sample_rows(self.width)
        lines = (
            self._seek_lines(rows)
            or thinned(([np.array(lines, object)] for _, lines in self._lines()), rows)[0]
        )
        return [line for line in lines if line.strip(FILLER) and not line.count('"') % 2]

    def _seek_lines(self, rows: int) -> list[str]:
        """A few lines at each of many places, if the file is large and can seek."""
        first = self.layout.first_lines
        span = (2 + rows // SAMPLE_SPANS) * (1 + sum(map(len, first)) // len(first))
        start = sum(len(line.encode()) + 2 for line in first[: self.layout.skipped_lines])
        lines: list[str] = []
        with self.file.open() as file:
            if self.file.size and self.file.size - start > 2 * span * SAMPLE_SPANS:
                for offset in np.linspace(start, self.file.size - span, SAMPLE_SPANS).astype(int):
                    file.seek(offset)
                    lines += re.split(r"\r\n?|\n", file.read(span).decode(errors="replace"))[1:-1]
        return lines
