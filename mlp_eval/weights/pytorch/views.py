"""PyTorch's operations that compute nothing: reshaping, casts, and dropout at rest.

The parameters have PyTorch's names.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlp_eval.weights.pytorch.tracing import MIXES_ROWS, ROWS, Axes, Traced, known, listed, whole
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed, Unknown

FLOATS = {"float", "float32", "FloatTensor", "Tensor", 6}  # TorchScript numbers the types
DOUBLES = {"double", "float64", "DoubleTensor", 7}
FORMATS = {"contiguous_format", "preserve_format", "strided"}
PLACES = {"device", "non_blocking", "pin_memory", "memory_format", "layout", "requires_grad"}


def is_open(size: Any) -> bool:
    """Whether the tensor may overrule this size."""
    return isinstance(size, Unknown)


def expect_float(dtype: Any) -> None:
    if dtype is not None and not isinstance(dtype, Unknown) and _short(dtype) not in FLOATS | DOUBLES:
        raise Unfollowed(f"casts to the type {dtype}, which rounds the values")


def _short(dtype: Any) -> Any:
    return dtype.rpartition(".")[2] if isinstance(dtype, str) else dtype


def cast_types(arguments: tuple[Any, ...], options: dict[str, Any], are_numbered: bool) -> list[Any]:
    """The types that a call of to() names, among devices and switches."""
    if options.keys() - PLACES - {"dtype", "copy"}:
        raise TypeError
    types = [each for each in arguments if isinstance(each, str) and each.startswith("torch.")]
    types = [each for each in types if _short(each) not in FORMATS and not each.startswith("torch.device")]
    types += [f"torch.{each.dtype}" for each in arguments if isinstance(each, np.ndarray)]
    numbers = [each for each in arguments[:2] if are_numbered and type(each) is int]
    return [*types, *numbers[:1], *([] if options.get("dtype") is None else [options["dtype"]])]


def _to(are_numbered: bool, x: Traced, *arguments: Any, **options: Any) -> Traced:
    types = cast_types(arguments, options, are_numbered)
    for dtype in types:
        expect_float(dtype)
    if options.get("copy"):
        return x.copy()
    may_copy = any(each is True for each in arguments) or any(
        isinstance(dtype, Unknown) or _short(dtype) in DOUBLES for dtype in types
    )
    return x.sharing(x) if may_copy else _same(x)


def _same(x: Traced, *_: Any, **__: Any) -> Traced:
    return x.viewed(x.row)


def _dropout(x: Traced, p: Any = 0.5, training: Any = True, inplace: Any = False) -> Traced:
    if training and (isinstance(p, Unknown) or p):
        raise Unfollowed("drops units at random even at inference, since its `training` is true")
    return _same(x)


def _reshaped(x: Traced, row: tuple[int, ...]) -> Traced:
    if x.axes is Axes.ASSUMED:
        raise Unfollowed("reshapes the input after work along one of its axes, whose sizes are not recorded")
    return x.viewed(row, Axes.SURE)


def _view(x: Traced, *sizes: Any) -> Traced:
    """A fixed first size is that of the author's batches. The next layer's width shows whether it was."""
    given = listed(sizes)
    if len(given) == 1 and x.width > 1 and (isinstance(given[0], Unknown) or given[0] in (-1, x.width)):
        return _flatten(x)
    rest = given[1:]
    if any(each is ROWS for each in rest):
        raise Unfollowed(MIXES_ROWS)
    row = [-1 if isinstance(each, Unknown) else whole(each) for each in rest]
    fixed = math.prod(each for each in row if each != -1)
    if row.count(-1) == 1 and fixed > 0:
        row[row.index(-1)] = x.width // fixed
    if math.prod(row) == x.width and min(row, default=1) > 0:
        return _reshaped(x, tuple(row))
    raise Misfit(f"does not keep each row whole, in a tensor of shape {x.shape}")


def _flatten(x: Traced, start_dim: Any = 0, end_dim: Any = -1) -> Traced:
    start, end = x.axis(start_dim), x.axis(end_dim)
    if start == end and start_dim < 0:
        return _same(x)
    if start:
        return _reshaped(x, (*x.row[: start - 1], math.prod(x.row[start - 1 : end]), *x.row[end:]))
    if math.prod(x.row[:end]) == 1:
        return _reshaped(x, x.row[end:])
    # Such code is fed one sample at a time, or else its first layer does not fit.
    if x.axes is Axes.AS_FED and end == len(x.row):
        return _reshaped(x, (x.width,))
    raise Unfollowed(MIXES_ROWS)


def _unflatten(x: Traced, dim: Any, sizes: Any) -> Traced:
    axis = x.row_axis(dim)
    return _view(x, ROWS, *x.row[:axis], *listed(sizes), *x.row[axis + 1 :])


def _squeeze(x: Traced, dim: Any = None) -> Traced:
    axes = range(len(x.shape)) if dim is None else [x.axis(each) for each in listed(dim)]
    return x.viewed(tuple(size for axis, size in enumerate(x.row, 1) if size > 1 or axis not in axes))


def unsqueeze(x: Traced, dim: Any) -> Traced:
    axis = x.viewed((*x.row, 1)).row_axis(dim)
    return x.viewed((*x.row[:axis], 1, *x.row[axis:]))


def _expand(x: Traced, *sizes: Any, implicit: Any = False) -> Traced:
    row = [old if new == -1 else whole(new) for old, new in zip(x.row, listed(sizes)[1:], strict=True)]
    return x.sharing(x.taking(np.broadcast_to(x.columns(), row), x.axes))


def _moving(x: Traced, *_: Any, **__: Any) -> Traced:
    raise Misfit("moves the axes of the data, which is not supported")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("contiguous", "detach", "cpu", "cuda", "float", "requires_grad", "alias"), _same),
    **dict.fromkeys(("t", "transpose", "permute", "swapaxes", "movedim"), _moving),
    **dict.fromkeys(("dropout", "dropout1d", "dropout2d", "dropout3d", "feature_dropout"), _dropout),
    **dict.fromkeys(
        ("alpha_dropout", "feature_alpha_dropout"),
        lambda x, p=0.5, training=False, inplace=False: _dropout(x, p, training),
    ),
    **dict.fromkeys(("Tensor", "FloatTensor", "from_numpy"), _same),
    "clone": lambda x, memory_format=None: x.copy(),
    "to": partial(_to, False),
    "native.to": partial(_to, True),
    "type": lambda x, dtype, non_blocking=False: _to(False, x, dtype=dtype),
    "type_as": lambda x, other: _to(False, x, other),
    "double": lambda x: x.sharing(x),
    "as_tensor": lambda x, dtype=None, device=None: _to(False, x, dtype=dtype),
    "tensor": lambda x, **options: _to(False, x, **options).copy(),
    "view": _view,
    "view_as": lambda x, other: _view(x, known(other).shape),
    "flatten": _flatten,
    "unflatten": _unflatten,
    "squeeze": _squeeze,
    "unsqueeze": unsqueeze,
    "expand": _expand,
    "expand_as": lambda x, other: _expand(x, known(other).shape),
    "size": lambda x, dim=None: x.shape if dim is None else x.shape[x.axis(dim)],
    "dim": lambda x: len(x.shape),
}
