"""Tracks a value's shape, to show that an operation on one of its axes works on whole rows.

Read in C order, every value of the network is its rows one after another. Reshaping never changes that, but
it does change what an axis means.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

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

    def in_rank(self, rank: int) -> "Shape":
        """With axes ahead of its own, as broadcasting adds them."""
        return Shape((1,) * (rank - len(self.sizes)) + self.sizes, self.width)

    def row_starts(self) -> list[int]:
        """Each axis from which on a row's values lie. Axes of size 1 make that several."""
        return [at for at in range(len(self.sizes) + 1) if math.prod(self.sizes[at:]) == self.width]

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


def is_table(value_info: Any) -> bool:
    stated = value_info.type.tensor_type.shape.dim
    return bool(len(stated) == 2 and stated[1].dim_value > 0)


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
        case "Unsqueeze" if stated is not None:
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
        _refuse_axis(node, shape, axis)


def expect_row_from(node: Node, shape: Shape, axis: int) -> None:
    """For an operation that takes all the axes from this one on as one."""
    if math.prod(shape.sizes[axis:]) != shape.width:
        expect_whole_rows(node, shape, axis)


def size_of(node: Node, shape: Shape, axis: int) -> int:
    if not -len(shape.sizes) <= axis < len(shape.sizes):
        expect_whole_rows(node, shape, axis)
    return shape.sizes[axis]


def places(node: Node, shape: Shape, *axes: int) -> tuple[tuple[int, ...], Array]:
    """The batch's sizes, and the places of a row's values along the other axes, among which are `axes`."""
    starts = shape.row_starts()
    for axis in axes if starts else (*axes, -1):
        if not (size_of(node, shape, axis) and starts and axis % len(shape.sizes) >= starts[0]):
            _refuse_axis(node, shape, axis)
    return shape.sizes[: starts[0]], np.arange(shape.width).reshape(shape.sizes[starts[0] :])


def index(rank: int, spans: Mapping[int, slice]) -> Any:
    """What cuts an array along these axes."""
    return (*(spans.get(axis, spans.get(axis - rank, slice(None))) for axis in range(rank)), ...)


def paired(node: Node, first: Shape, second: Shape) -> Shape:
    """Of what two values make unit by unit. Each row must meet itself, or its single unit."""
    rank = max(len(first.sizes), len(second.sizes))
    wide, other = sorted((first.in_rank(rank), second.in_rank(rank)), key=lambda each: -each.width)
    if wide == other:
        return wide
    start = max(wide.row_starts(), default=0)
    batches, rows = (wide.sizes[:start], other.sizes[:start]), (wide.sizes[start:], other.sizes[start:])
    fits = (rows[0] == rows[1] and wide.width == other.width) or math.prod(rows[1]) == other.width == 1
    # An exporter may have written its example's batch of one into one of them.
    if not (wide.row_starts() and fits and (batches[0] == batches[1] or 1 in map(math.prod, batches))):
        refuse_misfit(node, first, second)
    return Shape(max(batches, key=math.prod) + rows[0], wide.width)


def refuse_misfit(node: Node, first: Shape, second: Shape) -> NoReturn:
    refuse(
        node.title, f"joins values of the shapes {_describe(first)} and {_describe(second)}, not row by row"
    )


def _refuse_axis(node: Node, shape: Shape, axis: int) -> NoReturn:
    refuse(node.title, f"works along axis {axis} of {_describe(shape)}, not on each row as a whole")


def expect_rows_of_a_matrix(node: Node, shape: Shape) -> None:
    if shape.sizes[1:] != (shape.width,):
        refuse(node.title, f"works on values of shape {_describe(shape)}, not on a table's rows")


def expect_softmax_of_rows(node: Node, shape: Shape) -> None:
    """Before opset 13, a softmax took all the axes from its own on as one."""
    axis = node.attributes.get("axis", 1 if node.opset < 13 else -1)
    (expect_row_from if node.opset < 13 else expect_whole_rows)(node, shape, axis)


def by_unit(node: Node, shape: Shape, values: Array) -> tuple[Array, Shape]:
    """A constant as it is broadcast: one value for all units or one for each. Also the result's shape."""
    result = shape.in_rank(values.ndim)
    sizes = result.sizes
    if values.size == 1:
        return values.ravel(), result
    row = next((sizes[at:] for at in range(len(sizes)) if math.prod(sizes[at:]) == shape.width), ())
    own = ((1,) * len(row) + values.shape)[values.ndim :]
    if math.prod(own) != values.size or any(
        size not in (1, full) for size, full in zip(own, row, strict=True)
    ):
        is_within = all(
            size in (1, full) for size, full in zip(values.shape[::-1], sizes[::-1], strict=False)
        )
        if is_within and values.min() == values.max():  # it is repeated for each row of a fixed batch
            return values.ravel()[:1], result
        refuse(node.title, f"has values of shape {values.shape}, not one for each unit of {_describe(shape)}")
    return np.broadcast_to(values.reshape(own), row).ravel(), result


def _describe(shape: Shape) -> str:
    return f"({', '.join('rows' if size == OPEN_BATCH else str(size) for size in shape.sizes)})"
