"""How wide each kind of step's output is, given its inputs' widths. A ValueError says what does not fit."""

from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.limits import FEATURES


def _expect(is_sound: Any, fault: str) -> None:
    if not is_sound:
        raise ValueError(fault)


def same(*widths: int, **parameters: Any) -> int:
    """The inputs are equally wide, and each parameter has one value, or one for each unit."""
    for size in *widths, *(np.size(value) for value in parameters.values() if np.size(value) != 1):
        _expect(size == widths[0], f"has {size} values")
    _expect(all(np.ndim(value) <= 1 for value in parameters.values()), "has a matrix in place of a list")
    return widths[0]


def pair(first: int, second: int) -> int:
    """A single unit goes with each unit of the other value."""
    _expect(first == second or 1 in (first, second), f"has {second} values")
    return max(first, second)


def norm(width: int, eps: float) -> int:
    _expect(not np.ndim(eps) and 0 <= eps < np.inf, "has an epsilon that is negative or no number")
    return width


def finite(width: int, **parameters: Any) -> int:
    _expect(all(np.isfinite(value).all() for value in parameters.values()), "holds NaN or infinity")
    return same(width, **parameters)


def scale(width: int, shift: Array, divisor: Array) -> int:
    _expect(np.all(divisor), "divides by zero")
    return finite(width, shift=shift, divisor=divisor)


def activation(width: int, **parameters: Any) -> int:
    _expect(not np.ndim(parameters.get("alpha", 0)), "has more than one alpha")
    return finite(width, **parameters)


def dense(width: int, weights: Array, bias: Array) -> int:
    _expect(np.ndim(weights) == 2 and weights.size, "has no matrix")
    inputs, outputs = weights.shape
    _expect(inputs == width and np.shape(bias) == (outputs,), f"takes {inputs} inputs")
    return int(outputs)


def project(width: int, matrix: Array, offset: Array) -> int:
    _expect(np.isfinite(matrix).all() and np.isfinite(offset).all(), "holds NaN or infinity")
    return dense(width, matrix, offset)


def select(width: int, columns: Array) -> int:
    _expect(np.ndim(columns) == 1 and len(columns), "has no list of columns")
    _expect(np.min(columns) >= 0, f"takes column {np.min(columns)}")
    _expect(np.max(columns) < width, f"takes column {np.max(columns)}")
    return len(columns)


def products(width: int, factors: Array) -> int:
    _expect(np.ndim(factors) == 2 and factors.size, "has no matrix of factors")
    _expect(-1 <= factors.min() <= factors.max() < width, f"takes columns {factors.min()} to {factors.max()}")
    return len(factors)


def recode(width: int, keys: Array, values: Array, other: Any, is_strict: Any) -> int:
    _expect(np.ndim(keys) == 1 and len(keys) and keys.shape == np.shape(values), "has no value for each key")
    _expect(np.array_equal(keys, np.unique(keys), equal_nan=True), "has keys that repeat or are out of order")
    _expect(not np.ndim(other) and _is_one_of(is_strict, 0, 1), "has no one rule for other values")
    return width


def one_hot(width: int, count: Any) -> int:
    _expect(width == 1 and not np.ndim(count) and 1 <= count <= FEATURES, f"makes {count} columns of one")
    return int(count)


def lookup(width: int, table: Array) -> int:
    _expect(width == 1 and np.ndim(table) == 2 and table.size, "has no matrix with a row for each code")
    return int(table.shape[1])


def normalize(width: int, order: Any) -> int:
    _expect(_is_one_of(order, 1, 2, np.inf), "has an order other than 1, 2 or infinity")
    return width


def unit_length(width: int, height: Any, allows_float32: Any) -> int:
    _expect(not np.ndim(height) and height >= 1 and width % height == 0, f"takes columns of {height} values")
    _expect(_is_one_of(allows_float32, 0, 1), "has no one precision")
    return width


def bounded(width: int, low: Array, high: Array) -> int:
    same(width, low=low, high=high)
    _expect(np.all(low <= high), "has bounds that are NaN or in the wrong order")
    return width


def quantile(width: int, quantiles: Array, is_normal: Any = False) -> int:
    _expect(np.ndim(quantiles) == 2 and quantiles.size, "has no matrix of quantiles")
    _expect(len(quantiles) == width, f"has {len(quantiles)} lists of quantiles")
    _expect(np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all(), "has quantiles out of order")
    _expect(_is_one_of(is_normal, 0, 1), "is neither normal nor uniform")
    return width


def _is_one_of(value: Any, *choices: float) -> bool:
    return not np.ndim(value) and value in choices
