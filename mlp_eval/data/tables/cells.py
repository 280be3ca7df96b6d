"""Turns some rows of a table into the arrays that were requested, whichever parser has read them."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.categories import GAP_SPELLINGS, UNSEEN, Categories
from mlp_eval.data.source import Labels, Numbers, Pictures, Request
from mlp_eval.data.tables.numbers import is_number

ReadNumber = Callable[[str], float | None]
FILL_ADVICE = " Fill such gaps with --fill, as in training."
TEXT_ADVICE = (
    " If the model was trained on coded text, give --preprocess its encoder, "
    'or a JSON file of the codes, such as {"Sex": {"female": 0, "male": 1}}.'
)


class Texts(NamedTuple):
    """A column as its distinct texts, and for each row the place of its text among them."""

    distinct: Sequence[str | None]  # None for a null
    places: Array

    @classmethod
    def of(cls, cells: Sequence[str | None]) -> "Texts":
        places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
        return cls(list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))


class Cells(NamedTuple):
    rows: int
    texts: dict[int, Texts]
    numbers: Callable[[Sequence[int]], Array]  # any of the other columns side by side, with NaN for a gap


class BadCell(ValueError):
    """`cause` goes after the cell's place, which only the table knows."""

    def __init__(self, row: int, at: int, cause: str) -> None:
        self.row, self.at, self.cause = row, at, cause


class CellReader:
    """A parser must give `columns`. It may give any of them as text, and must give `text_columns` so."""

    def __init__(self, requests: Sequence[Request], is_numeric: list[bool], read_number: ReadNumber) -> None:
        self.requests = [request for request in requests if not isinstance(request, Pictures)]
        self._is_numeric, self._read_number = is_numeric, read_number
        self.columns = sorted({at for request in self.requests for at in request.columns})
        self.text_columns = {at for request in self.requests for at in self._read_as_text(request)}

    def _read_as_text(self, request: Numbers | Labels) -> list[int]:
        if isinstance(request, Numbers):
            return [request.columns[place] for place, _ in request.categories]
        is_text = request.role == "ids" or (request.as_text and len(request.columns) == 1)
        return [at for at in request.columns if is_text or not self._is_numeric[at]]

    def arrays(self, cells: Cells) -> list[Array]:
        """One for each request. Raises BadCell for the first fault in the order of the file."""
        faults: list[BadCell] = []
        arrays = [self._array(request, cells, faults) for request in self.requests]
        if faults:
            raise min(faults, key=lambda fault: (fault.row, fault.at))
        return arrays

    def _array(self, request: Numbers | Labels, cells: Cells, faults: list[BadCell]) -> Array:
        columns = request.columns
        typed = [place for place, at in enumerate(columns) if at not in cells.texts]
        numbers = cells.numbers([columns[place] for place in typed]) if typed else np.empty((cells.rows, 0))
        if numbers.dtype.kind == "f" and not np.isfinite(numbers).all():
            faults += _not_finite(request, typed, numbers)
        if len(typed) == len(columns):
            return numbers if isinstance(request, Numbers) else numbers.astype(float)
        converted = {
            place: _converted(cells.texts[columns[place]], columns[place], convert, faults)
            for place, convert in self._converters(request).items()
            if columns[place] in cells.texts
        }
        has_text = any(values.dtype.hasobject for values in converted.values())
        by_column = np.empty((len(columns), cells.rows), object if has_text else float)
        by_column[typed] = numbers.T
        for place, values in converted.items():
            by_column[place] = values
        return by_column.T

    def _converters(self, request: Numbers | Labels) -> dict[int, Callable[[str | None], Any]]:
        places = range(len(request.columns))
        if isinstance(request, Numbers):
            coded = dict(request.categories)
            return {
                place: partial(_code, coded[place], place in request.gaps)
                if place in coded
                else partial(self._feature, place in request.gaps)
                for place in places
            }
        if request.role == "ids":
            return dict.fromkeys(places, lambda cell: _legible(cell or ""))
        if len(places) > 1:
            return dict.fromkeys(places, self._label_number)
        return {0: partial(self._label, self._is_numeric[request.columns[0]] and not request.as_text)}

    def _feature(self, may_be_gap: bool, cell: str | None) -> float:
        number = self._number(cell, TEXT_ADVICE)
        if math.isnan(number) and not may_be_gap:
            raise ValueError(_gap(cell) + FILL_ADVICE)
        return number

    def _label_number(self, cell: str | None) -> float:
        if math.isnan(number := self._number(cell)):
            raise ValueError(_gap(cell))
        return number

    def _label(self, is_numeric: bool, cell: str | None) -> float | str:
        """A word stays text, since a class may be called None or True. The table's marks decide a number."""
        if not cell or not cell.strip():
            raise ValueError(_gap(cell))
        if is_numeric and is_number(cell) and re.search(r"\d", cell):
            return self._label_number(cell)
        number = self._read_number(cell) if "," in cell else None
        return _legible(cell) if number is None else number

    def _number(self, cell: str | None, advice: str = "") -> float:
        number = math.nan if cell is None else self._read_number(cell)
        if number is not None and not math.isinf(number):
            return number
        assert cell is not None
        if cell.strip() in GAP_SPELLINGS:
            return math.nan
        shown = repr(_legible(cell).strip()[:40])
        if number is not None:
            raise ValueError(f": {shown} is not a finite number.")
        if is_number(cell):
            raise ValueError(f": the mark in {shown} may be for decimals or thousands. Use plain numbers.")
        raise ValueError(f": {shown} is not a number.{advice}")


def side_by_side(numbers: Array, columns: Sequence[int]) -> Array:
    """Those columns of a matrix, with no copy where they are neighbours."""
    run = range(columns[0], columns[0] + len(columns))
    return numbers[:, run.start : run.stop] if list(columns) == list(run) else numbers.take(columns, axis=1)


def _converted(texts: Texts, at: int, convert: Callable[[str | None], Any], faults: list[BadCell]) -> Array:
    values, causes = [], {}
    for place, text in enumerate(texts.distinct):
        try:
            values.append(convert(text))
        except ValueError as error:
            values.append(math.nan)
            causes[place] = str(error)
    # A stored dictionary may hold texts that no row has.
    if causes and (is_bad := np.isin(texts.places, list(causes))).any():
        row = int(is_bad.argmax())
        faults.append(BadCell(row, at, causes[texts.places[row]]))
    has_text = any(isinstance(value, str) for value in values)
    return np.array(values, object if has_text else float).take(texts.places)


def _not_finite(request: Numbers | Labels, places: list[int], numbers: Array) -> list[BadCell]:
    gaps = request.gaps if isinstance(request, Numbers) else frozenset()
    is_bad = np.isinf(numbers)
    if not gaps.issuperset(places):
        is_bad |= np.isnan(numbers) & [place not in gaps for place in places]
    if not is_bad.any():
        return []
    row, column = map(int, np.argwhere(is_bad)[0])
    cause = f": {numbers[row, column]} is not a finite number."
    if np.isnan(numbers[row, column]):
        cause = _gap(None) + (FILL_ADVICE if isinstance(request, Numbers) else "")
    return [BadCell(row, request.columns[places[column]], cause)]


def _code(categories: Categories, may_be_gap: bool, cell: str | None) -> float:
    if not categories.names and not categories.is_closed:  # the column may hold anything
        return categories.code(cell or "") if may_be_gap else UNSEEN
    text = "nan" if cell is None else _legible(cell)
    try:
        code = categories.code(text)
    except ValueError as error:
        raise ValueError(f": {error}") from None
    if math.isnan(code) and not may_be_gap:
        raise ValueError(_gap(cell))
    return code


def _gap(cell: str | None) -> str:
    return f": {cell.strip()!r} marks a gap." if cell and cell.strip() else " is empty."


def _legible(cell: str) -> str:
    if not cell.isascii() and re.search("[\udc80-\udcff]", cell):
        raise ValueError(" is not UTF-8 text. Name the file's encoding, as in --encoding windows-1252.")
    return cell
