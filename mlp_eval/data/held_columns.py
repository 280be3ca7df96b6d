"""Hands columns that are held in memory to the reader of cells.

A column is a NumPy array, a pandas array or a polars series.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.categories import GAP_SPELLINGS
from mlp_eval.data.source import Request
from mlp_eval.data.tables.cells import CellReader, Cells, Texts
from mlp_eval.data.tables.numbers import NumberFormat
from mlp_eval.data.tables.table import EXACT_WHOLES

Column = Any

PLAIN_MARKS = NumberFormat("\t", [], list)  # with a decimal point, and nothing to show another
POLARS_TEXTS = ("String", "Categorical", "Enum")


def text_of(cell: Any) -> str:
    """As a CSV file would have it: a gap is empty, and a whole number has no decimals."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, (float, np.floating)) and cell.is_integer() and abs(float(cell)) < EXACT_WHOLES:
        return str(int(cell))
    text = str(cell)
    return "" if text in ("None", "nan", "NaN", "<NA>", "NaT") else text


def number_of(cell: Any, marks: NumberFormat) -> float | None:
    """NaN for a gap, and None for anything else that is no number."""
    if isinstance(cell, (float, np.floating)):
        return float(cell)
    text = text_of(cell).strip()
    return math.nan if text in GAP_SPELLINGS else marks.read(text)


def values_of(column: Column) -> list[Any]:
    return list(column.tolist() if hasattr(column, "tolist") else column.to_list())


class TrueNumber(str):
    """A number among texts. It is written as Python writes it, whatever marks those texts have."""


def as_arrays(
    requests: Sequence[Request],
    column_at: Callable[[int], Column],
    is_numeric: list[bool],
    marks: NumberFormat = PLAIN_MARKS,
) -> list[Array]:
    """One for each request. Raises BadCell for the first fault."""

    def read_number(text: str) -> float | None:
        return float(text) if isinstance(text, TrueNumber) else marks.read(text)

    reader = CellReader(requests, is_numeric, read_number)
    texts, numbers = {}, {}
    for at in reader.columns:
        column = column_at(at)
        if at not in reader.text_columns and (plain := _plain_numbers(column)) is not None:
            numbers[at] = plain
        else:
            values, places = _distinct(column)
            texts[at] = Texts(list(map(_as_text, values)), places)
    return reader.arrays(Cells(len(column), texts, lambda some: np.stack([numbers[at] for at in some]).T))


def _as_text(cell: Any) -> str | None:
    text = text_of(cell)
    if isinstance(cell, (str, bytes)):
        return text
    return (TrueNumber(text) if isinstance(cell, (float, np.floating)) else text) or None


def _plain_numbers(column: Column) -> Array | None:
    """None if the cells have to be looked at one by one."""
    values = np.asarray(column)
    if values.ndim == 1 and values.dtype.kind in "biuf":
        return values
    if values.ndim == 1 and values.dtype.hasobject:
        with suppress(TypeError, ValueError, OverflowError):
            return None if str in set(map(type, values)) else values.astype(float)
    return None


def _distinct(column: Column) -> tuple[list[Any], Array]:
    """The values that occur, and for each row the position of its value among them."""
    if hasattr(column, "replace_strict") and str(column.dtype).startswith(POLARS_TEXTS):
        values = column.unique()
        return values_of(values), np.asarray(column.replace_strict(values, np.arange(len(values))))
    try:
        if not hasattr(column, "factorize"):
            return _distinct_in(values_of(column))
        positions, values = column.factorize()
    except (TypeError, NotImplementedError):  # a cell holds a list or the like
        return _distinct_in(list(map(text_of, values_of(column))))
    is_gap = positions < 0
    return [*values_of(values), *[None] * bool(is_gap.any())], np.where(is_gap, len(values), positions)


def _distinct_in(cells: list[Any]) -> tuple[list[Any], Array]:
    positions = {value: at for at, value in enumerate(dict.fromkeys(cells))}
    return list(positions), np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))
