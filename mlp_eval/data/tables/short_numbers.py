"""Parsers for tables of short numbers, by arithmetic on all the bytes of a tidy block at once.

They are quicker than pyarrow's, and need no import. Each raises ValueError for a block that it cannot take.
"""

import re

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.tables.cells import Cells, side_by_side
from mlp_eval.data.tables.lines import count
from mlp_eval.data.tables.quick_parsers import NULLS, Columns

MOST_DIGITS = 3  # of a byte
NO_NUMBER, ENDS_LINE = 1 << 10, 1 << 15  # flags on the value of a byte's cell, above any three digits
STRETCH_BYTES, STRETCH_CELLS = 1 << 17, 1 << 16  # so that the arrays over one stretch stay in the cache

WINDOW = 16  # the bytes up to a decimal's end. It may fill 15, since a float holds 15 digits exactly.
MOST_ODD_SHARE = 0.02  # of cells that are read one by one, such as 4e-05 or NA
# By a cell's length, its bytes in the window. A cell that is too long has none.
CELL_MASKS = np.array([[0] * (WINDOW - size) + [255] * size for size in (*range(WINDOW), 0)], np.uint8)
# By the bits that mark a window's dots, ten to the number of decimals.
SCALES = np.full(1 << WINDOW, np.nan)
SCALES[[0, *(1 << at for at in range(WINDOW))]] = [1, *(10**power for power in reversed(range(WINDOW)))]


def _expect_no_text(block: bytes, columns: Columns) -> None:
    if b'"' in block or columns.texts:
        raise ValueError("there is text")


def parse_bytes(block: bytes, columns: Columns) -> Cells:
    """For whole numbers in 0..255, such as pixels, which arithmetic on all bytes at once reads quickest."""
    _expect_no_text(block, columns)
    codes = np.frombuffer(b"\n" * (MOST_DIGITS + 1) + block, np.uint8)
    stretches = [
        _byte_values(codes[start : start + STRETCH_BYTES + MOST_DIGITS + 1], columns.separator)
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


def _byte_values(codes: Array, separator: str) -> Array:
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


def parse_decimals(block: bytes, columns: Columns) -> Cells:
    """For numbers of up to 15 characters with no exponent. Each is the nearest float, as Python's is."""
    _expect_no_text(block, columns)
    codes = np.frombuffer(b"\n" * WINDOW + block, np.uint8)
    ends_line = codes[WINDOW - 1 :] == ord("\n")
    starts = np.flatnonzero(ends_line | (codes[WINDOW - 1 :] == ord(columns.separator)))
    rows = int(np.count_nonzero(ends_line)) - 1
    if len(starts) != 1 + rows * columns.width or not ends_line[starts[:: columns.width]].all():
        raise ValueError("the rows differ in length")
    starts, ends = (
        side_by_side(edges.reshape(rows, columns.width), columns.numbers).reshape(-1)
        for edges in (starts[:-1], starts[1:] - 1)
    )
    windows, lengths = np.ndarray(len(block), f"V{WINDOW}", codes, strides=(1,)), ends - starts
    values = np.empty(len(ends))
    for start in range(0, len(ends), STRETCH_CELLS):
        some = slice(start, start + STRETCH_CELLS)
        values[some] = _decimal_values(windows[ends[some]].view(np.uint8), lengths[some])
    odd = np.flatnonzero(np.isnan(values))
    if columns.width > 1:  # else an empty cell is an empty line, which is no gap
        odd = odd[lengths[odd] > 0]
    if len(odd) > 1 + MOST_ODD_SHARE * len(values):
        raise ValueError("too many cells are no short numbers")
    values[odd] = [_odd_value(block[start:end]) for start, end in zip(starts[odd], ends[odd], strict=True)]
    return Cells(rows, {}, columns.picker(values.reshape(rows, -1)))


def _decimal_values(cells: Array, lengths: Array) -> Array:
    """From the windows of these cells, one after another, which are used up. NaN for any other form."""
    masks = CELL_MASKS.take(lengths, axis=0, mode="clip").reshape(-1)
    cells &= masks
    inside, dots, minus = _bits(masks), _bits(cells == ord(".")), _bits(cells == ord("-"))
    cells -= np.uint8(ord("0"))
    digits = _bits(is_digit := cells < 10)
    cells *= is_digit
    leading_minus = minus & ~(inside << 1)
    is_plain = ((digits | dots | leading_minus) == inside) & (digits > 0)
    values, scales = _whole_numbers(cells), SCALES.take(dots)
    # The dot was read as a zero, which made the part before it ten times too large.
    values -= np.floor(values / (10 * scales)) * scales * (9 * (dots > 0).view(np.int8))
    values /= scales * (1 - 2 * (minus > 0).view(np.int8))
    values[~is_plain] = np.nan
    return values


def _bits(flags: Array) -> Array:
    """A number for each window, with a bit for each of its bytes."""
    return np.packbits(flags, bitorder="little").view("<u2")


def _whole_numbers(digits: Array) -> Array:
    """One multiplication joins each pair of neighbours: digits to twos, those to fours, those to eights."""
    for size in 1, 2, 4:
        pairs = digits.view(f"<u{2 * size}")
        pairs *= pairs.dtype.type(1 + (10**size << 8 * size))
        pairs >>= pairs.dtype.type(8 * size)
    eights = digits.view("<i8").astype(float)
    values: Array = eights[::2] * 1e8 + eights[1::2]
    return values


def _odd_value(cell: bytes) -> float:
    if cell and cell.decode() in NULLS:
        return np.nan
    if not re.fullmatch(rb"[-+.\deE ]+", cell):
        raise ValueError("a cell is no plain number")
    return float(cell)
