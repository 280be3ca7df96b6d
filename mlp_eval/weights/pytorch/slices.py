"""PyTorch's operations that take parts of each row, or join rows side by side.

The parameters have PyTorch's names.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlp_eval.weights.pytorch.tracing import ROWS, Traced, known, surest, whole
from mlp_eval.weights.pytorch.unknown import Misfit, Unfollowed
from mlp_eval.weights.pytorch.views import unsqueeze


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


def _cat(tensors: list[Traced], dim: Any = 0) -> Traced:
    if not all(isinstance(known(each), Traced) for each in tensors):
        raise Unfollowed("joins a constant to the data")
    first, axis = tensors[0], tensors[0].row_axis(dim)
    if len({(len(each.row), each.row[:axis], each.row[axis + 1 :]) for each in tensors}) > 1:
        raise Misfit(f"joins tensors of the shapes {' and '.join(str(each.shape) for each in tensors[:4])}")
    if math.prod(first.row[:axis]) > 1:
        raise Misfit(f"interleaves the parts of each row of a tensor of shape {first.shape}")
    if len(tensors) == 1:
        return first.copy()
    trace, length = first.trace, sum(each.row[axis] for each in tensors)
    trace.builder.join("concat", trace.name, [each.value for each in tensors])
    joined = trace.result((*first.row[:axis], length, *first.row[axis + 1 :]), surest(tensors))
    return joined.viewed(joined.row, joined.axes_once_used)


FUNCTIONS: dict[str, Callable[..., Any]] = {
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
    "stack": lambda tensors, dim=0: _cat([unsqueeze(known(each), dim) for each in tensors], dim),
}
