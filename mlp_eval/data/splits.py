"""Finds the splits among named arrays, such as `x_train`, `x_val` and `x_test`."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from mlp_eval.data.array_sets import LABEL_NAMES
from mlp_eval.data.arrays import LazyArray, Runs
from mlp_eval.data.options import DataOptions
from mlp_eval.errors import FileError, UsageError, listing

Arrays = dict[str, LazyArray]

# In the order of `all`. The short words must stand apart, since `values` and `interval` hold them too.
WORD_START = r"(?:(?<![A-Za-z])|(?<=^[xyXY])|(?<=[a-z])(?=[A-Z]))"
SPLITS = {
    "train": r"(?i)train(ing)?",
    "validation": WORD_START + r"(?i:validation|valid|val|dev)(?=[xyXY]$|set|[^A-Za-z]|[A-Z][a-z]|$)",
    "test": r"(?i)test(ing)?|t10k",
}


def of_split(arrays: Arrays, options: DataOptions) -> tuple[str | None, Arrays]:
    """The split that is taken, if the names show any, and its arrays."""
    arrays = {key: array for key, array in arrays.items() if array.shape}
    splits = {
        name: {key: arrays[key] for key in arrays if re.search(pattern, key)}
        for name, pattern in SPLITS.items()
    }
    for key in (*splits["train"], *splits["test"]):
        splits["validation"].pop(key, None)  # train_val is what the model was trained on
    if not any(splits.values()) and (options.test_size or options.split == "all"):
        return None, arrays
    if options.split == "all":
        return "all", _together({name: split for name, split in splits.items() if split}, arrays)
    split = options.split or options.usual_split
    if splits[split]:
        return split, splits[split]
    if options.split:
        raise UsageError(f"--split {split} is not in the data, which has {listing(list(arrays))}.")
    # Validation arrays come before training ones, which would flatter the model.
    other = "train" if split == "test" else "test"
    rest = {key: arrays[key] for key in arrays if key not in splits[other]}
    return (other, splits[other]) if splits[other] and not _has_like(rest, splits[other]) else (None, rest)


def _has_like(arrays: Arrays, others: Arrays) -> bool:
    """Whether one of the arrays has rows of the same size as features among the others."""
    sizes = {array.row_size for array in others.values() if len(array.shape) > 1}
    return any(array.row_size in sizes for array in arrays.values())


def _together(splits: dict[str, Arrays], arrays: Arrays) -> Arrays:
    """Arrays whose names differ only in the split become one."""
    keys_by_role: dict[str, list[str]] = {}
    for name, split in splits.items():
        for key in split:
            keys_by_role.setdefault(re.sub(r"[\W_]", "", re.sub(SPLITS[name], "", key)).lower(), []).append(
                key
            )
    groups = [keys for keys in keys_by_role.values() if len(keys) == len(set(keys)) == len(splits)]
    used = {key: arrays[key] for keys in groups for key in keys}
    left = {key: array for key, array in arrays.items() if key not in used}
    if not groups or _has_like(left, used) or any(re.search(LABEL_NAMES, key) for key in left):
        raise UsageError(
            f"--split all needs the same arrays in each split, and cannot place {listing(list(left))}."
        )
    lengths = {tuple(arrays[key].shape[0] for key in keys) for keys in groups}
    if len(set(map(sum, lengths))) < len(lengths):
        raise FileError("the arrays of one of its splits differ in length.")
    return {"+".join(keys): chained([arrays[key] for key in keys]) for keys in groups}


def chained(arrays: Sequence[LazyArray]) -> LazyArray:
    """One after another, without holding any of them."""
    if len({array.shape[1:] for array in arrays}) > 1:
        raise FileError(f"its splits have the shapes {listing([array.shape for array in arrays])}.")
    starts = [0, *accumulate(array.shape[0] for array in arrays)]
    is_numeric = all(array.dtype.kind in "biuf" for array in arrays)
    dtype = np.result_type(*(array.dtype for array in arrays)) if is_numeric else np.dtype(object)

    def within(at: int, span: range) -> range:
        return range(max(span.start, starts[at]) - starts[at], min(span.stop, starts[at + 1]) - starts[at])

    def read(spans: Iterable[range]) -> Runs:
        wanted = list(spans)
        readers = [
            array.read([part for span in wanted if (part := within(at, span))])
            for at, array in enumerate(arrays)
        ]
        try:
            for span in wanted:
                runs = [next(reader) for at, reader in enumerate(readers) if within(at, span)]
                yield np.concatenate(runs, dtype=dtype)
            for reader in readers:
                next(reader, None)  # which makes it check what follows its last row
        finally:
            for reader in readers:
                reader.close()

    least_rows = max(array.least_rows for array in arrays)
    return LazyArray(arrays[0].name, (starts[-1], *arrays[0].shape[1:]), dtype, read, least_rows)
