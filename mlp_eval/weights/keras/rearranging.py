"""Reshaping, slicing and concatenating. Each is tried on the units' places, to see where they go."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.keras.config import Layer
from mlp_eval.weights.keras.shapes import Shape, Tensor, known, sample_axes, within_limit
from mlp_eval.weights.tensors import refuse

WHOLE_AXIS = (slice(None), slice(None, None, 1), slice(0, None), slice(0, None, 1))


def rearranged(builder: Builder, layer: Layer, tensor: Tensor, constants: Sequence[Any]) -> list[Tensor]:
    """A Split gives several tensors, and any other layer one."""
    if tensor.shape is None and layer.kind in ("Flatten", "Reshape"):
        return [tensor._replace(shape=_shape_after_unknown(layer))]
    shape = known(layer, tensor.shape)
    with fitting(layer, [shape]):
        moved = _moved(layer, places(shape), constants)
    return [selected(builder, layer, tensor, each) for each in moved]


def concatenated(builder: Builder, layer: Layer, tensors: Sequence[Tensor]) -> Tensor:
    shapes = [known(layer, tensor.shape) for tensor in tensors]
    *starts, width = accumulate(map(math.prod, shapes), initial=0)
    within_limit((width,))
    with fitting(layer, shapes):
        parts = [start + places(shape) for start, shape in zip(starts, shapes, strict=True)]
        moved = np.concatenate(parts, _axis(layer, len(shapes[0])))
    builder.join("concat", layer.title, [tensor.value for tensor in tensors])
    return selected(builder, layer, Tensor(builder.current, (width,)), moved)


def places(shape: Shape) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def selected(builder: Builder, layer: Layer, tensor: Tensor, moved: Array) -> Tensor:
    """The tensor that holds the units in these places."""
    if not moved.size:
        refuse(layer.title, "leaves no values")
    columns, width = moved.ravel(), math.prod(known(layer, tensor.shape))
    if columns.size == width and np.array_equal(columns, np.arange(width)):
        return Tensor(tensor.value, moved.shape)
    builder.join("select", layer.title, [tensor.value], columns=columns)
    return Tensor(builder.current, moved.shape)


@contextmanager
def fitting(layer: Layer, shapes: Sequence[Shape]) -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, TypeError, ZeroDivisionError):
        refuse(layer.title, f"does not fit values of shape {' and '.join(map(str, shapes[:4]))}")


def _shape_after_unknown(layer: Layer) -> Shape | None:
    _expect_order_kept(layer, None)
    target = _target_shape(layer)
    if -1 not in target:
        return within_limit(tuple(target))
    if len(target) > 1:
        refuse(layer.title, "reshapes an input whose shape is not in the file")
    return None


def _expect_order_kept(layer: Layer, shape: Shape | None) -> None:
    keeps_order = shape and shape[0] in (1, math.prod(shape))
    if layer.settings.get("data_format") == "channels_first" and not keeps_order:
        refuse(layer.title, "reorders the channels")


def _target_shape(layer: Layer) -> list[int]:
    if "newshape" not in layer.settings:
        return [-1 if size is None else size for size in layer.settings.get("target_shape", [-1])]
    batch, *target = np.ravel(layer.settings["newshape"]).tolist()
    if batch != -1:
        refuse(layer.title, "reshapes the batch")
    return list(target)


def _axis(layer: Layer, rank: int) -> int:
    (axis,) = sample_axes(layer, rank, layer.settings.get("axis", -1))
    return axis


def _moved(layer: Layer, units: Array, constants: Sequence[Any]) -> list[Array]:
    match layer.kind, constants:
        case ("Flatten" | "Reshape", []):
            _expect_order_kept(layer, units.shape)
            return [units.reshape(_target_shape(layer))]
        case ("Squeeze", []):
            axes = layer.settings.get("axis")
            return [units.squeeze(None if axes is None else tuple(sample_axes(layer, units.ndim, axes)))]
        case ("ExpandDims", []):
            return [np.expand_dims(units, _axis(layer, units.ndim + 1))]
        case ("Split", []):
            return _split(layer, units)
        case ("Take", [indices]):
            axis = _axis(layer, units.ndim)
            within_limit((units.size // units.shape[axis], np.size(indices)))
            return [np.asarray(units.take(indices, axis))]
        case ("GetItem", [key]):
            return [_indexed(layer, units, key if isinstance(key, list) else [key])]
    refuse(layer.title, "is called with arguments that are not understood")


def _split(layer: Layer, units: Array) -> list[Array]:
    axis = _axis(layer, units.ndim)
    cuts: Any = layer.settings.get("indices_or_sections")
    if sizes := layer.settings.get("sizes"):
        rest = units.shape[axis] - sum(size for size in sizes if size != -1)
        cuts = list(accumulate(rest if size == -1 else size for size in sizes))[:-1]
    limits.check(len(cuts) if isinstance(cuts, list) else cuts, limits.TENSORS, "entries")
    parts = np.split(units, cuts, axis)
    within_limit((sum(part.size for part in parts),))
    return parts


def _indexed(layer: Layer, units: Array, key: list[Any]) -> Array:
    if not all(part is None or part is ... or type(part) in (int, slice) for part in key):
        refuse(layer.title, "has an index other than a number or a slice")
    if key[0] in WHOLE_AXIS:
        key = key[1:]
    elif key[0] is not ... or sum(part is not None for part in key[1:]) > units.ndim:
        refuse(layer.title, "takes part of the batch")
    return np.asarray(units[tuple(key)])
