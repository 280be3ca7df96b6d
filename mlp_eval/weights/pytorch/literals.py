"""PyTorch's ways to make a constant tensor, or to change its type. The parameters have PyTorch's names."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.weights.pytorch.tracing import constant, known, listed, whole
from mlp_eval.weights.pytorch.unknown import Unfollowed
from mlp_eval.weights.pytorch.views import DOUBLES, FLOATS, cast_types

LARGEST_MADE = 1 << 24  # values in a tensor that is larger than those it is made of
TYPES: dict[Any, Any] = {
    **dict.fromkeys(FLOATS, np.float32),
    **dict.fromkeys(DOUBLES, np.float64),
    **dict.fromkeys(("long", "int64", "LongTensor", 4), np.int64),
    **dict.fromkeys(("int", "int32", "IntTensor", 3), np.int32),
    **dict.fromkeys(("bool", "BoolTensor", 11), np.bool_),
}


def expect_small(shape: Any, *sources: Array) -> None:
    if math.prod(shape) > max([LARGEST_MADE, *(source.size for source in sources)]):
        raise Unfollowed(f"makes a tensor of more than {LARGEST_MADE:,} values")


def _to(are_numbered: bool, x: Any, *arguments: Any, **options: Any) -> Array:
    values = constant(x)
    for dtype in cast_types(arguments, options, are_numbered):
        key = dtype.rpartition(".")[2] if isinstance(dtype, str) else known(dtype)
        if key not in TYPES:
            raise Unfollowed(f"casts to the type {dtype}, which is not supported")
        values = values.astype(TYPES[key], copy=False)
    return values


def _tensor(data: Any, dtype: Any = None, **options: Any) -> Array:
    waiting, count = [] if isinstance(data, np.ndarray) else [data], 0
    while waiting:  # a list may hold the same long list many times over
        part, count = waiting.pop(), count + 1
        if isinstance(part, (list, tuple)):
            waiting += part
        else:
            count += constant(part).size
        expect_small([count + len(waiting)])
    values = np.asarray(data)
    if values.dtype.kind == "f" and not isinstance(data, np.ndarray) and dtype is None:
        dtype = "float32"
    return _to(False, values, dtype=dtype, **options)


def _typed_tensor(dtype: str, *data: Any) -> Array:
    if len(data) != 1 or not isinstance(known(data[0]), (list, np.ndarray)):
        _random()
    return _tensor(data[0], dtype)


def _full(size: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Array:
    shape = [whole(each) for each in listed(size)]
    expect_small(shape)
    return np.broadcast_to(_tensor(fill_value, dtype, **options), shape)


def _random(*_: Any, **__: Any) -> Array:
    raise Unfollowed("makes values that are random or not set, and that the weights file does not hold")


RANDOM = ("rand", "randn", "randint", "randperm", "empty", "normal", "bernoulli", "rand_like", "randn_like")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(RANDOM, _random),
    **dict.fromkeys(
        ("contiguous", "detach", "cpu", "cuda", "clone", "requires_grad", "alias", "from_numpy", "numpy"),
        lambda x, *_, **__: constant(x),
    ),
    **{name: partial(_to, False, dtype=name) for name in ("float", "double", "long", "int", "bool")},
    **{
        name: partial(_typed_tensor, name) for name in ("Tensor", "FloatTensor", "DoubleTensor", "LongTensor")
    },
    "to": partial(_to, False),
    "native.to": partial(_to, True),
    "type": lambda x, dtype: _to(False, x, dtype=dtype),
    "type_as": lambda x, other: _to(
        False, x, other if isinstance(known(other), np.ndarray) else "torch.float"
    ),
    "tensor": _tensor,
    "as_tensor": _tensor,
    "full": _full,
    "zeros": lambda *size, **options: _full(size, 0.0, **options),
    "ones": lambda *size, **options: _full(size, 1.0, **options),
    "zeros_like": lambda x, **options: _full(constant(x).shape, np.zeros((), x.dtype), **options),
    "ones_like": lambda x, **options: _full(constant(x).shape, np.ones((), x.dtype), **options),
}
