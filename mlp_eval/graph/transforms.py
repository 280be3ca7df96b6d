"""What preprocessing does to columns. Each function takes float64, in which NaN stands for a gap."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlp_eval.arrays import Array, Rows

EPSILON = 2.0**-52


class Unfit(Exception):
    """A value that a step cannot take. `row` counts the rows that the step was given."""

    step = ""  # its name

    def __init__(self, is_unfit: Array, values: Array, cause: str) -> None:
        self.row = int(is_unfit.any(axis=-1).argmax())
        super().__init__(f"{values[is_unfit][0]:g} {cause}")

    def among(self, rows: Rows) -> str:
        """The message, given the numbers of the rows."""
        return f"row {rows[self.row]} (counting from 0), in the model's {self.step}: {self}."


def fill(x: Array, values: Array) -> Array:
    """A column whose value is NaN keeps its gaps."""
    return np.where(np.isnan(x), values, x)


def recode(x: Array, keys: Array, values: Array, other: Any, is_strict: Any) -> Array:
    """Each key becomes its value, and anything else `other`. The keys rise, and the last may be NaN."""
    places = np.minimum(np.searchsorted(keys, x), len(keys) - 1)
    is_known = (keys[places] == x) | (np.isnan(x) & np.isnan(keys[-1]))
    if is_strict and not is_known.all():
        raise Unfit(~is_known, x, "is none of its categories")
    return np.where(is_known, values[places], other)


def one_hot(x: Array, count: Any) -> Array:
    """A code outside 0 to count - 1 gives all zeros."""
    hot: Array = (x == np.arange(count)).astype(float)
    return hot


def lookup(x: Array, table: Array) -> Array:
    """As `one_hot(x) @ table`."""
    is_code = (x >= 0) & (x < len(table)) & (x % 1 == 0)
    rows: Array = table[np.where(is_code, x, 0).astype(int)[..., 0]] * is_code
    return rows


def project(x: Array, matrix: Array, offset: Array) -> Array:
    """A dense layer that stays in float64, and is no layer of the network."""
    projected: Array = x @ matrix
    projected += offset
    return projected


def normalize(x: Array, order: Any) -> Array:
    """Each row to length 1. As in scikit-learn, a row of next to no length is left as it is."""
    lengths = np.linalg.norm(x, float(order), axis=-1, keepdims=True)
    normalized: Array = x / np.where(lengths < 10 * EPSILON, 1, lengths)
    return normalized


def unit_length(x: Array, height: Any, allows_float32: Any) -> Array:
    """Takes each row as a matrix of this height, and brings that matrix's columns to length 1.

    As in `keras.utils.normalize`, only a length of exactly 0 is left as it is. The values may be of any type.
    """
    is_narrow = allows_float32 and x.itemsize == 1  # whose squares can neither overflow nor vanish
    matrices = x.astype(np.float32 if is_narrow else float, order="C").reshape(
        -1, height, x.shape[-1] // height
    )
    lengths = np.sqrt(np.einsum("nij,nij->nj", matrices, matrices))
    lengths[lengths == 0] = 1
    lengths[np.isinf(lengths)] = np.nan  # so that an overflow shows, and gives no row of zeros
    matrices /= lengths[:, None]
    return matrices.reshape(x.shape)


def products(x: Array, factors: Array) -> Array:
    """Each row of `factors` lists the columns whose product is one output. There, -1 stands for 1."""
    padded = np.concatenate([x, np.ones_like(x[..., :1])], axis=-1)
    result = padded.take(factors[:, 0], axis=-1)
    for columns in factors.T[1:]:
        result *= padded.take(columns, axis=-1)
    return result


def finite(function: Callable[..., Array], x: Array, *parameters: Any) -> Array:
    """The function's results, if it has one for each value that is not a gap."""
    with np.errstate(all="ignore"):
        result = function(x, *parameters)
    if not np.isfinite(result).all() and (is_unfit := ~np.isfinite(result) & ~np.isnan(x)).any():
        raise Unfit(is_unfit, x, "has no finite result")
    return result


def _power(logarithm: Array, lambdas: Array) -> Array:
    """(x ** lambda - 1) / lambda, from the logarithm of x, which is also its limit at lambda = 0."""
    return np.where(abs(lambdas) < EPSILON, logarithm, np.expm1(lambdas * logarithm) / lambdas)


def _logarithm(power: Array, lambdas: Array) -> Array:
    return np.where(abs(lambdas) < EPSILON, power, np.log1p(lambdas * power) / lambdas)


def box_cox(x: Array, lambdas: Array) -> Array:
    return _power(np.log(np.where(x > 0, x, np.nan)), lambdas)


def inverse_box_cox(x: Array, lambdas: Array) -> Array:
    result: Array = np.exp(_logarithm(x, lambdas))
    return result


def yeo_johnson(x: Array, lambdas: Array) -> Array:
    result: Array = np.copysign(_power(np.log1p(abs(x)), np.where(x < 0, 2 - lambdas, lambdas)), x)
    return result


def inverse_yeo_johnson(x: Array, lambdas: Array) -> Array:
    result: Array = np.copysign(np.expm1(_logarithm(abs(x), np.where(x < 0, 2 - lambdas, lambdas))), x)
    return result


def snap(x: Array, quantiles: Array) -> Array:
    from mlp_eval.graph.quantiles import snapped

    return snapped(x, quantiles)


def quantile(x: Array, quantiles: Array, is_normal: Any) -> Array:
    from mlp_eval.graph.quantiles import to_ranks

    return to_ranks(x, quantiles, bool(is_normal))


def inverse_quantile(x: Array, quantiles: Array, is_normal: Any) -> Array:
    from mlp_eval.graph.quantiles import from_ranks

    return from_ranks(x, quantiles, bool(is_normal))
