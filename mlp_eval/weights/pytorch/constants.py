"""PyTorch's operations on weights and literals, which are computed at once. No array is ever changed.

The parameters have PyTorch's names.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph.executor import run
from mlp_eval.graph.steps import Graph
from mlp_eval.graph.transforms import Unfit
from mlp_eval.weights.loose.state_dicts import weight_normed
from mlp_eval.weights.pytorch import pointwise
from mlp_eval.weights.pytorch.literals import expect_small
from mlp_eval.weights.pytorch.rowwise import norm_order
from mlp_eval.weights.pytorch.tracing import ROWS, Trace, constant, known, listed, number, whole
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed


def _precision(*values: Any) -> Any:
    """PyTorch computes in float32, unless a tensor is in float64."""
    is_double = any(isinstance(each, np.ndarray) and each.dtype == np.float64 for each in values)
    return np.float64 if is_double else np.float32


def _pair(function: Any, x: Any, other: Any) -> Array:
    left, right = constant(x), constant(other)
    try:
        expect_small(np.broadcast_shapes(left.shape, right.shape), left, right)
    except ValueError:
        raise Misfit(f"combines tensors of the shapes {left.shape} and {right.shape}") from None
    result = np.asarray(function(left, right))
    return result.astype(_precision(x, other), copy=False) if result.dtype.kind == "f" else result


def _sum(function: Any, x: Any, other: Any, alpha: Any = 1) -> Array:
    return _pair(function, x, other if number(alpha) == 1 else _pair(np.multiply, other, alpha))


def _extreme(function: Any, x: Any, other: Any = None) -> Any:
    if other is not None and not isinstance(known(other), np.ndarray):
        raise TypeError
    return function.reduce(constant(x), axis=None) if other is None else _pair(function, x, other)


def _chosen(condition: Array, x: Array, other: Array) -> Array:
    expect_small(np.broadcast_shapes(condition.shape, x.shape, other.shape), condition, x, other)
    return np.where(condition, x, other)


def _matmul(x: Any, other: Any) -> Any:
    left, right = constant(x), constant(other)
    if max(left.ndim, right.ndim) > 2 or left.shape[-1:] != right.shape[:1]:
        raise Misfit(f"multiplies matrices of the shapes {left.shape} and {right.shape}")
    expect_small((*left.shape[:-1], *right.shape[1:]), left, right)
    return left @ right


def _pointwise(function: Callable[..., Any], x: Any, *arguments: Any, **options: Any) -> Array:
    """By way of a graph, in which each value is a row, so that no function is written twice."""
    trace, values = Trace(), constant(x)
    if not function(trace.input((1,)), *arguments, **options).value:
        return values
    try:
        result = run(Graph(1, trace.builder.steps), values.reshape(-1, 1))
    except Unfit:
        raise Unfollowed("has no finite result") from None
    return result.reshape(values.shape).astype(_precision(x))


def _axes(dim: Any) -> Any:
    return None if dim is None else tuple(map(whole, listed(dim))) or None


def _reduced(function: Any, x: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return function(constant(x), axis=_axes(dim), keepdims=bool(keepdim))


def _spread(
    function: Any,
    x: Any,
    dim: Any = None,
    unbiased: Any = True,
    keepdim: Any = False,
    *,
    correction: Any = None,
) -> Any:
    lost = number(unbiased if correction is None else correction)
    return _reduced(partial(function, ddof=lost), x, dim, keepdim)


def _norm(x: Any, p: Any = None, dim: Any = None, keepdim: Any = False) -> Any:
    order = norm_order(p, dim)
    return _reduced(np.sum, abs(constant(x)) ** order, dim, keepdim) ** (1 / order)


def _softmax(x: Any, dim: Any) -> Any:
    powers = np.exp(constant(x) - _reduced(np.max, x, whole(dim), keepdim=True))
    return powers / _reduced(np.sum, powers, dim, keepdim=True)


def _weight_norm(v: Any, g: Any, dim: Any = 0) -> Array:
    if (weights := weight_normed(constant(g), constant(v))) is None:
        raise Misfit(f"has lengths of shape {g.shape} for weights of shape {v.shape}")
    return weights


def _flatten(x: Array, start_dim: Any = 0, end_dim: Any = -1) -> Array:
    start, end = (whole(dim) % max(x.ndim, 1) for dim in (start_dim, end_dim))
    return x.reshape(*x.shape[:start], -1, *x.shape[end + 1 :])


def _squeeze(x: Array, dim: Any = None) -> Array:
    return x.squeeze(None if dim is None else tuple(axis for axis in _axes(dim) if x.shape[axis] == 1))


def _expand(x: Array, *sizes: Any, implicit: Any = False) -> Array:
    """A constant is the same for every row of a batch, so one row stands for them all."""
    shape = [1 if size is ROWS or size == -1 else whole(size) for size in listed(sizes)]
    expect_small(np.broadcast_shapes(x.shape, shape), x)
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, shape))


def _cat(tensors: Any, dim: Any = 0) -> Array:
    expect_small([sum(constant(each).size for each in tensors)])
    return np.concatenate(tensors, whole(dim))


def _getitem(x: Array, index: Any) -> Any:
    parts = index if isinstance(index, tuple) else (index,)
    lengths = [np.size(part) for part in parts if isinstance(known(part), (list, np.ndarray))]
    if lengths and (len(lengths) > 1 or x.ndim > 2):
        raise TypeError
    expect_small([*lengths, max(x.shape[-2:]) if x.ndim > 1 else 1], x)
    return x[index]


COMPARISONS = {"gt": np.greater, "lt": np.less, "ge": np.greater_equal, "le": np.less_equal}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_pointwise, function) for name, function in pointwise.OF_ONE_TENSOR.items()},
    **{name: partial(_pair, function) for name, function in COMPARISONS.items()},
    "add": partial(_sum, np.add),
    "sub": partial(_sum, np.subtract),
    "rsub": lambda x, other, alpha=1: _sum(np.subtract, other, x, alpha),
    "mul": partial(_pair, np.multiply),
    "div": partial(_pair, np.true_divide),
    "pow": lambda x, exponent: _pair(np.power, x, exponent),
    "max": partial(_extreme, np.maximum),
    "min": partial(_extreme, np.minimum),
    "matmul": _matmul,
    "sum": partial(_reduced, np.sum),
    "mean": partial(_reduced, np.mean),
    "var": partial(_spread, np.var),
    "std": partial(_spread, np.std),
    "norm": _norm,
    "normalize": lambda x, p=2, dim=1, eps=1e-12: x / np.maximum(_norm(x, p, dim, True), number(eps)),
    "softmax": _softmax,
    "_weight_norm": _weight_norm,
    "t": lambda x: constant(x).T,
    "transpose": lambda x, dim0, dim1: constant(x).swapaxes(whole(dim0), whole(dim1)),
    "permute": lambda x, *dims: constant(x).transpose(_axes(dims)),
    "view": lambda x, *shape: constant(x).reshape([whole(size) for size in listed(shape)]),
    "flatten": _flatten,
    "squeeze": _squeeze,
    "unsqueeze": lambda x, dim: np.expand_dims(constant(x), whole(dim)),
    "expand_as": lambda x, other: _expand(x, known(other).shape),
    "expand": _expand,
    "cat": _cat,
    "getitem": _getitem,
    "select": lambda x, dim, index: constant(x).take(whole(index), whole(dim)),
    "slice": lambda x, dim=0, start=None, end=None, step=1: x[
        (*[slice(None)] * (dim % x.ndim), slice(start, end, step))
    ],
    "where": lambda condition, x, other: _pair(partial(_chosen, constant(condition)), x, other),
    "size": lambda x, dim=None: constant(x).shape if dim is None else constant(x).shape[whole(dim)],
    "dim": lambda x: constant(x).ndim,
    "numel": lambda x: constant(x).size,
    "item": lambda x: constant(x).item(),
}
