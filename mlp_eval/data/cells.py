"""Turns a column that is held in memory into numbers, codes or text.

A column is a NumPy array, a pandas array or a polars series. Each distinct value is converted only once.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.categories import GAP_SPELLINGS, Categories
from mlp_eval.data.source import Numbers
from mlp_eval.data.tables.numbers import NumberFormat, is_number
from mlp_eval.data.tables.table import EXACT_WHOLES
from mlp_eval.errors import FileError

Column = Any
Place = Callable[[int], str]  # names the cell at a position in the column

PLAIN_MARKS = NumberFormat("\t", [], list)  # with a decimal point, and nothing to show another
POLARS_TEXTS = ("String", "Categorical", "Enum")
OTHER_SPELLING = {"True": "1", "False": "0", "1": "True", "0": "False"}  # Python takes these for equal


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
    return list(column.to_list() if hasattr(column, "to_list") else column.tolist())


def as_numbers(column: Column, place: Place, takes_gaps: bool, marks: NumberFormat) -> Array:
    """Numbers keep their type, so that bytes stay bytes."""
    numbers = _plain_numbers(column)
    if numbers is None:
        numbers = _converted(column, lambda cell: _number(cell, marks), float, place)
    if numbers.dtype.kind == "f":
        is_faulty = np.isinf(numbers) if takes_gaps else ~np.isfinite(numbers)
        if is_faulty.any():
            row = int(is_faulty.argmax())
            if np.isinf(numbers[row]):
                raise FileError(f"{place(row)}: {numbers[row]} is not a finite number.")
            raise FileError(f"{place(row)} is empty. If training filled gaps, say how with --fill.")
    return numbers


def as_requested(
    request: Numbers, columns: Iterable[tuple[Column, Place]], marks: NumberFormat = PLAIN_MARKS
) -> Array:
    """Rows of numbers, from the requested columns."""
    categories, converted = dict(request.categories), []
    for position, (column, place) in enumerate(columns):
        if position in categories:
            converted.append(_as_codes(column, place, categories[position]))
        else:
            converted.append(as_numbers(column, place, position in request.gaps, marks))
    return np.stack(converted).T


def _as_codes(column: Column, place: Place, categories: Categories) -> Array:
    def code(cell: Any) -> float:
        text = text_of(cell)
        if isinstance(cell, (str, bytes)):
            return categories.code(text)
        if not categories.has(text) and text in OTHER_SPELLING and categories.has(OTHER_SPELLING[text]):
            text = OTHER_SPELLING[text]
        return categories.code(text or "nan")  # a gap is not the empty text, which may be a category

    return _converted(column, code, float, place)


def as_texts(column: Column) -> Array:
    return _converted(column, text_of, object, str)


def _plain_numbers(column: Column) -> Array | None:
    """None if the cells have to be looked at one by one."""
    values = np.asarray(column)
    if values.ndim == 1 and values.dtype.kind in "biuf":
        return values
    if values.ndim == 1 and values.dtype.hasobject:
        with suppress(TypeError, ValueError, OverflowError):
            return None if str in set(map(type, values)) else values.astype(float)
    return None


def _number(cell: Any, marks: NumberFormat) -> float:
    if (number := number_of(cell, marks)) is not None:
        return number
    text = text_of(cell)[:40]
    if is_number(text):
        raise ValueError(f"the mark in the text {text!r} may be for decimals or thousands. Store a number.")
    raise ValueError(f"{text!r} is not a number. If training encoded it, give the encoder with --preprocess.")


def _converted(column: Column, convert: Callable[[Any], Any], dtype: type, place: Place) -> Array:
    """`convert` raises ValueError for a value that it refuses."""
    values, positions = _distinct(column)
    results: Array = np.empty(len(values), dtype)
    faults = {}
    for at, value in enumerate(values):
        try:
            results[at] = convert(value)
        except ValueError as error:
            faults[at] = str(error)
    if faults:
        row = int(np.isin(positions, list(faults)).argmax())
        raise FileError(f"{place(row)}: {faults[positions[row]]}")
    converted: Array = results[positions]
    return converted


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
