"""PyTorch's arithmetic and activations: all that treats each unit by itself.

The parameters have PyTorch's names. `inplace` is for the caller to apply.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.weights.arithmetic import Operand, Value, add_celu, add_elu, combine
from mlp_eval.weights.pytorch.tracing import MIXES_ROWS, Traced, constant, known, number, surest
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed

LOWEST_SOFTPLUS_THRESHOLD = 17  # from here on, softplus(x) is x in float32
NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "power": 1}


def combined(kind: str, left: Any, right: Any) -> Traced:
    """`left KIND right`, broadcast as PyTorch does. One of the two may be a constant."""
    tensors = [each for each in (left, right) if isinstance(each, Traced)]
    shapes = [each.shape if isinstance(each, Traced) else constant(each).shape for each in (left, right)]
    rank, trace = len(tensors[0].shape), tensors[0].trace
    misfit = Misfit(f"combines tensors of the shapes {shapes[0]} and {shapes[1]}")
    if len(tensors[-1].shape) != rank:
        raise Misfit(f"{MIXES_ROWS}, by joining the shapes {shapes[0]} and {shapes[1]}")
    if any(
        len(shape) > rank or (len(shape) == rank and shape[0] not in (1, tensors[0].shape[0]))
        for shape in shapes
    ):
        raise misfit
    try:
        row = np.broadcast_shapes(*(shape[1:] if len(shape) == rank else shape for shape in shapes))
    except ValueError:
        raise misfit from None
    trace.charge(math.prod(row))
    first, second = (_operand(each, row, is_paired=len(tensors) == 2) for each in (left, right))
    if isinstance(first, Value) and not isinstance(second, Value) and np.all(second == NEUTRAL.get(kind)):
        return trace.result(row, surest(tensors), first.number)
    return trace.result(row, surest(tensors), combine(trace.builder, kind, trace.name, first, second).number)


def _operand(value: Any, row: tuple[int, ...], is_paired: bool) -> Operand:
    if not isinstance(value, Traced):
        return for_each_unit(constant(value), row)
    if value.row == row or (is_paired and value.width == 1):
        return Value(value.value)
    return Value(value.taking(np.broadcast_to(value.columns(), row), value.axes).value)


def for_each_unit(values: Array, row: tuple[int, ...]) -> Array:
    return values.ravel() if values.size == 1 else np.broadcast_to(values, (1, *row)).ravel()


def by_channel(x: Traced, values: Array) -> Array:
    """Values that go with axis 1, as those of a batch norm do."""
    if x.row[:1] != (values.size,):
        raise Misfit(f"has {values.size} channels, but is given a tensor of shape {x.shape}")
    return for_each_unit(values.reshape(-1, *[1] * len(x.row[1:])), x.row)


def scaled(x: Traced, factor: float, offset: float = 0) -> Traced:
    x.at().add_line(x.trace.name, factor, offset)
    return x.latest()


def _sum(kind: str, x: Any, other: Any, alpha: Any = 1) -> Traced:
    if not isinstance(known(alpha), (int, float)):
        raise Unfollowed("has its alpha in a place that PyTorch has given up")
    if alpha != 1:
        other = scaled(other, alpha) if isinstance(other, Traced) else constant(other) * alpha
    return combined(kind, x, other)


def _divide(x: Any, other: Any, *, rounding_mode: Any = None) -> Traced:
    if known(rounding_mode) is not None:
        raise Unfollowed("rounds its quotient")
    return combined("divide", x, other)


def extreme(kind: str, x: Any, other: Any = None, *more: Any, **options: Any) -> Traced:
    if more or options or not isinstance(known(other), (Traced, np.ndarray)):
        raise Unfollowed("looks for the largest or smallest among the data")
    return combined(kind, x, other)


def clamp(x: Traced, min: Any = None, max: Any = None) -> Traced:
    low, high = -math.inf if min is None else min, math.inf if max is None else max
    if any(isinstance(bound, Traced) or constant(bound).ndim for bound in (low, high)) or low > high:
        x = x if min is None else combined("maximum", x, low)
        return x if max is None else combined("minimum", x, high)
    x.at().add_clip(x.trace.name, number(low), number(high))
    return x.latest()


def _elu(x: Traced, alpha: Any = 1.0, scale: Any = 1, input_scale: Any = 1) -> Traced:
    add_elu(x.at(), x.trace.name, number(alpha), number(scale), number(input_scale))
    return x.latest()


def _celu(x: Traced, alpha: Any = 1.0, inplace: Any = False) -> Traced:
    add_celu(x.at(), x.trace.name, number(alpha))
    return x.latest()


def _gelu(x: Traced, approximate: Any = "none") -> Traced:
    return x.then({"none": "gelu", "tanh": "gelu-tanh"}[approximate])


def _softplus(x: Traced, beta: Any = 1.0, threshold: Any = 20.0) -> Traced:
    if number(threshold) < LOWEST_SOFTPLUS_THRESHOLD:
        raise Unfollowed(f"has the setting threshold={threshold}, which is not supported")
    return scaled(scaled(x, number(beta)).then("softplus"), 1 / number(beta))


def _rrelu(
    x: Traced, lower: Any = 1 / 8, upper: Any = 1 / 3, training: Any = False, inplace: Any = False
) -> Traced:
    if training:
        raise Unfollowed("is in training mode, where its slope is random")
    return x.then("leaky-relu", alpha=(number(lower) + number(upper)) / 2)


def _prelu(x: Traced, weight: Any) -> Traced:
    slopes = constant(weight)
    x.at().add_prelu(x.trace.name, slopes if slopes.size == 1 else by_channel(x, slopes))
    return x.latest()


def _softshrink(x: Traced, lambd: Any = 0.5) -> Traced:
    return combined("subtract", x, clamp(x, -number(lambd), lambd))


def _step(operation: str) -> Callable[..., Traced]:
    return lambda x, inplace=False: x.then(operation)


SAME_NAMES = (
    *("relu", "relu6", "sigmoid", "tanh", "selu", "silu", "mish", "softsign", "erf", "abs", "sqrt", "square"),
    *("exp", "log"),
    *("reciprocal", "log1p", "log2", "log10", "expm1", "exp2", "sin", "cos", "tan", "sinh", "sign"),
)
OTHER_NAMES = {"hardsigmoid": "hard-sigmoid", "hardswish": "hard-swish", "atan": "arctan", "asinh": "arcsinh"}
OF_ONE_TENSOR: dict[str, Callable[..., Traced]] = {
    **{name: _step(name) for name in SAME_NAMES},
    **{name: _step(operation) for name, operation in OTHER_NAMES.items()},
    "neg": lambda x: scaled(x, -1),
    "rsqrt": lambda x: x.then("sqrt").then("reciprocal"),
    "erfc": lambda x: scaled(x.then("erf"), -1, 1),
    "leaky_relu": lambda x, negative_slope=0.01, inplace=False: x.then(
        "leaky-relu", alpha=number(negative_slope)
    ),
    "elu": lambda x, alpha=1.0, inplace=False: _elu(x, alpha),
    "native.elu": _elu,
    "celu": _celu,
    "gelu": _gelu,
    "softplus": _softplus,
    "logsigmoid": lambda x: scaled(scaled(x, -1).then("softplus"), -1),
    "tanhshrink": lambda x: combined("subtract", x, x.then("tanh")),
    "softshrink": _softshrink,
    "rrelu": _rrelu,
    "hardtanh": lambda x, min_val=-1.0, max_val=1.0, inplace=False: clamp(x, min_val, max_val),
    "clamp": clamp,
    "clamp_min": lambda x, min: clamp(x, min),
    "clamp_max": lambda x, max: clamp(x, None, max),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **OF_ONE_TENSOR,
    "prelu": _prelu,
    "add": partial(_sum, "add"),
    "sub": partial(_sum, "subtract"),
    "rsub": lambda x, other, alpha=1: _sum("subtract", other, x, alpha),
    "mul": lambda x, other: combined("multiply", x, other),
    "div": _divide,
    "pow": lambda x, exponent: combined("power", x, exponent),
    "min": partial(extreme, "minimum"),
    "full_like": lambda x, fill_value, **_: scaled(x, 0, number(fill_value)),
    "zeros_like": lambda x, **_: scaled(x, 0),
    "ones_like": lambda x, **_: scaled(x, 0, 1),
}
