"""scikit-learn's quantile transform and its inverse. `quantiles` has a row for each column."""

import math

import numpy as np

from mlp_eval.arrays import Array

ROUNDING = 1e-12  # more than a logarithm or a power differs by from one program to another
MARGIN = 1e-7  # with normal output, a value this near to an end counts as that end

# The normal quantile function by Wichura (algorithm AS 241): two ratios of polynomials.
CENTRE = (
    (2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987,
     13731.69376550946, 1971.5909503065513, 133.14166789178438, 3.3871328727963665),
    (5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597,
     5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0),
)  # fmt: skip
TAIL = (
    (7.745450142783414e-4, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684,
     3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835),
    (1.0507500716444169e-9, 5.475938084995345e-4, 0.015198666563616457, 0.14810397642748008,
     0.6897673349851, 1.6763848301838038, 2.053191626637759, 1.0),
)  # fmt: skip


def to_ranks(x: Array, quantiles: Array, is_normal: bool) -> Array:
    levels, ranks = np.linspace(0, 1, quantiles.shape[1]), np.empty_like(x)
    for at, known in enumerate(quantiles):
        column = x[..., at]
        # The mean of both directions puts a value that is several quantiles in the middle of them.
        rank = (np.interp(column, known, levels) - np.interp(-column, -known[::-1], -levels[::-1])) / 2
        rank = _with_ends(rank, column, known, levels, is_normal)
        ranks[..., at] = _normal_quantile(rank) if is_normal else rank
    return ranks


def from_ranks(x: Array, quantiles: Array, is_normal: bool) -> Array:
    levels, values = np.linspace(0, 1, quantiles.shape[1]), np.empty_like(x)
    if is_normal:
        x = np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2
    for at, known in enumerate(quantiles):
        rank = x[..., at]
        values[..., at] = _with_ends(np.interp(rank, levels, known), rank, levels, known, is_normal)
    return values


def snapped(x: Array, quantiles: Array) -> Array:
    """A value that only rounding keeps from a quantile becomes that quantile."""
    result = np.empty_like(x)
    for at, known in enumerate(quantiles):
        column = x[..., at]
        above = np.minimum(np.searchsorted(known, column), len(known) - 1)
        higher, lower = known[above], known[np.maximum(above - 1, 0)]
        nearest = np.where(higher - column <= column - lower, higher, lower)
        result[..., at] = np.where(np.isclose(column, nearest, ROUNDING, ROUNDING), nearest, column)
    return result


def _with_ends(result: Array, x: Array, given: Array, made: Array, is_normal: bool) -> Array:
    """The ends of what is given become the ends of what is made, the lower one last."""
    result[x + MARGIN > given[-1] if is_normal else x == given[-1]] = made[-1]
    result[x - MARGIN < given[0] if is_normal else x == given[0]] = made[0]
    result[np.isnan(x)] = np.nan
    return result


def _normal_quantile(rank: Array) -> Array:
    least = MARGIN - np.spacing(1)
    rank = np.clip(rank, least, 1 - least)
    outer = np.minimum(rank, 1 - rank)
    size = (0.5 - outer) * _ratio(CENTRE, 0.180625 - (0.5 - outer) ** 2)
    is_in_tail = outer < 0.075
    size[is_in_tail] = _ratio(TAIL, np.sqrt(-np.log(outer[is_in_tail])) - 1.6)
    signed: Array = np.copysign(size, rank - 0.5)
    return signed


def _ratio(polynomials: tuple[tuple[float, ...], ...], x: Array) -> Array:
    ratio: Array = np.polyval(polynomials[0], x) / np.polyval(polynomials[1], x)
    return ratio
