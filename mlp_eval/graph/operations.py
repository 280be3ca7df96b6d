"""The one table of what a step can do, for layers and preprocessing alike.

Every operation works along the last axis, so it never mixes rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph import transforms
from mlp_eval.graph.activations import FUNCTIONS


def _dense(x: Array, weights: Array, bias: Array) -> Array:
    product: Array = np.matmul(np.ascontiguousarray(x, weights.dtype), weights)
    product += bias
    return product


def _scale(x: Array, shift: Array, divisor: Array) -> Array:
    # In float64, so that a column near 1.7e9 keeps its digits.
    scaled: Array = np.subtract(x, shift, dtype=np.float64)
    scaled /= divisor
    return scaled


def _affine(x: Array, factor: Array, offset: Array) -> Array:
    x *= factor
    x += offset
    return x


def _log_softmax(x: Array) -> Array:
    x -= x.max(axis=-1, keepdims=True)
    x -= np.log(np.exp(x).sum(axis=-1, keepdims=True))
    return x


def _same_width(*widths: int, **parameters: Any) -> int:
    """The inputs are equally wide, and each parameter has one value, or one for each unit."""
    for size in *widths, *(np.size(value) for value in parameters.values() if np.size(value) != 1):
        if size != widths[0]:
            raise ValueError(f"has {size} values")
    return widths[0]


def _dense_width(width: int, weights: Array, bias: Array) -> int:
    inputs, outputs = weights.shape
    if inputs != width or bias.shape != (outputs,):
        raise ValueError(f"takes {inputs} inputs")
    return int(outputs)


def _select_width(width: int, columns: Array) -> int:
    if not 0 <= min(columns) <= max(columns) < width:
        raise ValueError(f"takes column {max(columns)}")
    return len(columns)


def _recode_width(width: int, keys: Array, values: Array, other: Any, is_strict: Any) -> int:
    if keys.shape != values.shape or not np.array_equal(keys, np.unique(keys), equal_nan=True):
        raise ValueError("has keys that repeat, are out of order, or lack values")
    return width


def _one_hot_width(width: int, count: Any) -> int:
    if width != 1 or count < 1:
        raise ValueError(f"makes {count} columns of one")
    return int(count)


class Operation(NamedTuple):
    """Both functions take a step's parameters as keywords."""

    run: Callable[..., Array]  # from the inputs' values to the output's
    width: Callable[..., int] = _same_width  # likewise for widths; a ValueError says what does not fit
    overwrites_input: bool = False
    is_scaler: bool = False  # it was fitted to bring raw columns to a network's range
    is_by_column: bool = True  # each output depends on the input in its place, and on no other


OPERATIONS = {
    "dense": Operation(_dense, _dense_width, is_by_column=False),
    "scale": Operation(_scale, is_scaler=True),
    "affine": Operation(_affine, overwrites_input=True),
    "add": Operation(lambda x, other: np.add(x, other, out=x), overwrites_input=True),
    "select": Operation(lambda x, columns: x[..., columns], _select_width, is_by_column=False),
    "concat": Operation(lambda *x: np.concatenate(x, axis=-1), lambda *each: sum(each), is_by_column=False),
    "softmax": Operation(lambda x: np.exp(_log_softmax(x), out=x), overwrites_input=True, is_by_column=False),
    "log-softmax": Operation(_log_softmax, overwrites_input=True, is_by_column=False),
    **{name: Operation(function, overwrites_input=True) for name, function in FUNCTIONS.items()},
    "fill": Operation(transforms.fill),
    "mark-gaps": Operation(lambda x, marker: np.where(x == marker, np.nan, x)),
    "is-gap": Operation(lambda x: np.isnan(x).astype(float)),
    "recode": Operation(transforms.recode, _recode_width),
    "one-hot": Operation(transforms.one_hot, _one_hot_width, is_by_column=False),
}
