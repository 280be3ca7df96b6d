"""ONNX operations in NumPy, for stored tensors and for trial values."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from mlp_eval.arrays import Array

# These work on each value by itself, and broadcast their operands.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": lambda x, y: (x / y).astype(np.result_type(x, y)),
    "Pow": lambda x, y: np.power(x, y, dtype=float).astype(x.dtype),
    "Max": lambda *x: reduce(np.maximum, x),
    "Min": lambda *x: reduce(np.minimum, x),
    "Reciprocal": lambda x: 1 / x,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Relu": lambda x: np.maximum(x, 0),
    "Identity": lambda x: x,
    "Where": np.where,
    "Neg": np.negative,
    "Abs": np.abs,
    "Sign": np.sign,
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
    "IsNaN": np.isnan,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
}
# These take `axis` and `keepdims` as keywords.
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceL1": lambda x, **along: np.sum(np.abs(x), **along),
    "ReduceL2": lambda x, **along: np.sqrt(np.sum(x * x, **along)),
    "ReduceSumSquare": lambda x, **along: np.sum(x * x, **along),
}


def apply(op: str, operands: Sequence[Array]) -> Any:
    """One of ELEMENTWISE. NumPy would take a surplus operand for the place to write to."""
    function = ELEMENTWISE[op]
    return function(*operands[: getattr(function, "nin", None)])
