"""Arrow's columns as NumPy's. `to_numpy` and `pyarrow.array` are avoided, since they import pandas."""

from typing import Any

import numpy as np
import pyarrow
from pyarrow import types

from mlp_eval.arrays import Array
from mlp_eval.data.tables.cells import Cells, Texts
from mlp_eval.data.tables.lines import decoded

TEXT_TYPES = {form.format(kind) for kind in ("string", "binary") for form in ("{}", "large_{}", "{}_view")}
PLAIN_NUMBERS = {pyarrow.from_numpy_dtype(kind).id: kind for kind in map(np.dtype, "bhiqBHIQfd")}


def owned_by_arrow(content: bytes) -> Any:
    """A copy to read from. Arrow's threads abort the process if they free Python's memory during its exit."""
    buffer = pyarrow.allocate_buffer(len(content))
    np.frombuffer(buffer, np.uint8)[:] = np.frombuffer(content, np.uint8)
    return buffer


def as_matrix(columns: list[Any]) -> Array:
    """Columns of integers or floats side by side."""
    return np.array(list(map(as_vector, columns))).T


def as_vector(column: Any) -> Array:
    """With NaN for a null."""
    validity, content = column.buffers()
    start, stop = column.offset, column.offset + len(column)
    values = np.frombuffer(content or b"", PLAIN_NUMBERS[column.type.id], stop)[start:]
    if not column.null_count:
        return values
    is_valid = np.unpackbits(
        np.frombuffer(validity, np.uint8)[start // 8 :], count=stop - start // 8 * 8, bitorder="little"
    )
    return np.where(is_valid[start % 8 :], values.astype(float, copy=False), np.nan)


def is_text(kind: Any) -> bool:
    """Some writers store text as bytes."""
    return str(kind.value_type if types.is_dictionary(kind) else kind) in TEXT_TYPES


def is_flat(kind: Any) -> bool:
    """Whether a cell of this type is one number or one text."""
    kind = kind.value_type if types.is_dictionary(kind) else kind
    checks = is_plain_number, types.is_float16, types.is_boolean, types.is_decimal, types.is_null, is_text
    return any(check(kind) for check in checks)


def is_plain_number(kind: Any) -> bool:
    return kind.id in PLAIN_NUMBERS


def copied(pieces: list[Any]) -> Any:
    """The pieces of a column as one, which keeps no batch alive. A dictionary's cells become a list."""
    if not isinstance(pieces[0], list) and not types.is_dictionary(pieces[0].type):
        return pyarrow.concat_arrays(pieces)
    return [cell for piece in pieces for cell in cells_of(piece)]


def as_cells(batch: dict[int, Any], text_columns: set[int]) -> Cells:
    texts, numbers = {}, {}
    for at, column in batch.items():
        if isinstance(column, list):
            texts[at] = Texts.of(column)
        elif at in text_columns or not is_plain_number((column := _widened(column)).type):
            texts[at] = as_texts(column)
        else:
            numbers[at] = column
    rows = len(next(iter(batch.values())))
    return Cells(rows, texts, lambda some: as_matrix([numbers[at] for at in some]))


def _widened(column: Any) -> Any:
    """Booleans, half floats and decimals as plain numbers. Any other column stays as it is."""
    if is_plain_number(column.type):
        return column
    if types.is_decimal(column.type):  # Arrow's own conversion does not give the nearest float
        return column.cast(pyarrow.string()).cast(pyarrow.float64())
    is_narrow = types.is_boolean(column.type) or types.is_float16(column.type)
    return column.cast(pyarrow.float32()) if is_narrow else column


def as_texts(column: Any) -> Texts:
    if not types.is_dictionary(column.type):
        if not (is_plain_number(column.type) or str(column.type) in ("string", "large_string", "bool")):
            return Texts.of(cells_of(column))
        column = column.dictionary_encode()
    dictionary, places = column.dictionary, as_vector(column.indices)
    places = np.nan_to_num(places, nan=len(dictionary)).astype(np.intp)
    if len(dictionary) <= len(places):
        return Texts([*map(_as_text, dictionary.to_pylist()), None], places)
    # A file's dictionary may be for far more rows than these.
    used, places = np.unique(places, return_inverse=True)
    return Texts(
        [_as_text(dictionary[at].as_py()) if at < len(dictionary) else None for at in used.tolist()], places
    )


def cells_of(column: Any) -> list[str | None]:
    if isinstance(column, list):
        return column
    if not types.is_dictionary(column.type):
        return list(map(_as_text, column.to_pylist()))
    distinct, places = as_texts(column)  # so that a long text is held once
    return [distinct[place] for place in places.tolist()]


def _as_text(value: Any) -> str | None:
    if value is None or value != value:  # a NaN is a gap, as a null is
        return None
    return decoded(value) if isinstance(value, bytes) else str(value)
