"""PyTorch's operations on whole rows: dense layers, norms, softmax and statistics.

The parameters have PyTorch's names.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.weights.builder import Affine, batch_norm
from mlp_eval.weights.pytorch.pointwise import by_channel, clamp, combined, extreme, scaled
from mlp_eval.weights.pytorch.slices import chunk
from mlp_eval.weights.pytorch.tracing import (
    MIXES_ROWS,
    Axes,
    Traced,
    constant,
    known,
    listed,
    number,
    optional,
)
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed, Unknown
from mlp_eval.weights.pytorch.views import expect_float, is_open

USUAL_NORMALIZE_EPS = 1e-12  # it matters only to a row of zeros, which stays one


def _linear(x: Traced, weight: Any, bias: Any = None) -> Traced:
    return _dense(x, constant(weight).T, bias)


def _dense(x: Any, other: Any, bias: Any = None) -> Traced:
    """`x @ other + bias`."""
    if not isinstance(known(x), Traced):
        raise Unfollowed(MIXES_ROWS)
    weights = constant(other)
    matrix = weights[:, None] if weights.ndim == 1 else weights
    if matrix.ndim == 2 and (x.row[-1:] != matrix.shape[:1] or x.width != len(matrix)):
        raise Misfit(f"takes rows of {len(matrix)} values, but is given a tensor of shape {x.shape}")
    is_vector = bias is None or (not isinstance(bias, Traced) and constant(bias).shape == matrix.shape[1:])
    x.at().add_dense(x.trace.name, matrix, optional(bias) if is_vector else None)
    product = x.trace.result((*x.row[:-1], *weights.shape[1:]), Axes.SURE)
    return product if is_vector else combined("add", product, bias)


def _addmm(x: Any, mat1: Any, mat2: Any, beta: Any = 1, alpha: Any = 1) -> Traced:
    if (number(beta), number(alpha)) == (1, 1):
        return _dense(mat1, mat2, x)
    added = scaled(x, number(beta)) if isinstance(x, Traced) else constant(x) * number(beta)
    return combined("add", scaled(_dense(mat1, mat2), number(alpha)), added)


def _along(x: Traced, dim: Any) -> Traced:
    """The tensor, if these axes span its rows."""
    if dim is None or not listed(dim):
        raise Unfollowed(MIXES_ROWS)
    if math.prod(x.row[axis] for axis in set(map(x.row_axis, listed(dim)))) != x.width:
        raise Misfit(f"works on a part of each row of a tensor of shape {x.shape}")
    return x.viewed(x.row, x.axes_once_used)


def _softmax(operation: str, x: Traced, dim: Any = None, _stacklevel: Any = 3, dtype: Any = None) -> Traced:
    expect_float(dtype)
    if not isinstance(_stacklevel, int):  # outside torch.nn.functional, the type stands in this place
        expect_float(_stacklevel)
    implicit = 0 if len(x.shape) in (1, 3) else 1
    return _along(x, implicit if dim is None else dim).then(operation)


def _batch_norm(
    x: Traced,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: Any = False,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Traced:
    if running_mean is None or running_var is None:
        raise Unfollowed("keeps no running statistics")
    if training:
        raise Unfollowed("is in training mode, where it uses the statistics of each batch")
    statistics = constant(running_mean), constant(running_var)
    name, factor, offset = batch_norm(
        x.trace.name, optional(weight), optional(bias), *statistics, number(eps)
    )
    x.at().add_affine(Affine(name, by_channel(x, factor), by_channel(x, offset)))
    return x.latest()


def _native_batch_norm(
    x: Traced,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: Any,
    momentum: Any,
    eps: Any,
    cudnn_enabled: Any = True,
) -> Traced:
    return _batch_norm(x, running_mean, running_var, weight, bias, training, momentum, eps)


def _row_norm(kind: str, x: Traced, normalized_shape: Any, weight: Any, bias: Any, eps: Any) -> Traced:
    gamma, beta = optional(weight), optional(bias)
    sizes = listed(normalized_shape) if gamma is None else list(gamma.shape)
    expected = tuple(x.width if is_open(size) and len(sizes) == 1 else size for size in sizes)
    last = x.row[-len(sizes) :]
    fits = len(last) == len(sizes) and all(is_open(a) or a == b for a, b in zip(expected, last, strict=True))
    if not fits or math.prod(last) != x.width or (beta is not None and beta.shape != last):
        raise Misfit(f"does not span each row of a tensor of shape {x.shape}")
    x.at().add_norm(kind, x.trace.name, number(eps), gamma, beta)
    return x.trace.result(x.row, x.axes_once_used if any(map(is_open, sizes)) else x.axes)


def _layer_norm(
    x: Traced,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: Any = 1e-5,
    cudnn_enable: Any = True,
) -> Traced:
    return _row_norm("layer-norm", x, normalized_shape, weight, bias, eps)


def _rms_norm(x: Traced, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Traced:
    if eps is None:
        latest = [step.parameters["weights"] for step in x.trace.builder.dense_steps[-1:]]
        eps = np.finfo(np.result_type(np.float32, *(latest if weight is None else [constant(weight)]))).eps
    return _row_norm("rms-norm", x, normalized_shape, weight, None, eps)


def _reduced(
    operation: str, x: Traced, dim: Any = None, keepdim: Any = False, *, dtype: Any = None
) -> Traced:
    expect_float(dtype)
    result = _along(x, dim).then(operation)
    rank = len(x.row) - (0 if keepdim else len(listed(dim)))
    return x.trace.result((1,) * rank, result.axes, result.value)


_mean, _amax = partial(_reduced, "mean"), partial(_reduced, "row-maximum")


class Highest(NamedTuple):
    values: Traced
    indices: Unknown


def _max(x: Any, dim: Any = None, keepdim: Any = False, *, other: Any = None) -> Traced | Highest:
    if not isinstance(dim, int):
        return extreme("maximum", x, other if dim is None else dim)
    return Highest(_amax(x, dim, keepdim), Unknown("compares or picks among values of the data"))


def _logsumexp(x: Traced, dim: Any, keepdim: Any = False) -> Traced:
    powers = combined("subtract", x, _amax(x, dim, keepdim=True)).then("exp")
    return combined("add", _sum(powers, dim, keepdim).then("log"), _amax(x, dim, keepdim))


def _sum(x: Traced, dim: Any = None, keepdim: Any = False, *, dtype: Any = None) -> Traced:
    return scaled(_mean(x, dim, keepdim, dtype=dtype), x.width)


def _var(
    x: Traced, dim: Any = None, unbiased: Any = True, keepdim: Any = False, *, correction: Any = None
) -> Traced:
    count = x.width - number(unbiased if correction is None else correction)
    squares = combined("subtract", x, _mean(x, dim, keepdim=True)).then("square")
    return scaled(_mean(squares, dim, keepdim), x.width / count)


def norm_order(p: Any, dim: Any) -> float:
    """Over two axes, an order may name a norm of matrices."""
    if p is None or (isinstance(p, str) and p == "fro"):
        return 2
    if not 0 < number(p) < math.inf or len(listed(dim)) > 1:
        raise Unfollowed("takes a kind of norm that is not supported")
    return number(p)


def _norm(x: Traced, p: Any = None, dim: Any = None, keepdim: Any = False, *, dtype: Any = None) -> Traced:
    order = norm_order(p, dim)
    powers = combined("power", x if order == 2 else x.then("abs"), order)
    return combined("power", _sum(powers, dim, keepdim, dtype=dtype), 1 / order)


def _normalize(x: Traced, p: Any = 2.0, dim: Any = 1, eps: Any = USUAL_NORMALIZE_EPS) -> Traced:
    if number(p) in (1, 2, math.inf) and number(eps) <= USUAL_NORMALIZE_EPS:
        return _along(x, dim).then("normalize", order=number(p))
    return combined("divide", x, clamp(_norm(x, p, dim, keepdim=True), eps))


def _glu(x: Traced, dim: Any = -1) -> Traced:
    if x.row[x.row_axis(dim)] % 2:
        raise Misfit(f"cannot halve a tensor of shape {x.shape}")
    values, gates = chunk(x, 2, dim)
    return combined("multiply", values, gates.then("sigmoid"))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "matmul": lambda x, other: _dense(x, other),
    "addmm": _addmm,
    "softmax": partial(_softmax, "softmax"),
    "log_softmax": partial(_softmax, "log-softmax"),
    "softmin": lambda x, *more, **options: _softmax("softmax", scaled(x, -1), *more, **options),
    "batch_norm": _batch_norm,
    "native.batch_norm": _native_batch_norm,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "mean": _mean,
    "sum": _sum,
    "max": _max,
    "amax": _amax,
    "logsumexp": _logsumexp,
    "var": _var,
    "std": lambda *arguments, **options: _var(*arguments, **options).then("sqrt"),
    "norm": _norm,
    "frobenius_norm": lambda x, dim, keepdim=False: _norm(x, 2, dim, keepdim),
    "normalize": _normalize,
    "glu": _glu,
}
