"""The arrays of a level-5 MAT file, as MathWorks' "MAT-File Format" lays them out.

MATLAB writes such files for versions 5 to 7, and so do Octave and SciPy.
"""

import math
from collections import Counter
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.matlab.elements import MATRIX, TAG_BYTES, Elements, variables_in
from mlp_eval.files.matlab.values import SAVE_AGAIN, Allowance, one_or_all, texts_of, unread

# The last two classes are not in the specification. An opaque value is an object of a `classdef`.
CELL, STRUCT, OBJECT, CHAR, SPARSE, FUNCTION, OPAQUE = 1, 2, 3, 4, 5, 16, 17
NUMBER_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 6))
LOGICAL, COMPLEX = 1 << 9, 1 << 11  # among the flags, whose lowest byte is the class
MOST_AXES = 32  # as in NumPy 1


def read(content: bytes) -> dict[str, Any]:
    variables = {}
    entries = Allowance(limits.MATLAB_ENTRIES, "entries")
    widened = Allowance(max(len(content), limits.UNPACKED_BYTES))  # a double may be stored as a single byte
    for elements in variables_in(content):
        name, value = Variable(elements, entries, widened).array(depth=1)
        if len(elements.content) - elements.at >= TAG_BYTES:
            raise ValueError("a variable holds more than its shape allows")
        if name and not name.startswith("__"):  # the insides of objects come last, with no name
            variables[name] = value
    return variables


class Variable:
    """Reads an array, and the arrays within it."""

    def __init__(self, elements: Elements, entries: Allowance, widened: Allowance) -> None:
        self.elements, self.entries, self.widened = elements, entries, widened

    def array(self, depth: int) -> tuple[str, Any]:
        """The next array's name and value."""
        limits.check(depth, limits.NESTING, "levels of nesting")
        kind, size = self.elements.tag()
        if kind != MATRIX:
            raise ValueError(f"an array has the unknown type {kind}")
        if not size:
            return "", None
        end = self.elements.at + size
        flags, _ = self._counts(2, 2)
        array_class = flags & 0xFF
        shape = [] if array_class == OPAQUE else self._counts(1, MOST_AXES)
        name = self.elements.text()
        if class_name := self._unread_class(array_class, flags):
            self.elements.take(max(0, end - self.elements.at))
            return name, unread(class_name)
        if flags & COMPLEX:
            raise FileError(f"it holds complex numbers, which are not read. {SAVE_AGAIN}")
        value = self._value(array_class, bool(flags & LOGICAL), shape, depth)
        return name, value if all(shape) else None

    def _counts(self, least: int, most: int) -> list[int]:
        values = self.elements.counts()
        if not least <= len(values) <= most:
            raise ValueError("an array's header has the wrong length")
        return list(values.tolist())

    def _unread_class(self, array_class: int, flags: int) -> str | None:
        if array_class == OPAQUE:
            self.elements.text()  # the system that the class belongs to, such as Java
        if array_class in (OBJECT, OPAQUE):
            return self.elements.text() or "unnamed"
        if array_class == SPARSE and flags & COMPLEX:
            return "complex array"
        return "function_handle" if array_class == FUNCTION else None

    def _value(self, array_class: int, is_logical: bool, shape: list[int], depth: int) -> Any:
        count = math.prod(shape)
        if array_class in NUMBER_CLASSES:
            return self._numbers(shape, np.dtype(bool if is_logical else NUMBER_CLASSES[array_class]))
        if array_class == SPARSE and len(shape) == 2:
            return self._sparse(shape[0], shape[1], is_logical)
        if array_class == CHAR:
            return self._texts(count, width=shape[-1])
        if array_class == CELL:
            self.entries.spend(count)
            return [self.array(depth + 1)[1] for _ in range(count)]
        if array_class == STRUCT:
            fields = self._field_names()
            self.entries.spend(max(0, count - 1) * max(1, len(fields)))
            return one_or_all([{key: self.array(depth + 1)[1] for key in fields} for _ in range(count)])
        raise ValueError(f"an array has the unknown class {array_class}")

    def _numbers(self, shape: list[int], dtype: np.dtype[Any]) -> Array:
        """MATLAB stores whole numbers in the smallest type that holds them, whatever their class."""
        stored = self.elements.numbers()
        if stored.size != math.prod(shape):
            raise ValueError("an array's numbers do not fill its shape")
        if stored.dtype.kind == "f" and dtype.kind in "iu":
            raise ValueError("an array of integers holds fractions")
        self.widened.spend(stored.size * dtype.itemsize)
        with np.errstate(all="ignore"):
            return stored.reshape(shape, order="F").astype(dtype, order="C")

    def _sparse(self, height: int, width: int, is_logical: bool) -> Array:
        """The values go by column, and `starts` says where each column's begin."""
        self.widened.spend(8 * height * width)
        rows, starts = self.elements.counts(), self.elements.counts()[: width + 1].astype(np.int64)
        if len(starts) <= width or starts[0] or (np.diff(starts) < 0).any():
            raise ValueError("a sparse matrix has its columns out of order")
        count = int(starts[-1])
        kind, content = self.elements.element()
        # MATLAB may tag logical values as doubles, though each takes one byte.
        is_bytes = is_logical and len(content) == count
        values = np.frombuffer(content, np.uint8) if is_bytes else self.elements.as_numbers(kind, content)
        if min(len(rows), len(values)) < count or (rows[:count] >= height).any():
            raise ValueError("a sparse matrix has values out of place")
        dense = np.zeros((height, width))
        with np.errstate(all="ignore"):
            np.add.at(dense, (rows[:count], np.repeat(np.arange(width), np.diff(starts))), values[:count])
        return dense != 0 if is_logical else dense

    def _texts(self, count: int, width: int) -> str | list[str]:
        """A single row is taken whole, since writers differ in how they count its characters."""
        text, height = self.elements.text(), count // max(1, width)
        self.entries.spend(max(0, height - 1))
        if height > 1 and len(text) not in (0, count):
            raise ValueError("an array's characters do not fill its shape")
        return texts_of(text, height)

    def _field_names(self) -> list[str]:
        """Long names are cut to one length, so two may be alike. Numbers then keep them apart."""
        (length,), text = self._counts(1, 1), self.elements.text()
        starts = range(0, len(text), max(1, length))
        self.entries.spend(len(starts))
        names, seen = [], Counter[str]()
        for start in starts:
            name = text[start : start + length].partition("\0")[0]
            names.append(f"_{seen[name]}_{name}" if seen[name] else name)
            seen[name] += 1
        return names
