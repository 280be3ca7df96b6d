"""Operations that only move cells about. They serve constants, and the marks of rows, alike.

Each takes its inputs in order, and the settings that it understands as keywords.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array


def _strided_slice(
    x: Array,
    begin: Array,
    end: Array,
    strides: Array,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    index: list[Any] = []
    for axis, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << axis
        if ellipsis_mask & bit:
            index.append(...)
        elif new_axis_mask & bit:
            index.append(None)
        elif shrink_axis_mask & bit:
            index.append(0 if begin_mask & bit else int(start))
        else:
            index.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step))
    return np.asarray(x[tuple(index)])


def _slice(x: Array, begin: Array, sizes: Array) -> Array:
    pairs = zip(begin, sizes, strict=True)
    return x[tuple(slice(start, None if size == -1 else start + size) for start, size in pairs)]


def _split_unevenly(x: Array, sizes: Array, axis: Array, *, num_split: int) -> list[Array]:
    rest = x.shape[axis.item()] - sizes[sizes != -1].sum()
    return np.split(x, np.cumsum(np.where(sizes == -1, rest, sizes))[:-1], axis.item())


def _squeeze(x: Array, *, squeeze_dims: Sequence[int] = ()) -> Array:
    return x.squeeze(tuple(squeeze_dims) or None)


# The first input is the one that is moved. A list is a result for each output.
MOVES: dict[str, Callable[..., Array | list[Array]]] = {
    "Identity": lambda x: x,
    "Reshape": lambda x, shape: x.reshape(np.ravel(shape)),
    "Squeeze": _squeeze,
    "ExpandDims": lambda x, axis: np.expand_dims(x, axis.item()),
    "Transpose": lambda x, order: x.transpose(order),
    "BroadcastTo": lambda x, shape: np.broadcast_to(x, shape.tolist()),
    "StridedSlice": _strided_slice,
    "Slice": _slice,
    "GatherV2": lambda x, places, stated=None, *, axis=0: np.take(
        x, places, axis if stated is None else stated.item()
    ),
    "Split": lambda x, axis, *, num_split: np.split(x, num_split, axis.item()),
    "SplitV": _split_unevenly,
    "Unpack": lambda x, *, axis=0: list(np.moveaxis(x, axis, 0)),
}
# These move all their inputs into one tensor.
JOINS: dict[str, Callable[..., Array]] = {
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Pack": lambda *parts, axis=0: np.stack(parts, axis),
}
