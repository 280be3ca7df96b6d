"""Steps work on flat rows, so the shape that Keras would give each value is followed alongside."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.keras.config import Layer
from mlp_eval.weights.tensors import refuse

Shape = tuple[int, ...]  # without the batch axis


class Tensor(NamedTuple):
    value: int  # its number in the builder
    shape: Shape | None  # None as long as the file has not shown it
    is_label: bool = False  # it stands for the place of that value's largest unit


def within_limit(shape: Shape) -> Shape:
    limits.check(math.prod(shape), limits.FEATURES, "inputs")
    return shape


def known(layer: Layer, shape: Shape | None) -> Shape:
    if shape is None:
        refuse(layer.title, "needs the shape of the input, which is not in the file")
    return shape


def sample_axes(layer: Layer, rank: int, axes: Any) -> list[int]:
    """The axes as counted within one sample. Keras counts the batch axis as 0."""
    listed = np.ravel(axes).tolist()
    if not all(type(axis) is int and 0 < abs(axis) <= rank for axis in listed):
        refuse(layer.title, f"works along the axis {axes!s:.40}, which is not within one sample")
    return [axis - 1 if axis > 0 else axis + rank for axis in listed]


def along(layer: Layer, shape: Shape | None, axes: Any) -> Shape:
    """The shape of something that varies along these axes alone."""
    kept = sample_axes(layer, 1 if shape is None else len(shape), [] if axes is None else axes)
    return tuple(size if axis in kept else 1 for axis, size in enumerate(shape or ()))


def expect_whole_sample(layer: Layer, shape: Shape | None, axes: Any, action: str) -> None:
    """To a function, no axis means all of them, that of the batch included."""
    if along(layer, shape, 0 if axes is None else axes) != (shape or ()):
        refuse(layer.title, f"{action} over parts of values of shape {shape}")


def spread(layer: Layer, shape: Shape | None, stored: Any, axes: Any) -> Array:
    """Values that vary along these axes, as one for each unit."""
    values, own = np.array(stored, float), along(layer, shape, axes)
    return broadcast(layer, shape, values.reshape(own) if values.size == math.prod(own) else values)


def broadcast(layer: Layer, shape: Shape | None, stored: Any) -> Array:
    values = constant(layer, stored)
    if values.size == 1 or shape is None:
        return values.ravel()
    try:
        return np.broadcast_to(values, (1, *shape)).ravel()
    except ValueError:
        refuse(layer.title, f"has values of shape {values.shape} for an input of shape {shape}")


def constant(layer: Layer, stored: Any) -> Array:
    try:
        return np.array(stored, float)
    except (ValueError, TypeError):
        refuse(layer.title, f"is given {stored!s:.40}, where only constant numbers are understood")
