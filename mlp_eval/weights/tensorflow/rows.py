"""Maps TensorFlow's tensors, of any shape, onto the flat rows that steps work on.

Each cell of a tensor is marked with the row and the unit that it holds. Reshaping, slicing and
transposing only move the marks, and an operation that would mix two rows shows in them.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.arithmetic import Operand, Value
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.tensors import refuse

ROW = 1 << 32  # a mark is row * ROW + unit
ACROSS_ROWS = "does not treat each row of a batch alike and by itself"


class Rows(NamedTuple):
    """A tensor that depends on the input."""

    number: int  # of the builder's value
    width: int  # of that value
    marks: Array
    # Other than "real", it holds integers, the place of the value's highest unit, or which units are above 0.
    kind: Literal["real", "whole", "index", "sign"] = "real"


Tensor = Rows | Array


def cells(tensor: Tensor) -> Array:
    return tensor.marks if isinstance(tensor, Rows) else tensor


class Batch:
    """Where a method takes a `title`, that names the operation for a refusal."""

    def __init__(self, builder: Builder, size: int) -> None:
        self.builder, self.size = builder, size
        self._spent = 0
        self._selections: dict[tuple[int, bytes], Value] = {}

    def spend(self, count: int) -> None:
        """Comes before an array is made, since a few bytes can ask for one of any size."""
        self._spent += count
        limits.check(self._spent, limits.TENSORFLOW_CELLS, "cells in all of a graph's tensors")

    def of_input(self, shape: tuple[int, ...]) -> Rows:
        width = math.prod(shape) // self.size
        limits.check(width, limits.FEATURES, "inputs")
        self.spend(self.size)
        return self.by_line(np.arange(self.size), width, shape)

    def by_line(self, rows: Array, width: int, shape: tuple[int, ...]) -> Rows:
        """The builder's current value, with each of these rows as one line of the tensor."""
        self.spend(self.size * width)
        marks = rows.astype(np.int64)[:, None] * ROW + np.arange(width)
        return Rows(self.builder.current, width, marks.reshape(shape))

    def lines(self, title: str, tensor: Rows, axes: Sequence[int]) -> Array:
        """Makes current what lies along these axes, which must be one whole row. Gives the rows' order."""
        self.spend(tensor.marks.size)
        moved = np.moveaxis(tensor.marks, axes, range(-len(axes), 0))
        marks = moved.reshape(-1, math.prod(tensor.marks.shape[axis] for axis in axes))
        rows: Array = _alike(title, (marks // ROW).T)
        if len(rows) != self.size:
            refuse(title, f"works on {len(rows) // self.size} parts of each row, which are not flattened")
        self._order(title, rows)
        self.builder.current = self._select(title, tensor, _alike(title, marks % ROW)).number
        return rows

    def aligned(self, title: str, tensors: Sequence[Tensor]) -> tuple[list[Operand], Rows]:
        """The operands of an operation that goes cell by cell, and its result but for the number."""
        arrays = np.broadcast_arrays(*map(cells, tensors))
        self.spend(arrays[0].size)
        flowing = [marks for each, marks in zip(tensors, arrays, strict=True) if isinstance(each, Rows)]
        rows = _alike(title, np.array([marks.ravel() // ROW for marks in flowing]))
        order = self._order(title, rows)
        width = order.shape[1]
        # A step spreads a single unit by itself, if the other value has the full width.
        may_spread = any(isinstance(each, Rows) and each.width > 1 for each in tensors)
        operands: list[Operand] = []
        for tensor, array in zip(tensors, arrays, strict=True):
            if not isinstance(tensor, Rows):
                values = _alike(title, array.ravel()[order]).astype(float)
                operands.append(values[:1] if (values == values[0]).all() else values)
            elif tensor.width == 1 and may_spread:
                operands.append(Value(tensor.number))
            else:
                operands.append(self._select(title, tensor, _alike(title, array.ravel()[order] % ROW)))
        marks = np.empty(rows.size, np.int64)
        marks[order] = np.arange(self.size, dtype=np.int64)[:, None] * ROW + np.arange(width)
        return operands, Rows(0, width, marks.reshape(arrays[0].shape))

    def entered(self, title: str, tensor: Rows) -> Rows:
        """The tensor as the builder's current value, with no other units."""
        (value,), result = self.aligned(title, [tensor])
        assert isinstance(value, Value)
        self.builder.current = value.number
        return result._replace(number=value.number)

    def joined(self, title: str, tensors: Sequence[Rows]) -> list[Rows]:
        """The same tensors, as parts of one value."""
        widths = {each.number: each.width for each in tensors}
        if len(widths) == 1:
            return list(tensors)
        self.builder.join("concat", title, list(widths))
        starts = dict(zip(widths, np.cumsum([0, *widths.values()]).tolist(), strict=False))
        limits.check(width := sum(widths.values()), limits.FEATURES, "inputs")
        return [Rows(self.builder.current, width, each.marks + starts[each.number]) for each in tensors]

    def _order(self, title: str, rows: Array) -> Array:
        """For each row, the places of its cells."""
        if not rows.size:
            refuse(title, "is given no values")
        counts = np.bincount(rows, minlength=self.size)
        return np.argsort(rows, kind="stable").reshape(self.size, _alike(title, counts))

    def _select(self, title: str, tensor: Rows, units: Array) -> Value:
        if len(units) == tensor.width and (units == np.arange(tensor.width)).all():
            return Value(tensor.number)
        if (key := (tensor.number, units.tobytes())) not in self._selections:
            self.builder.join("select", title, [tensor.number], columns=units)
            self._selections[key] = Value(self.builder.current)
        return self._selections[key]


def _alike(title: str, lines: Array) -> Array:
    """The first line, if all are the same."""
    if not np.array_equal(lines, np.broadcast_to(lines[0], lines.shape), equal_nan=True):
        refuse(title, ACROSS_ROWS)
    first: Array = lines[0]
    return first
