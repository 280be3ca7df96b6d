"""The one table of what a step can do, for layers and preprocessing alike.

Every operation works along the last axis, so it never mixes rows.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.limits import FEATURES
from mlp_eval.graph import transforms
from mlp_eval.graph.activations import FUNCTIONS, erf


def _dense(x: Array, weights: Array, bias: Array) -> Array:
    # A conversion keeps the layout, since BLAS takes a table that is stored by column as it is.
    x = np.ascontiguousarray(x) if x.dtype == weights.dtype else x.astype(weights.dtype)
    product: Array = np.matmul(x, weights)
    product += bias
    return product


def _scale(x: Array, shift: Array, divisor: Array) -> Array:
    # In float64, so that a column near 1.7e9 keeps its digits.
    scaled: Array = np.subtract(x, shift, dtype=np.float64)
    scaled /= divisor
    return scaled


def _affine(x: Array, factor: Array, offset: Array) -> Array:
    x *= np.asarray(factor, x.dtype)
    x += np.asarray(offset, x.dtype)
    return x


def _add(x: Array, other: Array) -> Array:
    return np.add(x, other, out=x if x.shape[-1] >= other.shape[-1] else None)


def _prelu(x: Array, slopes: Array) -> Array:
    negative = np.minimum(x, 0)
    negative *= np.asarray(slopes, x.dtype)
    np.maximum(x, 0, out=x)
    x += negative
    return x


def _mean(x: Array) -> Array:
    mean: Array = x.mean(axis=-1, keepdims=True)
    return mean


def _rms_norm(x: Array, eps: float) -> Array:
    x /= np.sqrt(_mean(x * x) + float(eps))
    return x


def _layer_norm(x: Array, eps: float) -> Array:
    x -= _mean(x)
    return _rms_norm(x, eps)


def _clip(x: Array, low: Array, high: Array) -> Array:
    return np.clip(x, np.asarray(low, x.dtype), np.asarray(high, x.dtype), out=x)


def _select(x: Array, columns: Array) -> Array:
    return x.take(columns, axis=-1).astype(np.float64, copy=False)


def _log_softmax(x: Array) -> Array:
    x -= x.max(axis=-1, keepdims=True)
    x -= np.log(np.exp(x).sum(axis=-1, keepdims=True))
    return x


def _expect(is_sound: Any, fault: str) -> None:
    if not is_sound:
        raise ValueError(fault)


def _same_width(*widths: int, **parameters: Any) -> int:
    """The inputs are equally wide, and each parameter has one value, or one for each unit."""
    for size in *widths, *(np.size(value) for value in parameters.values() if np.size(value) != 1):
        _expect(size == widths[0], f"has {size} values")
    _expect(all(np.ndim(value) <= 1 for value in parameters.values()), "has a matrix in place of a list")
    return widths[0]


def _pair_width(first: int, second: int) -> int:
    """A single unit goes with each unit of the other value."""
    _expect(first == second or 1 in (first, second), f"has {second} values")
    return max(first, second)


def _norm_width(width: int, eps: float) -> int:
    _expect(not np.ndim(eps) and 0 <= eps < np.inf, "has an epsilon that is negative or no number")
    return width


def _finite_width(width: int, **parameters: Any) -> int:
    _expect(all(np.isfinite(value).all() for value in parameters.values()), "holds NaN or infinity")
    return _same_width(width, **parameters)


def _scale_width(width: int, shift: Array, divisor: Array) -> int:
    _expect(np.all(divisor), "divides by zero")
    return _finite_width(width, shift=shift, divisor=divisor)


def _activation_width(width: int, **parameters: Any) -> int:
    _expect(not np.ndim(parameters.get("alpha", 0)), "has more than one alpha")
    return _finite_width(width, **parameters)


def _dense_width(width: int, weights: Array, bias: Array) -> int:
    _expect(np.ndim(weights) == 2 and weights.size, "has no matrix")
    inputs, outputs = weights.shape
    _expect(inputs == width and np.shape(bias) == (outputs,), f"takes {inputs} inputs")
    return int(outputs)


def _project_width(width: int, matrix: Array, offset: Array) -> int:
    _expect(np.isfinite(matrix).all() and np.isfinite(offset).all(), "holds NaN or infinity")
    return _dense_width(width, matrix, offset)


def _select_width(width: int, columns: Array) -> int:
    _expect(np.ndim(columns) == 1 and len(columns), "has no list of columns")
    _expect(np.min(columns) >= 0, f"takes column {np.min(columns)}")
    _expect(np.max(columns) < width, f"takes column {np.max(columns)}")
    return len(columns)


def _products_width(width: int, factors: Array) -> int:
    _expect(np.ndim(factors) == 2 and factors.size, "has no matrix of factors")
    _expect(-1 <= factors.min() <= factors.max() < width, f"takes columns {factors.min()} to {factors.max()}")
    return len(factors)


def _recode_width(width: int, keys: Array, values: Array, other: Any, is_strict: Any) -> int:
    _expect(np.ndim(keys) == 1 and len(keys) and keys.shape == np.shape(values), "has no value for each key")
    _expect(np.array_equal(keys, np.unique(keys), equal_nan=True), "has keys that repeat or are out of order")
    _expect(not np.ndim(other) and _is_one_of(is_strict, 0, 1), "has no one rule for other values")
    return width


def _one_hot_width(width: int, count: Any) -> int:
    _expect(width == 1 and not np.ndim(count) and 1 <= count <= FEATURES, f"makes {count} columns of one")
    return int(count)


def _lookup_width(width: int, table: Array) -> int:
    _expect(width == 1 and np.ndim(table) == 2 and table.size, "has no matrix with a row for each code")
    return int(table.shape[1])


def _normalize_width(width: int, order: Any) -> int:
    _expect(_is_one_of(order, 1, 2, np.inf), "has an order other than 1, 2 or infinity")
    return width


def _unit_length_width(width: int, height: Any, allows_float32: Any) -> int:
    _expect(not np.ndim(height) and height >= 1 and width % height == 0, f"takes columns of {height} values")
    _expect(_is_one_of(allows_float32, 0, 1), "has no one precision")
    return width


def _range_width(width: int, low: Array, high: Array) -> int:
    _same_width(width, low=low, high=high)
    _expect(np.all(low <= high), "has bounds that are NaN or in the wrong order")
    return width


def _quantile_width(width: int, quantiles: Array, is_normal: Any = False) -> int:
    _expect(np.ndim(quantiles) == 2 and quantiles.size, "has no matrix of quantiles")
    _expect(len(quantiles) == width, f"has {len(quantiles)} lists of quantiles")
    _expect(np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all(), "has quantiles out of order")
    _expect(_is_one_of(is_normal, 0, 1), "is neither normal nor uniform")
    return width


def _is_one_of(value: Any, *choices: float) -> bool:
    return not np.ndim(value) and value in choices


class Operation(NamedTuple):
    """Both functions take a step's parameters as keywords."""

    run: Callable[..., Array]  # from the inputs' values to the output's
    width: Callable[..., int] = _same_width  # likewise for widths; a ValueError says what does not fit
    overwrites_input: bool = False
    is_scaler: bool = False  # it was fitted to bring raw columns to a network's range
    is_by_column: bool = True  # each output depends on the input in its place, and on no other
    whole: tuple[str, ...] = ()  # the parameters that are whole numbers
    inputs: int | None = 1  # how many values it reads; None for any number
    takes_float64: bool = False  # whatever the precision of the layers
    takes_any_type: bool = False  # it converts the data itself; any other is given them in float64


_layer = partial(Operation, overwrites_input=True)
_pair = partial(Operation, width=_pair_width, inputs=2)
_by_column = partial(Operation, takes_float64=True)
_mixing = partial(_by_column, is_by_column=False)


def _numpy(name: str) -> Operation:
    return _by_column(lambda x: transforms.finite(getattr(np, name), x))


def _power(function: Callable[[Array, Array], Array], is_scaler: bool = False) -> Operation:
    return _by_column(
        lambda x, lambdas: transforms.finite(function, x, lambdas), _finite_width, is_scaler=is_scaler
    )


NUMPY_FUNCTIONS = (
    *("log", "log1p", "log2", "log10", "exp", "expm1", "exp2", "sqrt", "square", "cbrt", "reciprocal"),
    *("abs", "negative", "sign", "floor", "ceil", "rint", "sin", "cos", "tan", "arctan", "sinh", "arcsinh"),
)
OPERATIONS = {
    "dense": Operation(_dense, _dense_width, is_by_column=False, takes_any_type=True),
    "scale": Operation(_scale, _scale_width, is_scaler=True, takes_any_type=True),
    "affine": _layer(_affine, _finite_width),
    "add": _pair(_add, overwrites_input=True),
    "subtract": _pair(lambda x, other: x - other),
    "multiply": _pair(lambda x, other: x * other),
    "divide": _pair(lambda x, other: x / other),
    "maximum": _pair(lambda x, other: np.maximum(x, other)),
    "minimum": _pair(lambda x, other: np.minimum(x, other)),
    "mean": Operation(_mean, lambda width: 1, is_by_column=False),
    "layer-norm": _layer(_layer_norm, _norm_width, is_by_column=False),
    "rms-norm": _layer(_rms_norm, _norm_width, is_by_column=False),
    "prelu": _layer(_prelu, _finite_width),
    "erf": _layer(erf),
    "power": _by_column(lambda x, exponent: transforms.finite(np.power, x, exponent), _finite_width),
    "select": Operation(_select, _select_width, is_by_column=False, whole=("columns",), takes_any_type=True),
    "concat": Operation(
        lambda *x: np.concatenate(x, axis=-1), lambda *each: sum(each), is_by_column=False, inputs=None
    ),
    "softmax": _layer(lambda x: np.exp(_log_softmax(x), out=x), is_by_column=False),
    "log-softmax": _layer(_log_softmax, is_by_column=False),
    **{name: _layer(function, _activation_width) for name, function in FUNCTIONS.items()},
    "fill": _by_column(transforms.fill),
    "mark-gaps": _by_column(lambda x, marker: np.where(x == marker, np.nan, x)),
    "is-gap": _by_column(lambda x: np.isnan(x).astype(float)),
    "recode": _by_column(transforms.recode, _recode_width, whole=("is_strict",)),
    "one-hot": _mixing(transforms.one_hot, _one_hot_width, whole=("count",)),
    "lookup": _mixing(transforms.lookup, _lookup_width),
    # Unlike "affine", it is never folded into a layer.
    "stretch": _by_column(lambda x, factor, offset: x * factor + offset, _finite_width, is_scaler=True),
    "clip": _layer(_clip, _range_width),
    "mark-below": _by_column(lambda x, low: np.where(x < low, np.nan, x)),
    "project": _mixing(transforms.project, _project_width),
    "normalize": _mixing(transforms.normalize, _normalize_width, is_scaler=True),
    "unit-length": _mixing(
        transforms.unit_length,
        _unit_length_width,
        is_scaler=True,
        whole=("height", "allows_float32"),
        takes_float64=False,
        takes_any_type=True,
    ),
    "products": _mixing(transforms.products, _products_width, whole=("factors",)),
    "box-cox": _power(transforms.box_cox, is_scaler=True),
    "yeo-johnson": _power(transforms.yeo_johnson, is_scaler=True),
    "inverse-box-cox": _power(transforms.inverse_box_cox),
    "inverse-yeo-johnson": _power(transforms.inverse_yeo_johnson),
    "snap": _by_column(transforms.snap, _quantile_width),
    "quantile": _by_column(transforms.quantile, _quantile_width, is_scaler=True, whole=("is_normal",)),
    "inverse-quantile": _by_column(transforms.inverse_quantile, _quantile_width, whole=("is_normal",)),
    **{name: _numpy(name) for name in NUMPY_FUNCTIONS},
}
