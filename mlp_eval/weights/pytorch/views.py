"""PyTorch's operations that compute nothing: reshaping, slicing, joining, casts, and dropout at rest.

The parameters have PyTorch's names.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlp_eval.weights.pytorch.tracing import MIXES_ROWS, ROWS, Axes, Traced, known, listed, surest, whole
from mlp_eval.weights.pytorch.unknown import Misfit, Size, Unfollowed, Unknown

FLOATS = {"float", "float32", "FloatTensor", "Tensor", 6}  # TorchScript numbers the types
DOUBLES = {"double", "float64", "DoubleTensor", 7}
FORMATS = {"contiguous_format", "preserve_format", "strided"}
PLACES = {"device", "non_blocking", "pin_memory", "memory_format", "layout", "requires_grad"}


def is_open(size: Any) -> bool:
    """Whether the tensor may overrule this size."""
    return isinstance(size, (Unknown, Size))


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
    for free in Unknown, (Unknown, Size):
        row = [-1 if isinstance(each, free) else whole(each) for each in rest]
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


def _unsqueeze(x: Traced, dim: Any) -> Traced:
    axis = x.viewed((*x.row, 1)).row_axis(dim)
    return x.viewed((*x.row[:axis], 1, *x.row[axis:]))


def _expand(x: Traced, *sizes: Any, implicit: Any = False) -> Traced:
    row = [old if new == -1 else whole(new) for old, new in zip(x.row, listed(sizes)[1:], strict=True)]
    return x.sharing(x.taking(np.broadcast_to(x.columns(), row), x.axes))


def getitem(x: Traced, index: Any) -> Traced:
    parts = [known(part) for part in (index if isinstance(index, tuple) else (index,))]
    used = sum(part is not None and part is not Ellipsis for part in parts)
    if used > len(x.shape):
        raise Misfit(f"has too many indices for a tensor of shape {x.shape}")
    if parts[0] is Ellipsis:
        parts[:1] = [slice(None)] * (len(x.shape) - used)
    first, *rest = parts
    if not isinstance(first, slice) or first.start or first.stop is not None or first.step not in (None, 1):
        raise Unfollowed("picks among the rows of a batch")
    lists = sum(isinstance(part, (list, tuple)) or np.ndim(part) > 0 for part in rest)
    if any(isinstance(part, Traced) for part in rest) or (lists and len(rest) > 1 and len(x.row) > 1):
        raise Unfollowed("has a kind of index that is not supported")
    try:
        columns = np.asarray(x.columns()[tuple(rest)])
    except IndexError:
        raise Misfit(f"has an index that does not fit a tensor of shape {x.shape}") from None
    taken = x.taking(columns, x.axes if columns.size == x.width and not lists else x.axes_once_used)
    return taken if lists else x.sharing(taken)


def _at(x: Traced, dim: Any, index: Any) -> Traced:
    return getitem(x, (*[slice(None)] * x.axis(dim), index))


def _slice(x: Traced, dim: Any = 0, start: Any = None, end: Any = None, step: Any = 1) -> Traced:
    is_endless = end is None or end is ROWS or whole(end) >= 2**62  # ATen's way to say "to the end"
    return _at(x, dim, slice(start, None if is_endless else end, step))


def _split(x: Traced, split_size: Any, dim: Any = 0) -> tuple[Traced, ...]:
    length = x.row[x.row_axis(dim)]
    if isinstance(split_size, (list, tuple)):
        sizes = [whole(size) for size in split_size]
        if sum(sizes) != length:
            raise Misfit(f"cuts {sum(sizes)} values from a tensor of shape {x.shape}")
    else:
        sizes = [whole(split_size)] * math.ceil(length / whole(split_size))
    ends = np.cumsum(sizes).tolist()
    return tuple(_at(x, dim, slice(end - size, end)) for size, end in zip(sizes, ends, strict=True))


def chunk(x: Traced, chunks: Any, dim: Any = 0) -> tuple[Traced, ...]:
    return _split(x, math.ceil(x.row[x.row_axis(dim)] / whole(chunks)), dim)


def _cat(tensors: Any, dim: Any = 0) -> Traced:
    if not all(isinstance(known(each), Traced) for each in tensors):
        raise Unfollowed("joins a constant to the data")
    first, axis = tensors[0], tensors[0].row_axis(dim)
    if len({(len(each.row), each.row[:axis], each.row[axis + 1 :]) for each in tensors}) > 1:
        raise Misfit(f"joins tensors of the shapes {' and '.join(str(each.shape) for each in tensors[:4])}")
    if math.prod(first.row[:axis]) > 1:
        raise Misfit(f"interleaves the parts of each row of a tensor of shape {first.shape}")
    if len(tensors) == 1:
        return first.copy()  # type: ignore[no-any-return]
    trace, length = first.trace, sum(each.row[axis] for each in tensors)
    trace.builder.join("concat", trace.name, [each.value for each in tensors])
    joined: Traced = trace.result((*first.row[:axis], length, *first.row[axis + 1 :]), surest(tensors))
    return joined.viewed(joined.row, joined.axes_once_used)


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
    "unsqueeze": _unsqueeze,
    "expand": _expand,
    "expand_as": lambda x, other: _expand(x, known(other).shape),
    "getitem": getitem,
    "slice": _slice,
    "select": lambda x, dim, index: _at(x, dim, whole(index)),
    "narrow": lambda x, dim, start, length: _at(x, dim, slice(start, start + length or None)),
    "index_select": _at,
    "index": lambda x, indices: getitem(x, tuple(slice(None) if at is None else at for at in indices)),
    "split": _split,
    "chunk": chunk,
    "unbind": lambda x, dim=0: tuple(_at(x, dim, at) for at in range(x.row[x.row_axis(dim)])),
    "cat": _cat,
    "hstack": lambda tensors: _cat(tensors, 1),
    "stack": lambda tensors, dim=0: _cat([_unsqueeze(known(each), dim) for each in tensors], dim),
    "size": lambda x, dim=None: x.shape if dim is None else x.shape[x.axis(dim)],
    "dim": lambda x: len(x.shape),
}
