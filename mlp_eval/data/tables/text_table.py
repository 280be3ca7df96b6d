"""A CSV file, or any other table in text, as a source."""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import chain

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.parts import SAMPLE_SPANS, sample_rows, thinned
from mlp_eval.data.source import Parts, Request
from mlp_eval.data.tables.layout import Layout
from mlp_eval.data.tables.lines import count, printable, read_blocks, split_rows, with_line_feeds
from mlp_eval.data.tables.numbers import NumberFormat, are_numbers, tally_of
from mlp_eval.data.tables.parser import Parser
from mlp_eval.data.tables.table import Cell, Table
from mlp_eval.data.tables.table_file import OpenBytes, TableFile
from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading
from mlp_eval.parallel import core_count, ordered_map

BLOCK_BYTES = 1 << 20
MANY_COLUMNS = 200  # each column of a block has its cost, so wide tables get blocks twice as large
FIRST_BLOCK_LINES = 128  # a short first block spares those who only look at the first rows
LARGE_BYTES = 8 << 20  # from this size on, pyarrow repays the time of importing it
USUAL_PACKING = 3  # how many times smaller a table is when compressed
FILLER = b' \t,;|"'


class TextTable(Table):
    def __init__(self, name: str, named_columns: Iterable[str], open_bytes: OpenBytes | None = None) -> None:
        """A row that holds one of `named_columns` is the header. `open_bytes` stands in for the file."""
        self.name, self.file = name, TableFile(name, open_bytes)
        self.layout = layout = Layout(self.file, named_columns)
        self.header, self.width, self.is_numeric = layout.header, layout.width, layout.is_numeric
        for at in np.flatnonzero(layout.is_all_gaps):
            self.is_numeric[at] = are_numbers(cells[at] for cells in self._sample_cells)
        self.numbers = NumberFormat(layout.separator, self.is_numeric, self._blocks)

    def take_first_row_as_header(self) -> None:
        self.layout.take_first_row_as_header()
        self.header = self.layout.header
        for name in "_positions", "_is_header_garbled", "_sample_lines", "_sample_cells":
            vars(self).pop(name, None)

    def find(self, name: str) -> int | None:
        at = super().find(name)
        if at is None and not name.isascii() and self._is_header_garbled:
            raise FileError(
                f"its header is not UTF-8 text, so the column {name} cannot be found. Name the file's "
                "encoding, as in --encoding windows-1252."
            )
        return at

    @cached_property
    def _is_header_garbled(self) -> bool:
        return "\N{REPLACEMENT CHARACTER}" in "".join(self.header or ())

    def _blocks(self) -> Generator[bytes, None, None]:
        """The lines below the header."""
        first_lines = self.layout.first_lines[self.layout.skipped_lines :][:FIRST_BLOCK_LINES]
        with reading(self.name), self.file.open() as file:
            file.read(self.layout.start)
            size = BLOCK_BYTES * (2 if self.width > MANY_COLUMNS else 1)
            yield from self.file.watched(read_blocks(file, 1 + sum(map(len, first_lines)), size))

    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        is_large = (self.file.size or USUAL_PACKING * self.file.stored_bytes) >= LARGE_BYTES
        parser = partial(Parser, self.layout, self.numbers, requests)
        with closing(self._blocks()) as blocks:
            numbered = enumerate(blocks)
            if part := self._parse(parser(), next(numbered, (0, b""))):
                yield part
            parse = partial(self._parse, parser(is_large))
            with closing(ordered_map(parse, numbered, core_count() if is_large else 1)) as parts:
                yield from filter(None, parts)

    def _parse(self, parser: Parser, numbered: tuple[int, bytes]) -> list[Array] | None:
        position, block = numbered
        with suppress(FileError):
            return parser.parse(block)
        # Lines are counted only now that a fault needs its place.
        with closing(self._blocks()) as blocks:
            before = sum(count(with_line_feeds(next(blocks)), "\n") for _ in range(position))
        return parser.parse(block, 1 + self.layout.skipped_lines + before)

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        # These lines have no numbers. A fault among them is left for a whole pass to name.
        with suppress(FileError):
            return Parser(self.layout, self.numbers, requests).parse(self._sample_lines)
        return None

    def tally(self, at: int) -> Counter[Cell]:
        return tally_of((cells[at] for cells in self._sample_cells), self.numbers.read)

    def first_cells(self, at: int) -> list[str]:
        return [printable(cells[at]) for _, cells in self.layout.first_rows if len(cells) == self.width]

    @cached_property
    def _sample_cells(self) -> list[list[str]]:
        rows = [cells for _, cells in split_rows(self._sample_lines, self.layout.separator)]
        rows = [cells for cells in rows if len(cells) == self.width]
        return rows or [cells for _, cells in self.layout.first_rows if len(cells) == self.width]

    @cached_property
    def _sample_lines(self) -> bytes:
        """Lines from all over the file. One with an odd number of quotes is only a part of a row."""
        rows = sample_rows(self.width)
        every_line = ([np.array(block.splitlines(), object)] for block in self._blocks())
        lines = self._seek_lines(rows) or chain(*thinned(every_line, rows))
        return b"\n".join(line for line in lines if line.strip(FILLER) and not line.count(b'"') % 2)

    def _seek_lines(self, rows: int) -> list[bytes]:
        """A few lines at each of many places, if the file is large and can seek."""
        first, start, size = self.layout.first_lines, self.layout.start, self.file.size or 0
        span = (2 + rows // SAMPLE_SPANS) * (1 + sum(map(len, first)) // len(first))
        lines: list[bytes] = []
        if size - start > 2 * span * SAMPLE_SPANS:
            with self.file.open() as file:
                for offset in np.linspace(start, size - span, SAMPLE_SPANS).astype(int):
                    file.seek(offset)
                    lines += file.read(span).splitlines()[1:-1]
        return lines
