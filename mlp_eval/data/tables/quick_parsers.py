"""Parsers for a tidy block that need only NumPy. Each raises ValueError for a block that it cannot take."""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.categories import GAP_SPELLINGS
from mlp_eval.data.tables.cells import Cells, Texts, side_by_side
from mlp_eval.data.tables.lines import count, decoded

NULLS = [gap for gap in GAP_SPELLINGS if "." not in gap]  # a dot in a block may stand for a comma
MOST_DIGITS = 3
NO_NUMBER, ENDS_LINE = 1 << 10, 1 << 15  # flags on the value of a cell, above any three digits
STRETCH_BYTES = 1 << 17  # so that the arrays over a stretch of bytes stay in the cache


class Columns(NamedTuple):
    """What to read, as positions in rising order."""

    separator: str
    width: int
    numbers: list[int]
    texts: list[int]
    may_have_gaps: bool


QuickParser = Callable[[bytes, Columns], Cells]


def parse_with_numpy(block: bytes, columns: Columns) -> Cells:
    types = dict.fromkeys(columns.numbers, "f8") | dict.fromkeys(columns.texts, "O")
    runs = [list(run) for _, run in groupby(range(columns.width), types.get)]
    # Naming every column makes NumPy check that each row has them all.
    fields = [(str(run[0]), types.get(run[0], "U1"), (len(run),)) for run in runs]
    lines = list(filter(None, decoded(block).split("\n")))
    table = np.loadtxt(lines, fields, comments=None, delimiter=columns.separator, quotechar='"', ndmin=1)
    if len(table) < len(lines) or lines[-1].count('"') % 2:
        raise ValueError("a quote spans lines")
    texts: dict[int, Texts] = {}
    parts = [np.empty((len(table), 0))]
    for run in runs:
        values = table[str(run[0])]
        if types.get(run[0]) == "O":
            texts.update(zip(run, map(Texts.of, values.T.tolist()), strict=True))
        elif run[0] in types:
            parts.append(values)
    numbers = np.concatenate(parts, axis=1)
    return Cells(
        len(table), texts, lambda some: side_by_side(numbers, np.searchsorted(columns.numbers, some).tolist())
    )


def parse_bytes(block: bytes, columns: Columns) -> Cells:
    """For whole numbers in 0..255, such as pixels, which arithmetic on all bytes at once reads quickest."""
    if b'"' in block or columns.texts:
        raise ValueError("there is text")
    codes = np.frombuffer(b"\n" * (MOST_DIGITS + 1) + block, np.uint8)
    stretches = [
        _cell_values(codes[start : start + STRETCH_BYTES + MOST_DIGITS + 1], columns.separator)
        for start in range(0, len(block), STRETCH_BYTES)
    ]
    values = np.concatenate(stretches).reshape(count(block, "\n"), columns.width)
    if (values[:, -1] < ENDS_LINE).any():
        raise ValueError("the rows differ in length")
    values[:, -1] -= ENDS_LINE
    if values.max(axis=0)[columns.numbers].max() > 255:
        raise ValueError("a cell is no byte")
    numbers = values.astype(np.uint8)
    return Cells(len(values), {}, lambda some: side_by_side(numbers, some))


def _cell_values(codes: Array, separator: str) -> Array:
    """A value for each cell that ends in these bytes, the first four of which only give the context."""

    def back(values: Array, steps: int) -> Array:
        return values[MOST_DIGITS + 1 - steps : len(values) - steps]

    ends_line = codes == ord("\n")
    ends_cell = ends_line | (codes == ord(separator))
    digits = codes - np.uint8(ord("0"))
    is_digit = digits < 10
    digits *= is_digit
    has_three = back(is_digit, 2) & back(is_digit, 3)
    is_whole = (
        back(ends_cell, 2) | (back(is_digit, 2) & back(ends_cell, 3)) | (has_three & back(ends_cell, 4))
    )
    is_whole &= back(is_digit, 1)
    values: Array = np.multiply(back(digits, 3) * has_three, 100, dtype=np.uint16)
    values += back(digits, 2) * np.uint8(10) + back(digits, 1)
    values += np.multiply(~is_whole, np.uint16(NO_NUMBER), dtype=np.uint16)
    values += np.multiply(back(ends_line, 0), np.uint16(ENDS_LINE), dtype=np.uint16)
    return values.take(np.flatnonzero(back(ends_cell, 0)))
