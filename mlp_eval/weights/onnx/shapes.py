"""Tracks a value's shape, to show that an operation on one of its axes works on whole rows.

Read in C order, every value on the chain is its rows one after another. Reshaping never changes that, but
it does change what an axis means.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.tensors import refuse

OPEN_BATCH = 1_000_003  # stands for a batch of any size: a prime that no layer's width can be
RESHAPES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}


class Shape(NamedTuple):
    sizes: tuple[int, ...]  # of every axis, the batch's included
    width: int  # how many values a row has

    def spans_a_row(self, axis: int) -> bool:
        """Whether this axis alone holds each row's values."""
        rank = len(self.sizes)
        return -rank <= axis < rank and self.sizes[axis] == math.prod(self.sizes[axis:]) == self.width

    def with_width(self, width: int, axis: int = -1) -> "Shape":
        sizes = list(self.sizes)
        sizes[axis] = width
        return Shape(tuple(sizes), width)

    def without(self, axis: int) -> "Shape":
        """With one value to a row, in place of those along the axis."""
        axis %= len(self.sizes)
        return Shape(self.sizes[:axis] + self.sizes[axis + 1 :], 1)


def of_input(value_info: Any, width: int) -> tuple[Shape, tuple[int, ...] | None]:
    """The input's shape, and a row's if the file states it. `width` is what the first layer takes."""
    stated = [max(each.dim_value, 0) for each in value_info.type.tensor_type.shape.dim] or [0, 0]
    batch, row = stated[0] or OPEN_BATCH, stated[1:]
    if math.prod(stated) == width != math.prod(row):  # one row, with no axis for the batch
        return Shape(tuple(stated), width), tuple(stated)
    if stated == [0] and width > 1:
        return Shape((width,), width), None
    known = [size or 1 for size in row]
    if 0 in row:
        known[len(row) - 1 - row[::-1].index(0)] = max(1, width // math.prod(known))
    limits.check(math.prod(known), limits.FEATURES, "inputs")
    return Shape((batch, *known), math.prod(known)), tuple(row) if row and all(row) else None


def of_columns(value_info: Any) -> Shape:
    """The shape of an input that goes into preprocessing, where no layer shows its width."""
    stated = [each.dim_value for each in value_info.type.tensor_type.shape.dim]
    if not stated or min(stated[1:], default=1) < 1:
        refuse(f"The input {value_info.name}", "does not state how many columns it has")
    shape = Shape((max(stated[0], 0) or OPEN_BATCH, *stated[1:]), math.prod(stated[1:]))
    if len(stated) > 2:
        refuse(f"The input {value_info.name}", f"is preprocessed, but is no table: it is {_describe(shape)}")
    return shape


def new_sizes(node: Node, sizes: tuple[int, ...], stated: list[int] | None) -> tuple[int, ...]:
    """After one of RESHAPES. `stated` is its shape, axes or order."""
    match node.op:
        case "Flatten":
            axis = node.attributes.get("axis", 1)
            return math.prod(sizes[:axis]), math.prod(sizes[axis:])
        case "Squeeze" if stated:
            axes = {axis % len(sizes) for axis in stated}
            return tuple(size for axis, size in enumerate(sizes) if axis not in axes)
        case "Squeeze":
            return tuple(size for size in sizes if size != 1)
        case "Unsqueeze" if stated:
            widened = list(sizes)
            for axis in sorted(axis % (len(sizes) + len(stated)) for axis in stated):
                widened.insert(axis, 1)
            return tuple(widened)
        case "Transpose":
            return tuple(sizes[axis] for axis in stated or reversed(range(len(sizes))))
    is_zero_kept = node.attributes.get("allowzero")
    target = [size if size or is_zero_kept else sizes[axis] for axis, size in enumerate(stated or ())]
    if -1 in target:
        target[target.index(-1)] = math.prod(sizes) // -math.prod(target)
    return tuple(target)


def reshaped(node: Node, shape: Shape, stated: list[int] | None) -> Shape:
    if node.op == "Transpose":
        order: Sequence[int] = stated or range(len(shape.sizes))[::-1]
        moved = [axis % len(shape.sizes) for axis in order if shape.sizes[axis] > 1]
        if moved != sorted(moved):
            refuse(node.title, "changes the order of the values")
    sizes = new_sizes(node, shape.sizes, stated)
    # An exporter may write the size of its example's batch into a graph whose input takes any.
    if min(sizes, default=1) < 1 or math.prod(sizes) % shape.width:
        refuse(node.title, f"does not keep rows of {shape.width} values whole")
    return Shape(sizes, shape.width)


def expect_whole_rows(node: Node, shape: Shape, axis: int) -> None:
    if not shape.spans_a_row(axis):
        refuse(node.title, f"works along axis {axis} of {_describe(shape)}, not on each row as a whole")


def expect_rows_of_a_matrix(node: Node, shape: Shape) -> None:
    if shape.sizes[1:] != (shape.width,):
        refuse(node.title, f"works on values of shape {_describe(shape)}, not on a table's rows")


def expect_softmax_of_rows(node: Node, shape: Shape) -> None:
    """Before opset 13, a softmax took all the axes from its own on as one."""
    axis = node.attributes.get("axis", 1 if node.opset < 13 else -1)
    if node.opset >= 13 or math.prod(shape.sizes[axis:]) != shape.width:
        expect_whole_rows(node, shape, axis)


def by_unit(node: Node, shape: Shape, values: Array) -> tuple[Array, Shape]:
    """A constant as it is broadcast: one value for all units or one for each. Also the result's shape."""
    sizes = (1,) * (values.ndim - len(shape.sizes)) + shape.sizes
    result = Shape(sizes, shape.width)
    if values.size == 1:
        return values.ravel(), result
    row = next((sizes[at:] for at in range(len(sizes)) if math.prod(sizes[at:]) == shape.width), ())
    own = ((1,) * len(row) + values.shape)[values.ndim :]
    if math.prod(own) != values.size or any(
        size not in (1, full) for size, full in zip(own, row, strict=True)
    ):
        refuse(node.title, f"has values of shape {values.shape}, not one for each unit of {_describe(shape)}")
    return np.broadcast_to(values.reshape(own), row).ravel(), result


def _describe(shape: Shape) -> str:
    return f"({', '.join('rows' if size == OPEN_BATCH else str(size) for size in shape.sizes)})"
