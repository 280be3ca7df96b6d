"""The one table of what a step can do, for layers and preprocessing alike.

Every operation works along the last axis, so it never mixes rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph import transforms, widths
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
    # On short rows, einsum takes half the time of `mean`.
    mean: Array = np.einsum("...i->...", x)[..., None] / x.shape[-1]
    return mean


def _rms_norm(x: Array, eps: float) -> Array:
    squares = np.einsum("...i,...i->...", x, x)[..., None]
    x *= 1 / np.sqrt(squares / x.shape[-1] + float(eps))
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


class Operation(NamedTuple):
    """Both functions take a step's parameters as keywords."""

    run: Callable[..., Array]  # from the inputs' values to the output's
    width: Callable[..., int] = widths.same  # likewise for widths; a ValueError says what does not fit
    overwrites_input: bool = False
    is_scaler: bool = False  # it was fitted to bring raw columns to a network's range
    is_by_column: bool = True  # each output depends on the input in its place, and on no other
    whole: tuple[str, ...] = ()  # the parameters that are whole numbers
    inputs: int | None = 1  # how many values it reads; None for any number
    takes_float64: bool = False  # whatever the precision of the layers
    takes_any_type: bool = False  # it converts the data itself; any other is given them in float64


_layer = partial(Operation, overwrites_input=True)
_pair = partial(Operation, width=widths.pair, inputs=2)
_by_column = partial(Operation, takes_float64=True)
_mixing = partial(_by_column, is_by_column=False)


def _numpy(name: str) -> Operation:
    return _by_column(lambda x: transforms.finite(getattr(np, name), x))


def _power(function: Callable[[Array, Array], Array], is_scaler: bool = False) -> Operation:
    return _by_column(
        lambda x, lambdas: transforms.finite(function, x, lambdas), widths.finite, is_scaler=is_scaler
    )


NUMPY_FUNCTIONS = (
    *("log", "log1p", "log2", "log10", "exp", "expm1", "exp2", "sqrt", "square", "cbrt", "reciprocal"),
    *("abs", "negative", "sign", "floor", "ceil", "rint", "sin", "cos", "tan", "arctan", "sinh", "arcsinh"),
)
OPERATIONS = {
    "dense": Operation(_dense, widths.dense, is_by_column=False, takes_any_type=True),
    "scale": Operation(_scale, widths.scale, is_scaler=True, takes_any_type=True),
    "affine": _layer(_affine, widths.finite),
    "add": _pair(_add, overwrites_input=True),
    "subtract": _pair(lambda x, other: x - other),
    "multiply": _pair(lambda x, other: x * other),
    "divide": _pair(lambda x, other: x / other),
    "maximum": _pair(lambda x, other: np.maximum(x, other)),
    "minimum": _pair(lambda x, other: np.minimum(x, other)),
    "mean": Operation(_mean, lambda width: 1, is_by_column=False),
    "row-maximum": Operation(lambda x: x.max(axis=-1, keepdims=True), lambda width: 1, is_by_column=False),
    "layer-norm": _layer(_layer_norm, widths.norm, is_by_column=False),
    "rms-norm": _layer(_rms_norm, widths.norm, is_by_column=False),
    "prelu": _layer(_prelu, widths.finite),
    "erf": _layer(erf),
    "power": _by_column(lambda x, exponent: transforms.finite(np.power, x, exponent), widths.finite),
    "select": Operation(_select, widths.select, is_by_column=False, whole=("columns",), takes_any_type=True),
    "concat": Operation(
        lambda *x: np.concatenate(x, axis=-1), lambda *each: sum(each), is_by_column=False, inputs=None
    ),
    "softmax": _layer(lambda x: np.exp(_log_softmax(x), out=x), is_by_column=False),
    "log-softmax": _layer(_log_softmax, is_by_column=False),
    **{name: _layer(function, widths.activation) for name, function in FUNCTIONS.items()},
    "fill": _by_column(transforms.fill),
    "mark-gaps": _by_column(lambda x, marker: np.where(x == marker, np.nan, x)),
    "is-gap": _by_column(lambda x: np.isnan(x).astype(float)),
    "recode": _by_column(transforms.recode, widths.recode, whole=("is_strict",)),
    "one-hot": _mixing(transforms.one_hot, widths.one_hot, whole=("count",)),
    "lookup": _mixing(transforms.lookup, widths.lookup),
    # Unlike "affine", it is never folded into a layer.
    "stretch": _by_column(lambda x, factor, offset: x * factor + offset, widths.finite, is_scaler=True),
    "clip": _layer(_clip, widths.bounded),
    "mark-below": _by_column(lambda x, low: np.where(x < low, np.nan, x)),
    "project": _mixing(transforms.project, widths.project),
    "normalize": _mixing(transforms.normalize, widths.normalize, is_scaler=True),
    "unit-length": _mixing(
        transforms.unit_length,
        widths.unit_length,
        is_scaler=True,
        whole=("height", "allows_float32"),
        takes_float64=False,
        takes_any_type=True,
    ),
    "products": _mixing(transforms.products, widths.products, whole=("factors",)),
    "box-cox": _power(transforms.box_cox, is_scaler=True),
    "yeo-johnson": _power(transforms.yeo_johnson, is_scaler=True),
    "inverse-box-cox": _power(transforms.inverse_box_cox),
    "inverse-yeo-johnson": _power(transforms.inverse_yeo_johnson),
    "snap": _by_column(transforms.snap, widths.quantile),
    "quantile": _by_column(transforms.quantile, widths.quantile, is_scaler=True, whole=("is_normal",)),
    "inverse-quantile": _by_column(transforms.inverse_quantile, widths.quantile, whole=("is_normal",)),
    **{name: _numpy(name) for name in NUMPY_FUNCTIONS},
}
