"""Turns a block of a text table into the arrays that were requested."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.source import Labels, Numbers, Request
from mlp_eval.data.tables.cells import BadCell, CellReader, Cells, Texts
from mlp_eval.data.tables.layout import Layout
from mlp_eval.data.tables.lines import split_rows, tidied
from mlp_eval.data.tables.numbers import NumberFormat
from mlp_eval.data.tables.quick_parsers import NULLS, Columns, QuickParser, parse_with_numpy
from mlp_eval.data.tables.short_numbers import parse_bytes, parse_decimals
from mlp_eval.errors import FileError

NO_MARK = "\x01"  # stands in for a dot that is not known to be a decimal mark


class Parser:
    """A quick parser takes a clean block. Any other goes cell by cell, which alone names faults.

    What was needed for one block is remembered for the next. That changes only the speed, so threads may
    share a parser and take the blocks in any order.
    """

    def __init__(
        self, layout: Layout, numbers: NumberFormat, requests: Sequence[Request], is_large: bool = False
    ) -> None:
        self.layout, self.numbers, self._is_large = layout, numbers, is_large
        self._reader = reader = CellReader(requests, layout.is_numeric, numbers.read)
        may_have_gaps = any(isinstance(each, Numbers) and each.gaps for each in requests)
        self._columns = Columns(layout.separator, layout.width, reader.columns, [], may_have_gaps)
        self._read_as_text(reader.text_columns)
        self._short_parsers: tuple[QuickParser, ...] = (parse_bytes, parse_decimals)
        self._has_marks = False
        # An empty row is no row. With labels it cannot pass for one that is all gaps.
        self._has_labels = any(isinstance(each, Labels) and each.role != "ids" for each in requests)
        for _, cells in layout.first_rows[:3]:
            if len(cells) == layout.width:
                self._look_for_marks("".join(cells[at] for at in self._columns.numbers))

    def parse(self, block: bytes, first_line: int = 1) -> list[Array] | None:
        """None if the lines are all empty."""
        with suppress(ValueError):
            return self._reader.arrays(self._quickly(tidied(block, self.layout.separator)))
        return self._cell_by_cell(block, first_line)

    @cached_property
    def _quick_parser(self) -> QuickParser:
        if self._is_large:
            with suppress(ImportError):
                from mlp_eval.data.tables.arrow_parser import parse_with_arrow

                return parse_with_arrow
        return parse_with_numpy

    def _quickly(self, block: bytes) -> Cells:
        columns = self._columns
        if block.isspace() or b"\0" in block or NO_MARK.encode() in block:
            raise ValueError("it is no ordinary text")
        if not self._has_labels and re.search(rf'\n[\t "{columns.separator}]+\n'.encode(), b"\n" + block):
            raise ValueError("a row is empty")
        # The quick parsers know only dots. Any other mark trades places with them, and back again in text.
        mark = self.numbers.decimal_mark if self._has_marks else None
        other = NO_MARK if mark in (None, columns.separator) else str(mark)
        if mark == "." or not (b"." in block or other.encode() in block):
            return self._with_dots(block, columns)
        pair = "." + other
        cells = self._with_dots(block.translate(bytes.maketrans(pair.encode(), pair[::-1].encode())), columns)
        back = str.maketrans(pair, pair[::-1])
        for at, (distinct, places) in cells.texts.items():
            cells.texts[at] = Texts([text and text.translate(back) for text in distinct], places)
        return cells

    def _with_dots(self, block: bytes, columns: Columns) -> Cells:
        parsers = self._short_parsers
        for position, parse in enumerate(parsers):
            with suppress(ValueError):
                return parse(block, columns)
            self._short_parsers = parsers[position + 1 :]
        return self._quick_parser(block, columns)

    def _cell_by_cell(self, block: bytes, first_line: int) -> list[Array] | None:
        rows = list(split_rows(block, self.layout.separator, first_line))
        if not rows:
            return None
        by_column = list(zip(*(self._padded(*row) for row in rows), strict=True))
        texts = {at: Texts.of(by_column[at]) for at in self._reader.columns}
        try:
            arrays = self._reader.arrays(Cells(len(rows), texts, lambda _: np.empty(0)))
        except BadCell as bad:
            header, at = self.layout.header, bad.at
            column = (header[at] or at) if header else f"{at} (from 0)"
            raise FileError(f"line {rows[bad.row][0]}, column {column}{bad.cause}") from None
        self._learn(texts)
        return arrays

    def _padded(self, line: int, cells: list[str]) -> list[str]:
        width = self.layout.width
        if len(cells) == width:
            return cells
        if any(map(str.strip, cells[width:])) or not all(self.layout.is_blank[len(cells) :]):
            raise FileError(f"line {line} has {len(cells)} cells, but the other rows have {width}.")
        return (cells + [""] * width)[:width]

    def _learn(self, texts: dict[int, Texts]) -> None:
        """A column with numbers that are too hard for the quick parser, such as True, now comes as text."""
        marks = "." if self.layout.separator == "," else ".,"
        plain = re.compile(rf" *[-+]?[0-9]*[{marks}]?[0-9]+([eE][-+]?[0-9]+)? *")
        known_gaps = () if self._quick_parser is parse_with_numpy else NULLS
        unusual = set()
        for at in self._columns.numbers:
            cells = [cell or "" for cell in texts[at].distinct if cell not in known_gaps]
            self._look_for_marks("".join(cells))
            if not all(map(plain.fullmatch, cells)):
                unusual.add(at)
        self._read_as_text(unusual)

    def _look_for_marks(self, numbers: str) -> None:
        """The search for the decimal mark may go through the whole file, so it waits until one is needed."""
        if "." in numbers or "," in numbers:
            self._has_marks = True

    def _read_as_text(self, columns: set[int]) -> None:
        known = self._columns
        numbers = [at for at in known.numbers if at not in columns]
        self._columns = known._replace(numbers=numbers, texts=sorted(columns.union(known.texts)))
