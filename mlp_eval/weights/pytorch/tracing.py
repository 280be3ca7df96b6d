"""Tensors that hold no numbers: each operation on one adds steps to a graph."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.graph.steps import Step
from mlp_eval.model import Model
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.endings import finish
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed, Unknown

MIXES_ROWS = "mixes the rows of a batch"


class Rows:
    """The size of a batch, which may be any."""

    def __repr__(self) -> str:
        return "batch"


ROWS = Rows()


class Axes(IntEnum):
    """How sure a tensor's axes are. Code does not say whether it was fed images or flat rows."""

    AS_FED = 0  # nothing so far depends on it
    SURE = 1  # it was flattened, or has been through a layer
    ASSUMED = 2  # an operation ran along an axis of the input, which is wrong if a flattening follows


class Trace:
    """One run of a model's forward()."""

    def __init__(self) -> None:
        self.builder = Builder()
        self.name = ""  # for the steps that are added next
        self.input_width = 0
        self._units = 0

    def input(self, shape: tuple[int, ...], axes: Axes = Axes.AS_FED) -> "Traced":
        """`shape` is that of one row."""
        self.input_width = math.prod(shape)
        return self.result(shape, axes, 0)

    def result(self, row: tuple[int, ...], axes: Axes, value: int | None = None) -> "Traced":
        """A new tensor, by default for the builder's current value."""
        self.charge(math.prod(row))
        return Traced(self, row, axes, _Content(self.builder.current if value is None else value, _Storage()))

    def charge(self, units: int) -> None:
        """Called ahead of any work that grows with the width of a row."""
        self._units += units
        limits.check(units, limits.FEATURES, "inputs")
        limits.check(self._units, limits.COLUMNS_IN_ALL_STEPS, "units in all steps")

    def finish(self, output: "Traced", **recorded: Any) -> Model:
        self.builder.current = output.value
        return finish(self.builder, self.input_width, **recorded)


class _Storage:
    """The memory that a tensor shares with its views and slices."""

    def __init__(self) -> None:
        self.version = 0
        self.doubt: Unknown | None = None  # why the contents of an earlier version are not known


class _Content:
    """What the views of the same numbers have in common."""

    def __init__(self, value: int, storage: _Storage, is_part: bool = False) -> None:
        self.value = value
        self.storage = storage
        self.version = storage.version
        self.is_part = is_part


class Traced:
    """A batch of rows. As in PyTorch, a change in place reaches its views."""

    def __init__(self, trace: Trace, row: tuple[int, ...], axes: Axes, content: _Content) -> None:
        self.trace = trace
        self.row = row  # the shape of each
        self.axes = axes
        self._content = content

    @property
    def shape(self) -> tuple[Any, ...]:
        return (ROWS, *self.row)

    @property
    def width(self) -> int:
        return math.prod(self.row)

    @property
    def value(self) -> int:
        """Its number in the builder."""
        storage = self._content.storage
        if storage.doubt is not None and self._content.version != storage.version:
            raise Unfollowed(storage.doubt)
        return self._content.value

    @property
    def maker(self) -> Step | None:
        return self.at().maker

    def spoil(self, unknown: Unknown) -> None:
        """From now on, neither it nor anything that shares its memory can be used."""
        self._content.storage.version += 1
        self._content.storage.doubt = unknown

    def overwrite(self, other: "Traced") -> None:
        if (value := other.value) != self.value:
            self.spoil(Unknown("uses a tensor that was changed in place through a slice or a cast of it"))
            self._content.value, self._content.version = value, self._content.storage.version
            self.axes = other.axes

    def viewed(self, row: tuple[int, ...], axes: Axes | None = None) -> "Traced":
        """The same numbers in another shape. Of a slice, PyTorch may make a copy instead."""
        view = Traced(self.trace, row, self.axes if axes is None else axes, self._content)
        return self.sharing(view) if self._content.is_part else view

    def sharing(self, other: "Traced") -> "Traced":
        """The other tensor, as one that may lie in the same memory."""
        content = _Content(other.value, self._content.storage, is_part=True)
        return Traced(self.trace, other.row, other.axes, content)

    def copy(self) -> "Traced":
        return self.trace.result(self.row, self.axes, self.value)

    def at(self) -> Builder:
        """The builder, ready for a step that reads this tensor."""
        self.trace.builder.current = self.value
        return self.trace.builder

    def latest(self) -> "Traced":
        """The builder's current value, as a tensor of this shape."""
        return self.trace.result(self.row, self.axes)

    def then(self, operation: str, **parameters: Any) -> "Traced":
        """The result of a step that keeps the shape."""
        self.at().add(operation, self.trace.name, **parameters)
        return self.latest()

    def columns(self) -> Array:
        """The number of each unit, in the shape of a row."""
        self.trace.charge(self.width)
        return np.arange(self.width).reshape(self.row)

    def taking(self, columns: Array, axes: Axes) -> "Traced":
        """The units with these numbers, in their shape."""
        if not columns.size:
            raise Misfit(f"takes nothing from a tensor of shape {self.shape}")
        self.trace.charge(columns.size)
        builder = self.at()
        if not np.array_equal(columns.ravel(), np.arange(self.width)):
            builder.add("select", self.trace.name, columns=columns.flatten())
        return self.trace.result(columns.shape, axes)

    def axis(self, dim: Any) -> int:
        """Counted from the batch's, which is 0."""
        if not -len(self.shape) <= whole(dim) < len(self.shape):
            raise Misfit(f"names axis {dim} of a tensor of shape {self.shape}")
        return whole(dim) % len(self.shape)

    def row_axis(self, dim: Any) -> int:
        """An axis as an index into the shape of a row."""
        if not self.axis(dim):
            raise Unfollowed(MIXES_ROWS)
        return self.axis(dim) - 1

    @property
    def axes_once_used(self) -> Axes:
        """For the result of an operation that runs along an axis."""
        return Axes.ASSUMED if self.axes is Axes.AS_FED else self.axes


def surest(tensors: Iterable[Traced]) -> Axes:
    """For a result that is made of several tensors. One assumption is enough to make it doubtful."""
    return max(tensor.axes for tensor in tensors)


def known(value: Any) -> Any:
    if isinstance(value, Unknown):
        raise Unfollowed(value)
    if value is ROWS:
        raise Unfollowed("depends on the size of the batch")
    return value


def constant(value: Any) -> Array:
    """A weight or a literal."""
    if isinstance(known(value), Traced):
        raise Unfollowed("is given a value that depends on the data, where only a constant is understood")
    if (
        not isinstance(value, (np.ndarray, np.generic, int, float))
        or np.asarray(value).dtype.kind not in "biuf"
    ):
        raise Unfollowed("is given something else where it needs a tensor or a number")
    return np.asarray(value)


def optional(value: Any) -> Array | None:
    return None if value is None else constant(value)


def number(value: Any) -> float:
    if constant(value).size != 1:
        raise Unfollowed("is given several numbers where it needs one")
    return float(constant(value).item())


def whole(value: Any) -> int:
    if constant(value).dtype.kind not in "iu":
        raise Unfollowed("is given something else where it needs a whole number")
    return int(number(value))


def listed(values: Any) -> list[Any]:
    """Sizes and axes may be given one by one, or as a list."""
    if isinstance(values, (list, tuple)) and len(values) == 1:
        values = values[0]
    return list(values) if isinstance(values, (list, tuple)) else [values]
