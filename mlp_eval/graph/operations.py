"""The one table of what a step can do, for layers and preprocessing alike.

Every operation works along the last axis, so it never mixes rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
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


class Operation(NamedTuple):
    """Both functions take a step's parameters as keywords."""

    run: Callable[..., Array]  # from the inputs' values to the output's
    width: Callable[..., int] = _same_width  # likewise for widths; a ValueError says what does not fit
    overwrites_input: bool = False


OPERATIONS = {
    "dense": Operation(_dense, _dense_width),
    "scale": Operation(_scale),
    "affine": Operation(_affine, overwrites_input=True),
    "add": Operation(lambda x, other: np.add(x, other, out=x), overwrites_input=True),
    "select": Operation(lambda x, columns: x[..., columns], lambda _, columns: len(columns)),
    "softmax": Operation(lambda x: np.exp(_log_softmax(x), out=x), overwrites_input=True),
    "log-softmax": Operation(_log_softmax, overwrites_input=True),
    **{name: Operation(function, overwrites_input=True) for name, function in FUNCTIONS.items()},
}
